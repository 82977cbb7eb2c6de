"""Simulated trials have the means, covariances and dropout that were stated."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, stdtr

import followup as fu

EXAMPLES = Path(__file__).parents[2] / "examples"
MEANS = {"placebo": [0.0, -1.0, -2.0], "active": [0.5, -2.0, -4.0]}
SIGMA = np.array([[4.0, 2.0, -1.0], [2.0, 9.0, 3.0], [-1.0, 3.0, 16.0]])
N = 20_000
Z = 4.5  # standard errors that any of these many comparisons passes by chance once in 100,000 times


def wide(data, column="y"):
    return data[column].to_numpy().reshape(data["subject"].nunique(), -1)


def assert_moments(y, mean, Sigma):
    variances = Sigma.diagonal()
    assert (np.abs(y.mean(axis=0) - mean) < Z * np.sqrt(variances / len(y))).all()
    assert (np.abs(np.cov(y.T) - Sigma) < Z * np.sqrt((np.outer(variances, variances) + Sigma**2) / len(y))).all()


def logistic_slopes(X, event):
    X, beta = np.column_stack([np.ones(len(X)), X]), 0
    for _ in range(12):
        chance = expit((X * beta).sum(axis=1))
        information = X.T * (chance * (1 - chance)) @ X
        beta = beta + np.linalg.solve(information, X.T @ (event - chance))
    return beta[1:], np.sqrt(np.linalg.inv(information).diagonal()[1:])


def test_each_arm_has_its_size_means_and_covariance():
    covariance = {"active": SIGMA[::-1, ::-1], "placebo": SIGMA}
    data = fu.simulate(means=MEANS, covariance=covariance, n={"active": N, "placebo": N // 2}, seed=1)
    assert list(data.columns) == ["subject", "arm", "visit", "y"]
    assert data.groupby("arm", observed=True)["subject"].nunique().tolist() == [N // 2, N]
    for arm, rows in data.groupby("arm", observed=True):
        assert_moments(wide(rows), MEANS[arm], covariance[arm])


def test_sd_and_correlation_state_the_same_trial_as_their_covariance():
    sd = np.sqrt(SIGMA.diagonal())
    stated = fu.simulate(means=MEANS, sd=sd, correlation=SIGMA / np.outer(sd, sd), n=5, seed=1)
    pd.testing.assert_frame_equal(stated, fu.simulate(means=MEANS, covariance=SIGMA, n=5, seed=1))


def test_t_errors_keep_the_variance_and_share_a_scale_within_a_subject():
    y = wide(fu.simulate(means=[0, 0], covariance=1, n=N, t_df=5, seed=2))
    tail = 2 * stdtr(5, -3 * np.sqrt(5 / 3))
    assert abs((np.abs(y[:, 0]) > 3).mean() - tail) < Z * np.sqrt(tail / N)
    assert np.corrcoef(np.abs(y.T))[0, 1] > Z / np.sqrt(N)


def test_a_fit_recovers_the_effects_of_covariates():
    covariates = {
        "age": fu.Covariate(mean=50, sd=10, effect=0.2),
        "dose": fu.Covariate(effect=-1.5, varies="visit"),
        "sex": fu.Covariate(levels={"F": 0.7, "M": 0.3}, effect={"M": 2}),
    }
    data = fu.simulate(means=[3, 3, 3], covariance=SIGMA, n=5000, covariates=covariates, seed=3)
    table = fu.fit("y ~ age + dose + sex + us(visit | subject)", data).coefficients()
    truth = [3 - 0.2 * 50 - 2 * 0.3, 0.2, -1.5, 2]
    assert (np.abs(table["estimate"] - truth) < Z * table["std_error"]).all()
    assert (data.groupby("subject")[["age", "sex", "dose"]].nunique() == [1, 1, 3]).all(axis=None)
    assert abs((data["sex"] == "M").mean() - 0.3) < Z * np.sqrt(0.21 / 5000)


def test_sites_share_an_effect():
    data = fu.simulate(means=[0], covariance=1e-6, n=20_000, sites=1000, site_sd=2, seed=4)
    by_site = data.groupby("site", observed=True)["y"]
    assert by_site.std().max() < 0.01
    assert abs(by_site.mean().std() - 2) < Z * 2 / np.sqrt(2000)


@pytest.mark.parametrize("selection", [{}, {"previous": 1.5}, {"unseen": -2}, {"previous": 1, "unseen": 1}])
def test_dropout_is_monotone_and_reaches_its_rates(selection):
    dropout = fu.Dropout({"placebo": [0.05, 0.1, 0.4], "active": 0.19}, **selection)
    data = fu.simulate(means=MEANS, covariance=SIGMA, n=N, dropout=dropout, seed=5)
    gone = np.isnan(wide(data))
    assert (gone[:, 1:] >= gone[:, :-1]).all()
    tolerance = Z * np.sqrt(0.25 / N + 0.25 / 10_000)  # this trial, and the one that calibrated the rates
    assert np.abs(gone.reshape(2, N, 3).mean(axis=1) - [[0.05, 0.1, 0.4], [0, 0.1, 0.19]]).max() < tolerance


@pytest.mark.parametrize(("previous", "unseen"), [(0, 0), (1, 0), (0, -0.8)])
def test_dropout_depends_on_the_stated_outcomes_and_no_others(previous, unseen):
    trial = fu.Trial(means=MEANS, covariance=SIGMA, n=N)
    full = wide(fu.simulate(trial, seed=6))
    seen = wide(fu.simulate(trial, dropout=fu.Dropout(0.4, previous, unseen), seed=6))
    assert (np.isnan(seen) | (seen == full)).all()
    at_risk = ~np.isnan(seen[:, 1])
    slopes, errors = logistic_slopes((full / full.std(axis=0))[at_risk], np.isnan(seen[at_risk, 2]))
    assert (np.abs(slopes - [0, previous, unseen]) < Z * errors).all()


def test_an_outcome_missed_in_a_gap_has_no_say_in_dropout_at_random():
    trial = fu.Trial(means=[0, 0, 0], covariance=1, n=2 * N)
    full = wide(fu.simulate(trial, seed=7))
    seen = wide(fu.simulate(trial, dropout=fu.Dropout([0, 0, 0.3], previous=1, gaps=0.3), seed=7))
    assert abs(np.isnan(seen[:, 0]).mean() - 0.3) < Z * np.sqrt(0.21 / len(seen))
    gap = ~np.isnan(seen[:, 0]) & np.isnan(seen[:, 1])
    slopes, errors = logistic_slopes(full[gap], np.isnan(seen[gap, 2]))
    assert (np.abs(slopes - [1, 0, 0]) < Z * errors).all()


@given(st.integers(1, 6), st.integers(1, 5), st.integers(0, 2**64), st.floats(0, 0.9))
def test_a_seed_fixes_a_trial_of_any_shape(visits, n, seed, rate):
    trial = fu.Trial(means={1: [0] * visits, 0: [1] * visits}, sd=1, correlation=0.3, n=n, dropout=rate)
    before = np.random.get_state()[1].copy()
    data = fu.simulate(trial, seed=seed)
    pd.testing.assert_frame_equal(data, fu.simulate(trial, seed=seed))
    assert len(data) == 2 * n * visits and not data.duplicated(["subject", "visit"]).any()
    assert (np.random.get_state()[1] == before).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"means": {"a": [0, 1, 2], "b": [0]}}, "differ in length"),
        ({"means": {"a": [0, np.nan, 2]}}, "finite numbers"),
        ({"means": {}}, "finite numbers"),
        ({"covariance": np.ones((3, 3))}, "not positive definite"),
        ({"covariance": np.eye(2)}, "3 x 3"),
        ({"covariance": np.triu(SIGMA)}, "symmetric"),
        ({"sd": 1}, "either covariance"),
        ({"covariance": None, "sd": 1, "correlation": -0.6}, "not positive definite"),
        ({"covariance": None, "sd": 1, "correlation": SIGMA}, "ones on its diagonal"),
        ({"n": 2.5}, "whole number"),
        ({"n": {"placebo": 3}}, "the trial has placebo, active"),
        ({"n": 10**12}, "the limit is"),
        ({"dropout": 20}, "share from 0 to below 1"),
        ({"dropout": [0, 0.3, 0.2]}, "never falls"),
        ({"visits": ["a", "a", "b"]}, "3 different labels"),
        ({"covariates": {"arm": fu.Covariate()}}, "another column named 'arm'"),
        ({"covariates": {"x": fu.Covariate(effect=[1, 2])}}, "effect of x"),
        ({"t_df": 2}, "above 2"),
        ({"site_sd": 1}, "number of sites"),
        ({"droput": 0.1}, "Did you mean 'dropout'"),
        ({"seed": -1}, "seed must"),
    ],
)
def test_impossible_trials_are_refused(change, message):
    with pytest.raises(fu.FollowupError, match=message):
        fu.simulate(**{"means": MEANS, "covariance": SIGMA, "n": 5} | change)


def test_the_shipped_example_is_what_its_script_makes():
    assert (EXAMPLES / "trial.csv").read_text() == runpy.run_path(EXAMPLES / "make_trial.py")["csv_text"]()


def test_the_dropout_rate_holds_over_trials_with_few_sites():
    dropout = fu.Dropout(0.3, previous=1.5)
    trial = fu.Trial(means=[0, 0, 0], sd=1, correlation=0.5, n=60, sites=4, site_sd=1.5, dropout=dropout)
    rng = np.random.default_rng(1)
    rates = [np.isnan(trial.draw(rng)["y"][2::3]).mean() for _ in range(4000)]
    assert abs(np.mean(rates) - 0.3) < 0.005 + 4 * np.std(rates) / np.sqrt(len(rates))
