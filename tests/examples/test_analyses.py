"""The worked analyses, against R: iterated GLS for ML, and long Gibbs runs for the posteriors."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import followup as fu

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
Z = 4.5  # Monte Carlo errors allowed: one miss in 150,000 comparisons
REFERENCE_DRAWS = 100_000  # the shortest of R's runs


def load(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


@pytest.fixture
def run(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


def assert_ml(fit, expected):
    table = fit.coefficients()
    np.testing.assert_allclose(table["estimate"], expected["beta"], rtol=1e-6)
    np.testing.assert_allclose(table["std_error"], expected["se"], rtol=1e-6)
    np.testing.assert_allclose(fit.covariance, expected["sigma"], rtol=1e-6)
    assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-6)


def our_name(name, visits):
    """R's var1 is Sigma at the first visit, and corr21 the correlation of the second with the first."""
    if match := re.fullmatch(r"(var|corr)(\d)(\d?)", name):
        first, second = visits[int(match[2]) - 1], visits[int(match[3] or match[2]) - 1]
        return f"{'Sigma' if match[1] == 'var' else 'corr'}[{first},{second}]"
    return name


def assert_posterior(post, expected):
    """Each figure within Monte Carlo error: ours, from the effective sample sizes, and R's."""
    table = post.summary([our_name(name, post.visits) for name in expected])
    for (name, theirs), ours in zip(expected.items(), table.itertuples(), strict=True):
        x = post[ours.term]
        squares = (x - x.mean()) ** 2
        assert abs(ours.mean - theirs["mean"]) < Z * np.hypot(ours.mcse, ours.sd / REFERENCE_DRAWS**0.5), name
        error = np.hypot(fu.mcse_mean(squares), squares.std() / REFERENCE_DRAWS**0.5)
        assert abs(ours.sd**2 - theirs["sd"] ** 2) < Z * error, name
        # A quantile's error is that of a share, over the density there; a longer tail has less density.
        share = np.sqrt(0.025 * 0.975 * (1 / ours.ess_tail + 1 / REFERENCE_DRAWS))
        for limit, key in ((ours.lower, "q2.5"), (ours.upper, "q97.5")):
            density = stats.norm.pdf(1.96) * 1.96 / abs(theirs[key] - theirs["mean"])
            assert abs(limit - theirs[key]) < Z * share / density, name


@pytest.mark.filterwarnings("ignore::followup.errors.FollowupWarning")
def test_panss(shared, reference):
    expected = reference("core")["panss"]
    fit, post = load("panss")["analyze"](shared / "data")
    assert (fit.n_subjects, list(post.terms)) == (expected["subjects"], expected["terms"])
    assert (post.settings.warmup, post.settings.init, post.beta.shape) == (250, "prior", (4, 250, 4))
    assert_ml(fit, expected["ml"])
    assert_posterior(post, expected["posterior"])


def test_panss_prints_the_estimates_and_what_the_prior_did(shared, run):
    printed = run("panss", shared / "data" / "Schizo_PANSS.rda")
    for words in ("1,343 of 2,151", "160.115", "423.271", "rhat", "corr[1,4]", "corr[1,8]", "corr[4,8]"):
        assert words in printed
    assert re.search(r"moved Treat from -0\.53, .* to -[01]\.\d\d: .* covers zero .* excludes zero", printed)


def test_glaucoma(shared, reference):
    expected = reference("core")["glaucoma"]
    _, post = load("glaucoma")["analyze"](shared / "data" / "glaucoma.rds")
    assert_posterior(post, expected["posterior"])
    assert post.notes == ()
    chance = expected["prob_iop_negative"]
    error = np.sqrt(chance * (1 - chance) * (1 / fu.ess_tail(post["iop"]) + 1 / REFERENCE_DRAWS))
    assert abs(post.probability("iop < 0") - chance) < Z * error


def test_glaucoma_prints_the_probability(shared, run):
    printed = run("glaucoma", shared / "data")
    assert float(re.search(r"P\(slope < 0\) = (\S+)", printed)[1]) == pytest.approx(0.997, abs=0.002)
    assert all(words in printed for words in ("progression", "139", "sigma2", "95% interval of the slope: -0.04"))


def test_the_simulated_file(dataset, reference):
    expected = reference("core")["simulated"]
    fit, post = load("recovery")["analyze"](dataset("simulated.csv.gz").rename(columns={"id": "subject"}))
    assert_ml(fit, expected["ml"])
    assert_posterior(post, expected["posterior"])


def test_recovery_prints_estimates_near_the_truth(run):
    lines = run("recovery").splitlines()
    assert "10,000 subjects" in lines[1]
    table = pd.DataFrame([line.split() for line in lines[4:]], columns=lines[3].split()).set_index("term").astype(float)
    assert len(table) == 5 + 6
    assert ((table["ml"] - table["truth"]).abs() < Z * table["sd"]).all()
    assert ((table["posterior_mean"] - table["ml"]).abs() < 0.25 * table["sd"]).all()
    assert (table["rhat"] < 1.02).all()


@pytest.mark.filterwarnings("ignore:Pareto k")
def test_each_expansion_of_the_panss_model(shared):
    example = load("panss_expanded")
    posts = example["analyze"](shared / "data")
    effects = example["week_8_effects"](posts)
    assert all(post.converged for post in posts.values())
    assert effects["patients"][0] == 1343 < effects["patients"][1] == effects["patients"][4]
    for step in range(3):  # the steps that REML can take too
        post = list(posts.values())[step]
        fit = fu.fit(post.design.formula.text, post.design.frame())
        expected = fit.contrasts("Treat", at={"week": 8}, reference=-1).iloc[0]
        assert abs(effects["mean"][step] - expected["estimate"]) < 0.1 * expected["std_error"]
        if step:  # with this many patients, cross-validation agrees with AIC
            aic = fu.fit(post.design.formula.text, post.design.frame(), method="ml").aic
            assert post.loo().elpd == pytest.approx(-aic / 2, abs=10)
    completers = example["fit_to_complete_cases"](posts)
    assert completers["elpd"][0] == pytest.approx(posts["line, complete cases"].loo().elpd)
    assert completers["gain"].sum() == pytest.approx(completers["elpd"][4] - completers["elpd"][0])


@pytest.mark.filterwarnings("ignore::followup.errors.FollowupWarning")
def test_the_examples_run_on_other_files_with_the_same_columns(tmp_path, run):
    means = {-1: [-8, -9, -10], 1: [-8, -15, -20]}
    long = fu.simulate(means=means, n=100, sd=4, correlation=0.5, dropout=0.2, sites=10, site_sd=3, t_df=4, seed=1)
    wide = long.pivot(index=["subject", "site", "arm"], columns="visit", values="y").reset_index()
    wide.columns = ["Id", "InvestId", "Treat", "Week1", "Week4", "Week8"]
    wide.assign(progression=wide["Week8"], iop=wide["Week1"]).to_csv(path := tmp_path / "other.csv", index=False)
    assert "corr[4,8]" in run("panss", path)
    assert "P(slope < 0) = 0.0000" in run("glaucoma", path)
    ranking = run("panss_expanded", path).split("\n\n")[1].splitlines()[2:]
    assert [line.split()[1] for line in ranking[:2]] == ["t", "investigator"]  # the truth, then the nearest to it


@pytest.mark.parametrize("name", ["panss", "glaucoma", "panss_expanded"])
def test_a_folder_without_the_file_gives_one_line(tmp_path, run, name):
    with pytest.raises(SystemExit, match=r"^[^\n]*\.rd[as][^\n]*$"):
        run(name, tmp_path)
