"""The DataTree for ArviZ, and leave-one-subject-out cross-validation."""

import sys
import warnings
from dataclasses import replace

import arviz_stats
import numpy as np
import pytest
import xarray
from bayes.invented import MODELS, US, invent, trial
from scipy import stats

import followup as fu

LINE = "y ~ x + week + us(visit | subject)"


@pytest.fixture(scope="module")
def data():
    return trial(n=30)


def calm(formula, data, **options):
    return invent(formula, data, spread=0.02, **options)


@pytest.mark.parametrize(("term", "options"), [*MODELS.values(), ("1", {}), ("adh(visit | arm / subject)", {})])
def test_the_tree_round_trips_through_netcdf(data, tmp_path, term, options):
    post = invent(f"I(y/2) ~ x + week + {term}", data, draws=150, **options)
    tree = post.to_arviz(predictive=True)
    assert isinstance(tree, xarray.DataTree)
    tree.to_netcdf(tmp_path / "draws.nc")
    with xarray.open_datatree(tmp_path / "draws.nc") as again:
        assert again.load().identical(tree)
    np.testing.assert_array_equal(tree["posterior"]["beta"].sel(term="week"), post["week"])
    np.testing.assert_array_equal(tree["observed_data"]["y"], data["y"].dropna() / 2)
    assert tree["posterior_predictive"]["y"].dims == ("chain", "draw", "row")
    assert list(tree["log_likelihood"]["subject"].values) == list(post.subjects)


def test_arviz_reads_the_named_coordinates(data):
    post = invent("y ~ x + toeph(week | arm / subject)", data, site=True, df="estimated")
    tree = post.to_arviz()
    found = tree["posterior"].to_dataset().sel(group="active")
    site = post.draws.sites.labels[1]
    for name, variable in {
        "Sigma[1,8][active]": found["Sigma"].sel(visit=8, other_visit=1),
        "corr[1,8][active]": found["corr"].sel(pair="1,8"),
        "sd[4][active]": found["sd"].sel(visit=4),
        "rho[2][active]": found["rho"].sel(rho_index="2"),
        f"site[{site}]": found["site_effect"].sel(site=site),
        "site_sd": found["site_sd"],
        "df": found["df"],
    }.items():
        np.testing.assert_allclose(variable, post[name])
    np.testing.assert_allclose(arviz_stats.rhat(tree)["beta"], fu.rhat(post.beta), rtol=1e-8)
    assert arviz_stats.summary(tree).notna().all(axis=None)


def test_prior_draws_go_to_the_prior_groups(data):
    post = invent(LINE, data)
    prior = replace(post, settings=replace(post.settings, prior_only=True))
    assert set(prior.to_arviz(predictive=True).children) == {
        "prior",
        "prior_predictive",
        "observed_data",
        "constant_data",
    }
    for ask in (prior.loo, prior.predict_missed):
        with pytest.raises(fu.OptionError, match="from the prior"):
            ask()


def test_loo_in_chunks_is_arvizs_on_the_whole(data, monkeypatch):
    monkeypatch.setattr("followup.bayes.cross_validation.CHUNK", 25_000)
    post = calm(LINE, data, weights="w")
    ours, theirs = post.loo(), arviz_stats.loo(post.to_arviz(), pointwise=True)
    np.testing.assert_allclose(ours.pointwise["elpd"], theirs.elpd_i, atol=1e-3)
    assert (ours.elpd, ours.p) == pytest.approx((theirs.elpd, theirs.p), abs=0.01)
    # ArviZ 0.8 divides the variance by n and later versions by n - 1, as we do.
    assert ours.se == pytest.approx(theirs.elpd_i.values.std(ddof=1) * np.sqrt(len(post.subjects)), abs=0.01)


def test_skipping_the_smoothing_of_even_weights_changes_nothing(data, monkeypatch):
    smoothed = invent(LINE, data, spread=0.05).loo()
    monkeypatch.setattr("followup.bayes.cross_validation.MANY_SUBJECTS", 10)
    mixed = invent(LINE, data, spread=0.05).loo()
    assert 0 < np.isnan(mixed.pareto_k).mean() < 1
    np.testing.assert_allclose(mixed.elpd_by_subject, smoothed.elpd_by_subject, atol=1e-3)
    assert mixed.summary()["high_k"][0] == 0


def test_draws_that_never_move_are_not_cross_validated(data):
    post = invent(LINE, data, spread=0)
    with warnings.catch_warnings(action="error"), pytest.raises((fu.ConvergenceError, fu.FollowupWarning)):
        post.loo()


def exact_regression(data, seed=0):
    """Exact draws for y ~ x under the default prior, and each row's exact leave-one-out density, a t."""
    post, rng = invent("y ~ x", data, draws=1000), np.random.default_rng(seed)
    X, y, df = np.column_stack([np.ones(len(data)), data["x"]]), data["y"].to_numpy(), len(data) - 2
    inverse = np.linalg.inv(X.T @ X)
    residual, leverage = y - X @ inverse @ X.T @ y, np.diag(X @ inverse @ X.T)
    variance = residual @ residual / rng.chisquare(df, (4, 1000, 1))
    beta = inverse @ X.T @ y + np.sqrt(variance) * rng.multivariate_normal([0, 0], inverse, (4, 1000))
    others = (residual @ residual - residual**2 / (1 - leverage)) / (df - 1)
    exact = stats.t(df - 1, scale=np.sqrt(others / (1 - leverage))).logpdf(residual / (1 - leverage))
    return replace(post, draws=replace(post.draws, beta=beta, covariance=variance[..., None, None])), exact


def test_loo_is_the_closed_form_of_a_regression(data):
    post, exact = exact_regression(data.dropna())
    found = post.loo()
    np.testing.assert_allclose(found.elpd_by_subject, exact, atol=0.05)
    assert found.elpd == pytest.approx(exact.sum(), abs=0.15)  # p is near 3, so in-sample fit would be far outside
    assert found.notes == ()


def test_a_subject_who_sways_the_posterior_is_named(data):
    rows = data.dropna().copy()
    rows.loc[rows.index[5], ["x", "y"]] = 30, -60
    post, calmer = exact_regression(rows)[0], exact_regression(rows, seed=1)[0]
    with pytest.warns(fu.FollowupWarning, match=rf"Pareto k is above 0.7 for 1 of .* \({rows.index[5]}\)"):
        assert post.loo().n_high_k == 1
    with pytest.warns(fu.FollowupWarning, match="model [12]: Pareto k"):
        assert list(fu.compare_loo(post, calmer)["high_k"]) == [1, 1]


def test_comparison_pairs_subjects_whatever_the_order_of_rows(data):
    first, second = calm("y ~ 1 + us(visit | subject)", data), calm(US, data.iloc[::-1].astype({"subject": str}))
    table = fu.compare_loo({"flat": first, "full": second})
    assert list(table.columns) == ["model", "elpd", "se", "p", "elpd_diff", "se_diff", "high_k"]
    assert list(table["model"]) == ["full", "flat"]
    flat, full = (
        post.loo().pointwise.astype({"subject": str}).set_index("subject")["elpd"] for post in (first, second)
    )
    np.testing.assert_allclose(table["elpd_diff"], [0, (flat - full).sum()])
    np.testing.assert_allclose(table["se_diff"], [0, (flat - full).std() * np.sqrt(len(flat))])


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (lambda data: calm(LINE, data, missing="complete"), "rows of"),
        (lambda data: calm("y ~ x", data), "rows of"),
        (lambda data: calm(LINE.replace("y ~", "I(y / 2) ~"), data), "different values of the outcome"),
        (lambda data: calm(LINE, data.assign(subject="n" + data["subject"].astype(str))), "different subjects"),
    ],
)
def test_models_of_other_data_are_not_compared(data, other, words):
    with pytest.raises(fu.DataError, match=words):
        fu.compare_loo(calm(LINE, data), other(data))


def test_comparison_needs_two_posteriors(data):
    for models in ([], [calm(LINE, data)], [calm(LINE, data), fu.fit(LINE, data)]):
        with pytest.raises(fu.OptionError, match="two or more"):
            fu.compare_loo(*models)


def test_without_the_extra_the_remedy_is_given(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "xarray", None)
    post = calm(LINE, data)
    for ask in (post.loo, post.to_arviz):
        with pytest.raises(fu.MissingExtraError, match="arviz"):
            ask()
