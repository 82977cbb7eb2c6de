"""Trials simulated from a fit have that fit as their truth."""

from pathlib import Path

import numpy as np
import pytest

import followup as fu

FORMULA = "change ~ baseline + arm * visit + us(visit | subject)"
Z = 4.5


@pytest.fixture(scope="module")
def pilot():
    data = fu.read(Path(__file__).parents[2] / "examples" / "trial.csv")
    rng = np.random.default_rng(1)
    return data.assign(
        weight=rng.uniform(0.2, 5, len(data)),
        day=7 * data["week"] + rng.uniform(-3, 3, len(data)),
        score=np.exp(data["change"] / 10),
    )


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (FORMULA, {}),
        (FORMULA, {"weights": "weight"}),
        ("change ~ arm * week + ar1h(week | arm / subject)", {}),
        ("change ~ arm * day + sp_exp(day | subject)", {}),
        ("log(score) ~ sex + arm * visit + cs(visit | subject)", {}),
        ("change ~ baseline + arm", {}),
    ],
)
def test_refitting_a_large_simulated_trial_recovers_the_fit(pilot, formula, options):
    fit = fu.fit(formula, pilot, **options)
    refit = fu.fit(formula, fu.simulate(fit, n=4000, seed=1), **options)
    for table in ("coefficients", "covariance_parameters"):
        truth, found = getattr(fit, table)(), getattr(refit, table)()
        assert len(found) == len(truth)
        assert (np.abs(found["estimate"] - truth["estimate"]) < Z * found["std_error"]).all()


def test_by_default_the_subjects_keep_their_covariates_and_missed_visits(pilot):
    data = fu.simulate(fu.fit(FORMULA, pilot.dropna()), seed=1)
    for column in ("subject", "arm", "baseline", "visit"):
        assert data[column].tolist() == pilot[column].tolist()
    assert (data["change"].isna() == pilot["change"].isna()).all()


def test_arms_dropout_and_coefficients_can_be_restated(pilot):
    fit = fu.fit("change ~ arm + visit + us(visit | subject)", pilot.dropna())
    sizes = {"placebo": 3000, "active": 1000}
    data = fu.simulate(fit, arm="arm", n=sizes, dropout=0, coefficients={"arm[T.placebo]": -7}, seed=2)
    assert data.dropna().groupby("arm", observed=True).size().to_dict() == {"placebo": 12_000, "active": 4000}
    effect = fu.fit(fit.formula, data).contrasts("arm").iloc[0]
    assert abs(effect["estimate"] + 7) < Z * effect["std_error"]


def test_a_covariate_is_not_made_up_at_missed_visits(pilot):
    formula = "change ~ weight + visit + us(visit | subject)"
    assert fu.simulate(fu.fit(formula, pilot), dropout=0, seed=1)["weight"].tolist() == pilot["weight"].tolist()
    with pytest.raises(fu.DataError, match="weight changes between visits"):
        fu.simulate(fu.fit(formula, pilot.dropna()), dropout=0)


def test_an_empty_cell_is_not_made_up(pilot):
    with pytest.warns(fu.FollowupWarning):
        fit = fu.fit(FORMULA, pilot[(pilot["arm"] == "active") | (pilot["week"] < 12)])
    with pytest.raises(fu.DataError, match="does not determine"):
        fu.simulate(fit, dropout=0.1)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("change ~ arm * day + sp_exp(day | subject)", {}),
        ("change ~ arm + cs(visit | sex / subject)", {"weights": "weight"}),
    ],
)
def test_a_study_of_a_fit_has_its_estimates_as_truth_and_refits_each_resampled_trial(pilot, formula, options):
    fit = fu.fit(formula, pilot, **options)
    study = fu.study(fit, formula, n=90, replicates=3, seed=1, **options)
    np.testing.assert_allclose(study.summary()["truth"], fit.beta, rtol=1e-9)
    again = fu.fit(formula, study.data(3), **options).coefficients()
    np.testing.assert_allclose(study.estimates().query("replicate == 3")["std_error"], again["std_error"], rtol=1e-9)


def test_what_cannot_be_simulated_is_refused(pilot):
    with pytest.raises(fu.OptionError, match="cannot be turned back"):
        fu.simulate(fu.fit("I(change / baseline) ~ arm", pilot))
    fit = fu.fit(FORMULA, pilot)
    with pytest.raises(fu.OptionError, match="no coefficient 'arm'"):
        fu.simulate(fit, coefficients={"arm": 0})
    with pytest.raises(fu.OptionError, match="maps terms to values"):
        fu.simulate(fit, coefficients=[0])
    with pytest.raises(fu.DataError, match="one visit"):
        fu.simulate(fit, arm="visit", n=5)
    with pytest.raises(fu.OptionError, match="no setting 'means'"):
        fu.simulate(fit, means=[0])
