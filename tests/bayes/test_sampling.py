"""Running the sampler: seeds, threads, starts, defaults, and what it refuses."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import followup as fu
from followup.bayes.samplers import running

US = "y ~ arm * visit + us(visit | subject)"
SHORT = {"warmup": 150, "draws": 20}
PROPER = fu.Prior(beta=fu.Normal(0, sd=10), residual=fu.InverseWishart(4, 1))


def trial(n=15, visits=4, seed=1, **options):
    settings = {"dropout": fu.Dropout(0.25, gaps=0.08), "sites": 5, "site_sd": 0.5, "correlation": 0.7} | options
    return fu.simulate(means={"a": [0] * visits, "b": list(range(visits))}, n=n, sd=2, seed=seed, **settings)


def under(structure):
    return US.replace("us(", f"{structure}(")


def assert_converged(post):
    every = np.stack([post[name] for name in post.names], axis=-1)
    assert (fu.rhat(every) <= 1.01).all()
    assert (fu.ess_bulk(every) > 800).all()


@pytest.mark.parametrize(
    ("structure", "options"), [("us", {}), ("toeph", {}), ("ar1h", {"site": "site", "errors": "student-t"})]
)
def test_a_seed_fixes_the_draws_on_any_number_of_threads(structure, options):
    before = np.random.get_state()[1].copy()
    runs = [fu.sample(under(structure), trial(), seed=7, threads=n, **SHORT, **options) for n in (1, 2, 4, 1)]
    for other in runs[1:]:
        assert np.array_equal(other.beta, runs[0].beta)
        assert np.array_equal(other.covariance, runs[0].covariance)
    assert not np.array_equal(runs[0].beta[0], runs[0].beta[1])
    assert np.array_equal(np.random.get_state()[1], before)


SCRIPT = """
import sys, hashlib, followup as fu, followup.bayes
assert "numba" not in sys.modules
data = fu.simulate(means=[0, 1, 2, 3], n=30, sd=1, correlation=0.5, dropout=0.3, seed=1)
post = fu.sample("y ~ visit + us(visit | subject)", data, seed=1)
print(hashlib.sha256(post.beta.tobytes() + post.covariance.tobytes()).hexdigest())
"""


def test_processes_that_compile_at_once_agree_and_later_ones_compile_nothing(tmp_path):
    def start():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([sys.executable, "-c", SCRIPT], env=environment, text=True, **pipes)

    cold = [process.communicate() for process in [start(), start()]]
    warm = start().communicate()
    assert len(warm[0]) == 65, warm[1]
    assert cold[0][0] == cold[1][0] == warm[0]
    assert max(messages.count("Compiling") for _, messages in cold) == 1
    assert warm[1] == ""


def test_the_settings_repeat_a_run_whose_seed_and_length_were_chosen():
    data = trial(n=8, visits=6)
    first = fu.sample(under("toeph"), data, chains=2, draws=20)
    used = first.settings
    again = fu.sample(under("toeph"), data, chains=2, draws=20, seed=used.seed, warmup=used.warmup, thin=used.thin)
    assert np.array_equal(first.covariance, again.covariance)


def test_thinning_and_warm_up_pick_from_one_sequence():
    every = fu.sample(US, trial(), warmup=200, draws=40, thin=1, seed=1).beta
    assert np.array_equal(fu.sample(US, trial(), warmup=210, draws=10, thin=3, seed=1).beta, every[:, 12::3])


def test_ctrl_c_stops_the_chains(monkeypatch):
    @contextmanager
    def interrupted_bar(description, *_):
        def update(done):
            if description == "Sampling" and done:
                raise KeyboardInterrupt

        yield update

    monkeypatch.setattr(running, "progress_bar", interrupted_bar)
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        fu.sample(US, trial(), draws=10, thin=10**10, threads=2)
    assert threading.active_count() == threads


@pytest.mark.parametrize(
    ("structure", "residual"),
    [("us", fu.InverseWishart(4, 1)), ("us", fu.InverseWishart(3.001, 1e-3)), ("toeph", fu.InverseGamma(1e-3, 1e-3))],
)
def test_starts_from_heavy_tailed_priors_come_home(structure, residual):
    prior = fu.Prior(beta=fu.Normal(0, sd=1e9), residual=residual)
    post = fu.sample(under(structure), trial(n=30), prior=prior, init="prior", chains=64, thin=1, seed=1, **SHORT)
    assert (np.abs(np.log(post["sd[V1]"].mean(axis=1) / 2)) < 0.5).all()


def test_starts_are_spread_wider_than_the_posterior_and_the_prior_is_wider_still():
    options = {"chains": 200, "draws": 1, "prior": PROPER, "seed": 1}
    spread = [
        np.log(fu.sample(US, trial(n=100), init=init, warmup=warmup, **options)["sd[V1]"]).std()
        for init, warmup in [("dispersed", 20), ("dispersed", 0), ("prior", 0)]
    ]
    assert spread[0] < spread[1] < spread[2] / 5


@pytest.mark.parametrize("structure", ["us", "toeph", "adh", "cs"])
def test_the_defaults_converge_on_twenty_subjects(structure):
    assert_converged(fu.sample(under(structure), trial(n=10, visits=5), seed=1))


def test_the_defaults_converge_with_sites_and_t_errors():
    assert_converged(fu.sample(US, trial(n=20, t_df=4, site_sd=0), site="site", errors="student-t", seed=1))


def test_a_steep_random_slope_converges():
    weeks = np.linspace(0, 104, 10)
    covariance = 300**2 + 60**2 * np.outer(weeks, weeks) + 100 * np.eye(10)
    data = fu.simulate(
        means=[0] * 10, n=200, covariance=covariance, times={"week": weeks}, dropout=fu.Dropout(0.2, gaps=0.1), seed=1
    )
    assert_converged(fu.sample("y ~ week + us(week | subject)", data, seed=1))


def test_arrays_give_the_draws_of_the_formula():
    data = trial(dropout=0.3)
    y, x = data["y"].to_numpy().reshape(-1, 4), (data["arm"] == "b").to_numpy(dtype=float).reshape(-1, 4)
    from_arrays = fu.sample(y=y, X=np.stack([np.ones_like(x), x], axis=-1), seed=1, **SHORT)
    np.testing.assert_allclose(from_arrays.beta, fu.sample("y ~ arm + us(visit | subject)", data, seed=1, **SHORT).beta)


def test_aliased_terms_are_left_out():
    data = trial().assign(twin=lambda table: 2.0 * (table["arm"] == "b"))
    post = fu.sample("y ~ arm + twin + us(visit | subject)", data, prior=PROPER, seed=1)
    assert np.isnan(post.beta[..., 2]).all()
    without = fu.sample("y ~ arm + us(visit | subject)", data, prior=PROPER, seed=2)
    difference = post.beta[..., :2] - without.beta
    assert (np.abs(difference.mean(axis=(0, 1))) < 4.5 * fu.mcse_mean(difference)).all()


def blank(data, rows):
    return data.assign(y=data["y"].mask(rows))


COMPLETE = trial(dropout=0)
NUMBER, VISIT = COMPLETE["subject"].factorize()[0], COMPLETE["visit"]
FIRST = np.repeat(COMPLETE["y"].to_numpy()[::4], 4)


@pytest.mark.parametrize(
    ("structure", "data", "reason"),
    [
        (
            "us",
            blank(COMPLETE, (VISIT == "V4") & (NUMBER % 6 > 0)),
            "only 5 subjects were observed at visit V4.*needs 6",
        ),
        (
            "us",
            blank(COMPLETE, np.where(NUMBER % 2, "V2", "V3") == VISIT),
            "no subject was observed at visit V2 and V3",
        ),
        ("us", COMPLETE.assign(y=COMPLETE["y"].mask(VISIT == "V1", 0)), "constant or fitted exactly at visit V1"),
        ("us", COMPLETE.assign(y=COMPLETE["y"].mask(VISIT == "V3", 2 * FIRST)), "V1 and V3 determine each other"),
        ("ar1h", COMPLETE.assign(y=COMPLETE["y"].mask(VISIT == "V1", 0)), "constant or fitted exactly at visit V1"),
        ("csh", blank(COMPLETE, (VISIT == "V4") & (NUMBER % 15 > 0)), "only 2 subjects were observed at visit V4"),
        ("cs", COMPLETE.assign(y=FIRST), "singular"),
    ],
)
def test_an_improper_posterior_is_refused_with_the_reason(structure, data, reason):
    with pytest.raises(fu.ConvergenceError, match=reason):
        fu.sample(under(structure), data, seed=1)
    if structure == "us":
        assert np.isfinite(fu.sample(US, data, prior=PROPER, seed=1, **SHORT).covariance).all()


def test_tied_outcomes_that_t_errors_fit_exactly_are_refused():
    with pytest.raises(fu.ConvergenceError, match="tied"):
        fu.sample("y ~ 1", pd.DataFrame({"y": [0.0] * 30 + [1, -2, 3]}), errors="student-t", seed=1)


def test_gaps_that_leave_no_complete_case_get_a_weak_prior_around_reml():
    data = trial(n=100, dropout=0)
    data = blank(data, data["visit"].cat.codes == data["subject"].factorize()[0] % 4)
    post = fu.sample(US, data, seed=1)
    assert "REML estimate" in repr(post.prior)
    assert_converged(post)
    contrasts, reml = post.contrasts("arm", by="visit"), fu.fit(US, data).contrasts("arm", by="visit")
    assert (np.abs(contrasts["mean"] - reml["estimate"]) < 0.06 * reml["std_error"]).all()
    np.testing.assert_allclose(contrasts["sd"], reml["std_error"], rtol=0.04)


def in_small_sites(data, n_pairs):
    """Each subject has a site of their own, but for some pairs."""
    number = data["subject"].factorize()[0]
    return data.assign(site=np.where(number < 2 * n_pairs, number // 2, number))


@pytest.mark.parametrize(("n_pairs", "weak"), [(2, True), (8, True), (12, False)])
def test_sites_that_use_up_the_complete_cases_get_a_weak_prior_around_reml(n_pairs, weak):
    post = fu.sample(US, in_small_sites(trial(n=20, dropout=0), n_pairs), site="site", seed=1)
    assert ("REML estimate" in repr(post.prior)) == weak
    assert_converged(post)


@pytest.mark.parametrize("formula", ["y ~ x + ar1h(visit | subject)", "y ~ x"])
def test_sites_that_can_fit_a_visit_exactly_are_refused(formula):
    data = trial(n=20, dropout=0, covariates={"x": fu.Covariate(effect=1)})
    data = data if "|" in formula else data[data["visit"] == data["visit"].iloc[0]]
    with pytest.raises(fu.ConvergenceError, match="site effects can fit the outcome exactly"):
        fu.sample(formula, in_small_sites(data, 1), site="site", seed=1)
    assert np.isfinite(fu.sample(formula, in_small_sites(data, 15), site="site", seed=1, **SHORT).covariance).all()


def test_fallback_takes_the_first_structure_with_a_proper_posterior():
    with pytest.warns(fu.FollowupWarning, match="Sampled ar1 in place of us"):
        post = fu.sample(US, trial(n=3, visits=6, dropout=0), fallback=["ar1", "cs"], seed=1, **SHORT)
    assert [name for name, _ in post.settings.failures] == ["us"]


def test_subjects_without_a_site_are_left_out_and_counted():
    data = COMPLETE.assign(site=COMPLETE["site"].mask((NUMBER < 2) | ((NUMBER == 5) & (VISIT != "V2"))))
    post = fu.sample(US, data, site="site", seed=1, **SHORT)
    assert post.exclusions.subjects_by_reason == {"with no site": 2}
    assert post.exclusions.rows_used == len(data) - 8
    sites = post.draws.sites
    assert [sites.labels[code] for code in sites.of_subject] == COMPLETE["site"].tolist()[8::4]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"draws": 10**9}, fu.LimitError, "stored"),
        ({"chains": 10**6}, fu.LimitError, "chains"),
        ({"thin": 10**30}, fu.LimitError, "sweeps"),
        ({"draws": 0}, fu.OptionError, "draws"),
        ({"seed": -1}, fu.OptionError, "seed"),
        ({"init": "prior"}, fu.OptionError, "proper priors.*beta or residual"),
        ({"errors": "cauchy"}, fu.OptionError, "student-t"),
        ({"df": 4}, fu.OptionError, "student-t"),
        ({"df": "kenward-roger"}, fu.OptionError, "no approximate degrees"),
        ({"errors": "student-t", "df": float("nan")}, fu.OptionError, "between"),
        ({"vcov": "cr2"}, fu.OptionError, "sandwich"),
        ({"chain": 2}, fu.OptionError, "Did you mean 'chains'"),
        ({"site": "sight"}, fu.DataError, "sight"),
        ({"site": "visit"}, fu.DataError, "Give each subject one visit"),
        ({"site": "subject"}, fu.DataError, "of their own"),
        ({"prior": fu.Normal(0, sd=1)}, fu.OptionError, "takes a Prior"),
    ],
)
def test_bad_options_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        fu.sample(US, COMPLETE, **options)


@given(
    st.sampled_from(["us", "ar1", "toeph", "csh", "diag"]),
    st.integers(2, 8),
    st.integers(1, 4),
    st.floats(0, 0.5),
    st.sampled_from(["subject", "arm / subject"]),
    st.integers(0, 1000),
)
def test_any_small_trial_gives_sound_draws_or_a_reason(structure, n, visits, missed, subject, seed):
    data = trial(n=n, visits=visits, seed=seed, dropout=0, sites=2)
    data = blank(data, np.random.default_rng(seed).random(len(data)) < missed)
    try:
        post = fu.sample(f"y ~ arm + {structure}(visit | {subject})", data, chains=2, seed=seed, **SHORT)
    except fu.FollowupError as error:
        assert str(error).endswith(".")
    else:
        assert np.isfinite(post.draws.beta).all()
        assert (np.linalg.eigvalsh(post.covariance) > 0).all()
