"""Where chains start: spread around an estimate, or at a draw from the prior."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.random import Generator

from followup.bayes.resolution import residual_sd
from followup.bayes.samplers.chains import Chains, singular_error
from followup.bayes.samplers.parts import Parts, pack
from followup.bayes.samplers.problem import Problem
from followup.errors import ConvergenceError
from followup.likelihood.fitting import fit_model
from followup.likelihood.objective import Objective
from followup.likelihood.starting import starting_values
from followup.linalg import Array, whitener

MANY = 100  # subjects a group
SPREAD = 3.0  # in standard errors
LOG_SD_SPREAD = 0.5
THETA_REACH = 1.0
PRIOR_SWEEPS = 50
FARTHEST = 100.0  # a start from a vague prior is drawn in to this many residual sds, lest it cost all digits


def estimates(problem: Problem) -> tuple[Array, Array]:
    """An estimate of theta, and one without correlations: (groups, size) each.

    Moments of the residuals serve, unless slices would have to find their way along the narrow ridges that many
    subjects make. With few, the maximum can lie at the edge of what is allowed, which is a poor place to start.
    """
    candidates = list(islice(starting_values(Objective(problem.model, reml=False)), 2))
    if problem.structure is problem.model.structure and problem.data.count.sum() >= MANY * problem.model.n_groups:
        with suppress(ConvergenceError):
            candidates.insert(0, fit_model(problem.model).theta)
    for theta in candidates:
        if _is_valid(problem, theta):
            return theta, candidates[-1]
    raise singular_error(problem)


def _is_valid(problem: Problem, theta: Array) -> bool:
    """Whether Sigma is safely positive definite."""
    model = problem.model
    Sigma = model.pattern_covariances(theta) if model.design.layout.own_times else model.structure.matrix(theta)
    observed = model.design.patterns.observed if model.design.layout.own_times else np.ones(Sigma.shape[:2], dtype=bool)
    try:
        whitener(Sigma * (1 - 1e-10 * np.eye(Sigma.shape[-1])), observed)
    except np.linalg.LinAlgError:
        return False
    return bool(np.isfinite(Sigma).all())


def _nearest_valid(problem: Problem, theta: Array, safe: Array) -> Array:
    moved = (safe + share * (theta - safe) for share in (1, 0.5, 0.25, 0.1))
    return next((candidate for candidate in moved if _is_valid(problem, candidate)), safe)


def _whitener_of(Sigma: Array, order: Array) -> Array:
    return pack(np.linalg.inv(np.linalg.cholesky(Sigma[:, order][:, :, order])))


def disperse(
    problem: Problem, parts: Parts, rng: Generator, estimate: Array, uncorrelated: Array, axes: Array | None
) -> None:
    """Start further from the estimate than the posterior reaches, so that R-hat can see a chain that lags."""
    core = parts.core
    core.v[:-1] = SPREAD * rng.standard_normal(len(core.v) - 1)
    log_size = LOG_SD_SPREAD * rng.standard_normal()
    if parts.slices is None or axes is None:
        Sigma = problem.model.structure.matrix(estimate + 0.5 * rng.random() * (uncorrelated - estimate))
        core.whitener[:] = _whitener_of(Sigma, core.order) * np.exp(-log_size)
    else:
        theta = estimate + SPREAD * (axes @ rng.standard_normal((*estimate.shape, 1)))[..., 0]
        parts.slices.theta[:] = _nearest_valid(problem, theta, estimate)
        parts.slices.theta[:, : parts.slices.n_scales] += log_size
    if parts.sites is not None:
        parts.sites.log_sd[0] = np.log(residual_sd(problem.model.design) / problem.scale) + rng.standard_normal() - 1
    if parts.tails is not None and parts.tails.estimated:
        parts.tails.df[0] = np.exp(rng.uniform(np.log(3), np.log(30)))


def move_to(problem: Problem, parts: Parts, gamma: Array, at_sites: bool) -> None:
    """Put a chain at far-off coefficients, with site effects or else a Sigma that fit the residuals there."""
    core = parts.core
    core.v[:-1] = -gamma
    if at_sites and parts.sites is not None and parts.rows is not None:
        sites, residual = parts.sites, core.v @ parts.rows.Z
        cross, own = (np.bincount(sites.of_row, (sites.column * side).sum(axis=0)) for side in (residual, sites.column))
        sites.effect[:] = cross / own
        sites.log_sd[0] = np.log(np.mean(sites.effect**2)) / 2
        return
    objective = Objective(problem.model, reml=False)
    Z = objective.patterns.Z.copy()
    Z[..., -1] -= Z[..., :-1] @ (problem.prior_on_gamma[0] @ gamma)
    objective.patterns = replace(objective.patterns, Z=Z)
    theta = _nearest_valid(problem, *islice(starting_values(objective), 2))
    if parts.slices is not None:
        parts.slices.theta[:] = theta
    else:
        core.whitener[:] = _whitener_of(problem.model.structure.matrix(theta), core.order)


def start_from_prior(chains: Chains, estimate: Array) -> None:
    """Run each chain without data, and go on from where it ends."""
    problem, design = chains.problem, chains.problem.model.design
    ahead = Chains(replace(problem, with_data=False), chains.generators, chains.pool)
    for parts in ahead.parts:
        if parts.slices is not None:
            parts.slices.theta[:] = estimate
    ahead.run(PRIOR_SWEEPS, 0, 1, lambda _: None)
    # A structured Sigma that has grown around far-off means is nearly singular, and holds them there.
    farthest = (FARTHEST if problem.structure is None else 1.0) * np.sqrt(design.patterns.n_observed)
    reach = np.log(FARTHEST)
    for drawn, parts in zip(ahead.parts, chains.parts, strict=True):
        core, order = parts.core, parts.core.order
        core.v[:-1] = drawn.core.v[:-1] * min(1.0, farthest / np.linalg.norm(drawn.core.v[:-1]))
        if parts.slices is not None and drawn.slices is not None:
            theta = drawn.slices.theta.clip(estimate - THETA_REACH, estimate + THETA_REACH)
            parts.slices.theta[:] = _nearest_valid(problem, theta, estimate)
        else:
            M = np.zeros((len(core.whitener), len(order), len(order)))
            M[:, np.tri(len(order), dtype=bool)] = drawn.core.whitener
            _, singular, right = np.linalg.svd(M)
            Sigma = right.mT / singular.clip(1 / FARTHEST, FARTHEST)[:, None] ** 2 @ right
            core.whitener[:] = _whitener_of(Sigma, order)
        if parts.sites is not None and drawn.sites is not None:
            parts.sites.log_sd[:] = drawn.sites.log_sd.clip(-reach, reach)
        if parts.tails is not None and drawn.tails is not None:
            parts.tails.df[:] = drawn.tails.df
