"""A prior in gross conflict with the data: the chains must stand where the posterior's mass is, or say so."""

import numpy as np
import pandas as pd
import pytest
from bayes.invented import trial
from scipy.special import logsumexp

import followup as fu
from followup.bayes.resolution import resolve_prior
from followup.bayes.samplers import starts
from followup.bayes.samplers.problem import Problem
from followup.likelihood.model import prepare

N = 100
STANDARD = fu.Normal(0, sd=1)


def one_mean(centre):
    y = np.random.default_rng(0).standard_normal(N)
    return pd.DataFrame({"y": (y - y.mean()) / y.std() + centre})


def exact(centre):
    """The posterior mean under Jeffreys' prior on the variance, and the mass on the prior's side."""
    grid = np.linspace(-8, centre + 5, 100_001)
    density = -(grid**2) / 2 - N / 2 * np.log1p((grid - centre) ** 2)
    weight = np.exp(density - logsumexp(density))
    return weight @ grid, weight[grid < 0.7 * centre].sum()


@pytest.mark.parametrize("centre", [22, 24.4, 25.6, 28])
@pytest.mark.parametrize("init", ["dispersed", "prior"])
def test_the_chains_find_the_heavier_of_two_modes(centre, init):
    prior = fu.Prior(beta=STANDARD, residual=fu.InverseGamma(shape=0.01, rate=0.01))
    post = fu.sample("y ~ 1", one_mean(centre), prior=prior, init=init, seed=1)
    assert post.converged
    assert post["Intercept"].mean() == pytest.approx(exact(centre)[0], abs=0.1)


@pytest.mark.parametrize("chains", [1, 4])
def test_two_modes_that_both_matter_are_never_called_converged(chains):
    assert 0.1 < exact(25)[1] < 0.9
    post = fu.sample("y ~ 1", one_mean(25), prior=fu.Prior(beta=STANDARD), chains=chains, seed=1)
    assert not post.converged
    with pytest.warns(fu.FollowupWarning) as caught:
        post.probability("Intercept > 10")
    assert "two separate modes" in str(caught[0].message)


@pytest.mark.parametrize(
    "options",
    [{}, {"structure": "ar1"}, {"structure": "ar1h"}, {"structure": "toep"}, {"errors": "student-t", "df": 5}],
)
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("sd", "side"), [(18, 0), (40, 1000)])
def test_repeated_measures_follow_the_cheaper_side(options, seed, sd, side):
    """Believing the data costs (1000 / sd)^2 / 2 of log density, 1,540 or 310, and the prior about 100 log 1000."""
    data = trial(n=100)
    prior = fu.Prior(beta={"Intercept": fu.Normal(0, sd=sd)})
    shifted = data.assign(y=data["y"] + 1000)
    post = fu.sample("y ~ week + us(week | subject)", shifted, prior=prior, draws=100, thin=1, seed=seed, **options)
    assert np.abs(post["Intercept"].mean(axis=1) - side).max() < 200


def test_site_effects_can_cover_the_distance():
    """Ten sites cost about 13 log 1000 = 90 of log density, against 310 for believing the data."""
    data = trial(n=100)
    data = data.assign(y=data["y"] + 1000, site=pd.factorize(data["subject"])[0] % 10)
    prior = fu.Prior(beta={"Intercept": fu.Normal(0, sd=40)})
    post = fu.sample("y ~ week + us(week | subject)", data, prior=prior, site="site", draws=200, seed=1)
    assert post["site_sd"].min() > 300


def test_starts_are_spread_towards_no_correlation():
    model = prepare("y ~ week + us(week | subject)", trial(n=100))
    _, uncorrelated = starts.estimates(Problem(model, resolve_prior(None, model, None, False, None), None, True))
    (Sigma,) = model.structure.matrix(uncorrelated)
    np.testing.assert_allclose(Sigma, np.diag(Sigma.diagonal()), atol=1e-12)
