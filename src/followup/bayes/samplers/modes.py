"""Look for a second mode where the prior on beta conflicts with the data, and start the chains where the mass is.

Either the data are believed, and beta lies far out in its prior; or the prior is, and the residuals or the site
effects grow to cover the distance. No sweep crosses between the two, so chains that start on one side agree with each
other, however little mass it has.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.random import Generator

from followup.bayes.distributions import Gamma, ScalePrior
from followup.bayes.draws import Draws
from followup.bayes.pointwise import log_likelihood_parts
from followup.bayes.samplers.chains import Chains, copy_state
from followup.bayes.samplers.parts import Parts
from followup.bayes.samplers.problem import Problem
from followup.bayes.samplers.starts import move_to
from followup.bayes.samplers.tuning import tune
from followup.errors import ConvergenceError
from followup.linalg import Array, diagonal

PILOT_WARMUP, PILOT_DRAWS = 190, 400
NEGLIGIBLE = 7.0  # in log mass: a mode this far behind holds under a thousandth


@dataclass(frozen=True, eq=False)
class _Mode:
    problem: Problem
    state: Parts
    draws: Draws

    @cached_property
    def distance(self) -> Array:
        """Of each draw of beta from its prior, squared and in sds."""
        prior = self.problem.prior
        return ((self.draws.beta[0] @ prior.root.T - prior.target) ** 2).sum(axis=1)

    @cached_property
    def log_mass(self) -> float:
        return _log_mass(self.problem, self.draws) - float(self.distance.mean()) / 2

    def is_apart_from(self, other: "_Mode") -> bool:
        """Whether the two chains share no distance from the prior, or no size of Sigma."""
        a, b = (np.column_stack([m.distance, diagonal(m.draws.covariance[0]).sum(axis=2)]) for m in (self, other))
        return bool(((a.min(axis=0) > b.max(axis=0)) | (a.max(axis=0) < b.min(axis=0))).any())


def may_have_two_modes(problem: Problem) -> bool:
    """For one mean, that takes a squared distance from the prior of four times the number of subjects."""
    return problem.with_data and not problem.prior.flat and _conflict(problem) > _fewest_units(problem)


def _conflict(problem: Problem) -> float:
    """The squared distance between the prior and least squares, in the sds of their difference."""
    precision = problem.prior_on_gamma[1]
    return float(_prior_mode(problem) ** 2 @ (precision / (1 + precision)))


def _prior_mode(problem: Problem) -> Array:
    _, precision, shift = problem.prior_on_gamma
    return np.divide(shift, precision, out=np.zeros(len(shift)), where=precision > 0)


def _fewest_units(problem: Problem) -> int:
    """The fewest subjects or sites that hold any one variance down."""
    layout = problem.model.design.layout
    at_visit = np.array([layout.observed[layout.group == group].sum(axis=0) for group in range(len(layout.groups))])
    fewest = int(at_visit[at_visit > 0].min())
    return fewest if problem.sites is None else min(fewest, len(problem.sites.labels))


def _level_shift(problem: Problem, size: float) -> Array:
    """The mean of gamma if Sigma is I + size^2 11', so that whole subjects are shifted to meet the prior.

    Where the prior leaves some terms free, a structure can have a mode for each pattern of signs in the residuals.
    """
    (rotation, precision, shift), patterns = problem.prior_on_gamma, problem.model.design.patterns
    X, visits = patterns.Z[..., :-1] @ rotation, patterns.observed.sum(axis=1)[patterns.of_pseudo_subject]
    sums = X.sum(axis=1) / np.sqrt(visits + min(size, 1e5) ** -2)[:, None]
    return np.linalg.solve(np.diag(1 + precision) - sums.T @ sums, shift)


def start_at_modes(chains: Chains, near_data: Callable[[Generator], Chains]) -> bool:
    """Move the chains to where short ones find the mass. True if they must share out two modes that both matter."""
    problem = chains.problem
    size = float(np.hypot(1, np.linalg.norm(_prior_mode(problem)) / np.sqrt(problem.model.design.patterns.n_observed)))
    places = [(_prior_mode(problem), False)]
    if problem.structure is not None and problem.structure.n_visits > 1:
        places.append((_level_shift(problem, size), False))
    if problem.sites is not None:
        places.append((_level_shift(problem, size), True))
    pilots = [near_data(rng) for rng in chains.generators[0].spawn(1 + len(places))]
    for pilot, (gamma, at_sites) in zip(pilots[1:], places, strict=True):
        move_to(problem, pilot.parts[0], gamma, at_sites)
    modes = []
    for pilot in pilots:
        try:
            modes.append(_explore(pilot))
        except ConvergenceError:  # singular to rounding, which matters unless the prior's side is clearly the lighter
            if pilot is pilots[0] or _conflict(problem) / 2 > _fewest_units(problem) * np.log(size):
                raise
    if any(one.is_apart_from(other) for one, other in combinations(modes, 2)):
        modes.sort(key=lambda mode: -mode.log_mass)
        modes = [mode for mode in modes if mode.log_mass > modes[0].log_mass - NEGLIGIBLE]
    chains.parts = [copy_state(modes[chain % len(modes)].state) for chain in range(len(chains.parts))]
    return any(mode.is_apart_from(modes[0]) for mode in modes[1:])


def _explore(pilot: Chains) -> _Mode:
    problem = pilot.problem
    n_draws = PILOT_DRAWS + 4 * (problem.model.design.basis.rank + (len(problem.sites.labels) if problem.sites else 0))
    done = tune(pilot, PILOT_WARMUP, lambda _: None)
    record = pilot.run(PILOT_WARMUP - done + n_draws, n_draws, 1, lambda _: None)
    return _Mode(problem, pilot.parts[0], problem.as_draws(record))


def _log_mass(problem: Problem, draws: Draws) -> float:
    """A mode's mean log density, less beta's prior, plus the entropy of a normal with the covariance of its draws.

    Given the rest, an unstructured Sigma has the same entropy in every mode, relative to Jeffreys' measure.
    """
    prior, basis, structure = problem.prior, problem.model.design.basis, problem.structure
    density = sum(values.sum(axis=0) for _, values in log_likelihood_parts(problem.model, draws))
    free = [np.linalg.solve(basis.to_beta[basis.kept], (draws.beta[0] - basis.offset)[:, basis.kept].T).T]
    Sigma = draws.covariance[0]
    if prior.wishart is not None:
        df, scale = prior.wishart
        density -= (df * np.linalg.slogdet(Sigma)[1] + (np.linalg.inv(Sigma) * scale).sum(axis=(2, 3))).sum(axis=1) / 2
    elif structure is not None:
        theta = np.log(Sigma[..., 0] / basis.scale**2) / 2 if draws.theta is None else draws.theta[0]
        density += np.broadcast_to(structure.log_prior(theta), theta.shape[:2]).sum(axis=1)
        density += _log_density(prior.residual_sd, theta[..., : structure.n_scales], basis.scale).sum(axis=(1, 2))
        free.append(theta.reshape(len(theta), -1))
    if draws.site_sd is not None and draws.site_effects is not None:
        log_sd, standard = np.log(draws.site_sd[0] / basis.scale), draws.site_effects[0] / draws.site_sd[0, :, None]
        density += _log_density(prior.site_sd, log_sd, basis.scale) - (standard**2).sum(axis=1) / 2
        free += [standard, log_sd]
    if isinstance(prior.df, Gamma) and draws.df is not None:
        density += prior.df.shape * np.log(draws.df[0]) - prior.df.rate * draws.df[0]
        free.append(np.log(draws.df[0]))
    stacked = np.column_stack(free)
    spread = np.linalg.svd(stacked - stacked.mean(axis=0), compute_uv=False)
    return float(np.mean(density) + np.log(spread.clip(1e-9)).sum())  # below that, a spread is rounding


def _log_density(prior: ScalePrior | None, log_sd: Array, unit: float) -> Array:
    if prior is None:
        return np.zeros_like(log_sd)
    (a, b, c, d, e), variance = prior.density_of_log_sd(unit), np.exp(2 * log_sd)
    return a * log_sd - b / variance - c * variance - d * np.log1p(e * variance)
