"""Studies against closed forms, and against fitting each replicate by hand."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import followup as fu
from followup.simulation.performance import measures

FORMULA = "y ~ arm * visit + us(visit | subject)"
TRIAL = fu.Trial(means={"placebo": [0, 0, 0], "active": [0, 0.4, 0.8]}, sd=1, correlation=0.6, n=20)
RICH = fu.Trial(
    means={"placebo": [1, 2, 3], "low": [1, 2.5, 4], "high": [1, 3, 5]},
    sd=[1, 2, 3],
    correlation=0.5,
    n=25,
    times={"week": [0, 1, 2]},
    covariates={
        "baseline": fu.Covariate(mean=20, sd=3, effect=0.5),
        "sex": fu.Covariate(levels={"F": 0.75, "M": 0.25}, effect={"M": 2}),
    },
    dropout=fu.Dropout(0.3, previous=1, gaps=0.05),
)
LAST = {"visit": "V3"}
NUMBERS = ["estimate", "std_error", "df", "p_value", "lower", "upper"]
Z = 4


def run(trial=TRIAL, formula=FORMULA, **options):
    return fu.study(trial, formula, **{"seed": 1, "workers": 1, "replicates": 5} | options)


def test_power_and_the_other_measures_match_the_t_test():
    row = run(at=LAST, replicates=1500).summary().iloc[0]
    se, critical = np.sqrt(2 / 20), stats.t.ppf(0.975, 38)
    power = stats.nct.sf(critical, 38, 0.8 / se) + stats.nct.cdf(-critical, 38, 0.8 / se)
    for name, value in {"power": power, "bias": 0, "empirical_se": se, "model_se": se, "coverage": 0.95}.items():
        assert abs(row[name] - value) < Z * row[f"{name}_mcse"], name


def test_kenward_roger_holds_its_level_with_dropout():
    null = replace(TRIAL, means={"placebo": [0, 1, 2], "active": [0, 1, 2]}, dropout=fu.Dropout(0.3, previous=1))
    row = run(null, at=LAST, df="kenward-roger", replicates=2000).summary().iloc[0]
    assert row["truth"] == 0
    assert abs(row["power"] - 0.05) < Z * np.sqrt(0.05 * 0.95 / 2000)


def test_complete_cases_are_biased_by_dropout_at_random_and_available_cases_are_not():
    trial = replace(TRIAL, means={"placebo": [0, 0, 0], "active": [1, 1, 1]}, n=100, dropout=fu.Dropout(0.4, 2))
    available, complete = (
        run(trial, at=LAST, missing=missing, replicates=300).summary().iloc[0] for missing in ("available", "complete")
    )
    assert abs(available["bias"]) < Z * available["bias_mcse"]
    assert complete["bias"] < -2 * Z * complete["bias_mcse"]


def test_monte_carlo_errors_are_the_spread_of_the_measures_over_repeated_studies():
    rng, repeats = np.random.default_rng(1), 1000
    rows = []
    for _ in range(repeats):
        estimate, se = rng.laplace(1, 1, 500), np.sqrt(rng.chisquare(8, 500) / 4)
        rows.append(measures(1, estimate, se, estimate - se, estimate + se, 1.0 * (estimate > se)))
    table = pd.DataFrame(rows)
    for name in ("bias", "empirical_se", "model_se", "coverage", "power"):
        assert table[f"{name}_mcse"].mean() == pytest.approx(table[name].std(), rel=Z / np.sqrt(2 * repeats))


@pytest.mark.parametrize(
    ("formula", "fitting", "testing"),
    [
        ("y ~ baseline * arm + sex + arm * visit + us(visit | subject)", {"df": "kenward-roger"}, {"level": 0.9}),
        ("y ~ arm * visit + cs(visit | sex / subject)", {"vcov": "cr2"}, {"pairwise": True, "adjust": "holm"}),
        ("y ~ baseline * visit + sex * arm + arm * visit + us(visit | subject)", {}, {}),
        (FORMULA, {"structure": "ar1h", "method": "ml"}, {"reference": "high", "alternative": "less"}),
    ],
)
def test_a_replicate_is_the_fit_of_its_own_data(formula, fitting, testing):
    study = run(RICH, formula, n=[20, 30], **fitting, **testing)
    expected = fu.fit(formula, study.data(4, subjects=90), **fitting).contrasts("arm", by="visit", **testing)
    found = study.estimates().query("subjects == 90 and replicate == 4")
    assert found["contrast"].tolist() == expected["contrast"].tolist()
    np.testing.assert_allclose(found[NUMBERS], expected[NUMBERS], rtol=1e-9)
    assert found["success"].tolist() == (expected["p_value"] < 1 - study.level).tolist()


@pytest.mark.parametrize(
    ("formula", "options", "truth"),
    [
        (FORMULA, {}, [0, 0, 0.5, 1, 1, 2]),
        (FORMULA, {"contrasts": "arm"}, [0.5, 1]),
        (FORMULA, {"means": "arm", "at": LAST}, [3, 4, 5]),
        ("y ~ sex + baseline + arm * visit + us(visit | subject)", {"means": "arm", "at": LAST}, [3.5, 4.5, 5.5]),
        ("y ~ arm * week + us(visit | subject)", {"at": {"week": 2}}, [1, 2]),
        ("y ~ baseline + sex + arm:week + us(visit | subject)", {"coefficients": True}, [-9.5, 0.5, 2, 1, 1.5, 2]),
        ("I(2 * y - baseline) ~ arm * visit + us(visit | subject)", {"means": "arm", "at": LAST}, [-14, -12, -10]),
    ],
)
def test_the_truth_is_what_the_trial_states(formula, options, truth):
    np.testing.assert_allclose(run(RICH, formula, replicates=1, **options).truth, truth, rtol=1e-9)


def test_the_truth_of_a_nonlinear_transformation_is_unknown_until_stated():
    formula = "exp(y) ~ arm * visit + us(visit | subject)"
    with pytest.warns(fu.FollowupWarning, match="Give truth="):
        assert run(formula=formula).summary()[["truth", "bias", "coverage"]].isna().all(axis=None)
    summary = run(formula=formula, truth=[0, 1, 2]).summary()
    np.testing.assert_allclose(summary["bias"], summary["estimate"] - [0, 1, 2])


def test_a_margin_moves_the_test_and_not_the_estimate():
    study = run(at=LAST, margin=0.3, alternative="greater", level=0.975, replicates=30)
    for row in study.estimates().itertuples():
        placebo, active = study.data(row.replicate).query("visit == 'V3'")["y"].to_numpy().reshape(2, -1)
        test = stats.ttest_ind(active - 0.3, placebo, alternative="greater")
        assert (row.estimate, row.p_value) == pytest.approx((active.mean() - placebo.mean(), test.pvalue), rel=1e-5)
        assert row.success == (test.pvalue < 0.025) == (row.lower > 0.3)


def test_a_replicate_does_not_depend_on_the_rest_of_the_study():
    alone, among = run(n=20).estimates(), run(n=[10, 20], replicates=8).estimates()
    pd.testing.assert_frame_equal(alone, among.query("subjects == 40 and replicate <= 5").reset_index(drop=True))
    assert alone["estimate"].is_unique


def test_a_study_without_a_seed_records_what_repeats_it():
    first = pickle.loads(pickle.dumps(run(seed=None, n=[10, 15], df="residual", level=0.8)))
    pd.testing.assert_frame_equal(first.summary(), fu.study(first.trials[0], first.formula, **first.options).summary())


def test_failed_replicates_are_counted_shown_and_can_be_looked_at():
    small = replace(TRIAL, n=4, dropout=0.4)
    with pytest.warns(fu.FollowupWarning, match="of 40 replicates failed"):
        study = run(small, replicates=40)
    summary, failures = study.summary(), study.failures()
    assert (summary["replicates"] + summary["failed"] == 40).all()
    assert 0 < summary["failed"].max() == failures["count"].sum() < 40
    assert "replicates failed" in repr(study) and "replicates failed" in study._repr_html_()
    failure = failures[failures["reason"].str.contains("did not converge")].iloc[0]
    with pytest.raises(fu.ConvergenceError) as error:
        fu.fit(FORMULA, study.data(failure["first_replicate"]))
    assert str(error.value) == failure["reason"]
    with pytest.warns(fu.FollowupWarning, match="Used cs in place of us|failed"):
        rescued = run(small, replicates=40, fallback="cs")
    assert rescued.summary()["failed"].sum() < summary["failed"].sum()


def test_a_posterior_rule_agrees_with_the_t_test_under_a_flat_prior():
    trial = fu.Trial(means={"placebo": 0, "active": 0.6}, sd=1, n=20)
    options = {"alternative": "greater", "level": 0.9, "margin": 0.2, "replicates": 20}
    exact = run(trial, "y ~ arm", **options).estimates()
    drawn = run(trial, "y ~ arm", analysis="sample", draws=5000, **options).estimates()
    error = Z * 2 * exact["std_error"] / np.sqrt(4 * 5000)  # a 10% quantile has under twice the error of a mean
    assert (np.abs(drawn["lower"] - exact["lower"]) < error).all()
    assert (drawn["success"] == (drawn["lower"] > 0.2)).all() and np.isinf(drawn["upper"]).all()
    sceptical = run(trial, "y ~ arm", analysis="sample", prior="beta ~ Normal(0, sd=0.01)", **options)
    assert sceptical.summary()["power"].item() == 0 < drawn["success"].mean()


def test_a_function_is_matched_to_the_truth_by_its_labels():
    def backwards(data):
        return fu.fit(FORMULA, data).contrasts("arm", by="visit").iloc[:0:-1]

    expected = run().summary().iloc[:0:-1].reset_index(drop=True)
    pd.testing.assert_frame_equal(run(analysis=backwards).summary(), expected)


def test_rows_by_visit_are_not_held_against_the_average_over_visits():
    with pytest.warns(fu.FollowupWarning, match="Give truth="):
        study = run(contrasts="arm", analysis=lambda data: fu.fit(FORMULA, data).contrasts("arm", by="visit"))
    assert np.isnan(study.truth).tolist() == [True] * 3


def test_a_function_may_give_a_decision_alone_and_gets_a_seed_of_its_own():
    summary = run(formula=None, analysis=lambda data, seed: seed % 4 == 0, replicates=400).summary()
    assert abs(summary["power"].item() - 0.25) < Z * np.sqrt(0.25 * 0.75 / 400)
    assert summary[["truth", "bias", "coverage"]].isna().all(axis=None)


def test_a_function_that_raises_or_gives_nan_has_failed():
    def fragile(data):
        first = data["y"].iloc[0]
        return {"estimate": first, "std_error": 1 / int(first < 1) if first > -1 else np.nan}

    with pytest.warns(fu.FollowupWarning):
        study = run(formula=None, analysis=fragile, replicates=60, truth=0)
    firsts = np.array([study.data(replicate)["y"].iloc[0] for replicate in range(1, 61)])
    assert study.summary()["failed"].item() == (np.abs(firsts) > 1).sum()
    assert study.summary()["bias"].item() == pytest.approx(firsts[np.abs(firsts) < 1].mean())
    assert study.failures()["reason"].str.startswith("ZeroDivisionError").any()
    with pytest.raises(fu.DataError, match=r"every replicate.*KeyError"):
        run(formula=None, analysis=lambda data: data["typo"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": None}, "needs the formula"),
        ({"formula": "z ~ arm"}, "no column 'z'"),
        ({"replicates": 0}, "at least 1"),
        ({"replicates": 10**9}, "the limit is"),
        ({"n": [10, 10]}, "same number of subjects"),
        ({"n": []}, "1 to 100"),
        ({"reference": "control"}, "no level 'control'"),
        ({"df": "kr"}, "df cannot be"),
        ({"replicats": 3}, "Did you mean 'replicates'"),
        ({"analysis": "sample", "vcov": "cr2"}, "no option 'vcov'"),
        ({"analysis": "sample", "chains": 0}, "chains"),
        ({"analysis": len}, "must return a table"),
        ({"analysis": len, "df": "residual"}, "inside the function"),
        ({"analysis": lambda data: {"p_value": 0.5}, "margin": 1}, "its own tests"),
        ({"analysis": lambda data: {"estimate": [1, 2]}}, "same labels"),
        ({"pairwise": "no"}, "true or false"),
        ({"means": []}, "needs a variable"),
        ({"truth": [1, 2]}, "each of the 3"),
        ({"workers": 0}, "at least 1"),
        ({"workers": None, "client": 3}, "Dask client"),
    ],
)
def test_a_wrong_request_is_an_error_and_not_a_failed_replicate(options, message):
    with pytest.raises(fu.FollowupError, match=message):
        run(**options)


@pytest.mark.parametrize(("placebo", "active"), [(20, 60), (30, 20), (17, 23)])
def test_a_truth_that_averages_over_arms_follows_the_allocation(placebo, active):
    study = run(n={"placebo": placebo, "active": active}, means="visit", mean_weights="proportional")
    np.testing.assert_allclose(study.truth, np.array([0, 0.4, 0.8]) * active / (placebo + active), rtol=1e-9)


def test_a_truth_that_differs_between_the_allocations_is_unknown():
    sizes = [20, {"placebo": 20, "active": 40}]
    assert run(n=sizes).truth.tolist() == [0, 0.4, 0.8]
    with pytest.warns(fu.FollowupWarning, match="Give truth="):
        np.testing.assert_equal(run(formula="y ~ visit + us(visit | subject)", n=sizes).truth, [0, np.nan, np.nan])


def test_a_covariate_that_the_analysis_leaves_out_does_not_move_the_truth():
    trial = replace(TRIAL, covariates={"x": fu.Covariate(effect=0), "z": fu.Covariate(effect=5)})
    assert run(trial, "y ~ x + arm * visit + us(visit | subject)", coefficients=True).truth[:2].tolist() == [0, 0]


def test_the_default_contrasts_go_by_the_time_that_the_effect_depends_on():
    formula = "y ~ visit + arm * week + us(visit | subject)"
    with pytest.warns(fu.FollowupWarning, match="week"):
        pilot = fu.fit(formula, fu.simulate(RICH, seed=1))
    np.testing.assert_allclose(run(RICH, formula).truth, [0, 0, 0.5, 1, 1, 2], rtol=1e-9)
    expected = pilot.contrasts("arm", by="week").estimate
    np.testing.assert_allclose(run(fu.FittedTrial(pilot, arm="arm"), formula).truth, expected, rtol=1e-8)
