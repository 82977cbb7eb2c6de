import numpy as np
import pytest
from likelihood import dense
from trials import assert_same, trial

import followup as fu
from followup.covariance import STRUCTURES
from followup.likelihood import objective as objective_module
from followup.likelihood.objective import Objective

DATA = trial(n=35, visits=5)
RNG = np.random.default_rng(0)
DATA = DATA.assign(day=7 * DATA["week"] + RNG.uniform(-3, 3, len(DATA)), w=RNG.uniform(0.5, 2, len(DATA)))
TERMS = [f"{name}(week | {{}}id)" for name in STRUCTURES]
TERMS += [f"{name}(day | {{}}id)" for name, kind in STRUCTURES.items() if kind.continuous]


def differences(function, theta, step=1e-5):
    moves = step * np.eye(theta.size).reshape(-1, *theta.shape)
    return np.array([(function(theta + move) - function(theta - move)) / (2 * step) for move in moves])


@pytest.mark.parametrize("name", STRUCTURES)
def test_jacobian_and_curvature_match_differences(name):
    rng = np.random.default_rng(1)
    structure = STRUCTURES[name](np.array([0, 1, 3, 4, 6]))
    theta, gradient = rng.normal(0, 0.5, structure.size), np.cov(rng.normal(size=(5, 9)))
    np.testing.assert_allclose(structure.jacobian(theta), differences(structure.matrix, theta), atol=1e-6)
    second = differences(lambda at: (structure.jacobian(at) * gradient).sum(axis=(1, 2)), theta)
    np.testing.assert_allclose(structure.curvature(theta, gradient), second, atol=1e-5)
    batch = np.stack([theta, -theta])
    np.testing.assert_allclose(structure.matrix(batch)[1], structure.matrix(-theta))


@pytest.mark.parametrize("method", ["reml", "ml"])
@pytest.mark.parametrize("group", ["", "arm / "])
@pytest.mark.parametrize("term", TERMS)
def test_likelihood_matches_the_dense_formula_and_its_derivatives_match_differences(term, group, method):
    fit = fu.fit(f"y ~ base + arm * week + {term.format(group)}", DATA, method=method, weights="w")
    objective = Objective(fit.model, method == "reml")
    theta = fit.theta.clip(-2, 2) + np.random.default_rng(2).normal(0, 0.03, fit.theta.shape)
    point = objective.evaluate(theta)
    assert objective.loglik(point.deviance) == pytest.approx(dense.loglik(fit, theta), abs=1e-7)
    assert dense.loglik(fit, theta) < fit.loglik
    slope = objective.slope(point)
    np.testing.assert_allclose(
        slope.gradient, differences(lambda at: objective.evaluate(at).deviance, theta), atol=1e-5
    )
    hessian = differences(lambda at: objective.slope(objective.evaluate(at)).gradient, theta)
    np.testing.assert_allclose(slope.hessian, hessian, atol=1e-4)


@pytest.mark.parametrize("name", ["us", "ar1h"])
def test_both_ways_of_chaining_give_the_same_inference(name, monkeypatch):
    tables = []
    for by_entry in (True, False):
        monkeypatch.setattr(objective_module, "by_entry_is_cheaper", lambda *sizes, choice=by_entry: choice)
        tables.append(fu.fit(f"y ~ arm * visit + {name}(visit | sex / id)", DATA, df="kenward-roger").coefficients())
    assert_same(*tables)
