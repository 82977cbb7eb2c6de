"""Where the search starts."""

from collections.abc import Iterator

import numpy as np

from followup.likelihood.objective import Objective, Point
from followup.linalg import Array

MAX_ALTERNATIONS = 50
SMALLEST_VARIANCE = 1e-12
SMALLEST_EIGENVALUE = 1e-5


def starting_values(objective: Objective) -> Iterator[Array]:
    """The moments of the least-squares residuals, and then starts unlike them: no correlation, a strong one that
    fades, and variances that dip at one visit or another, where a misfitting mean may pass close to the data."""
    moments = [_moments(objective, index) for index in range(len(objective.groups))]

    def theta(correlation: Array | None = None, tilt: Array | float = 1.0) -> Array:
        matrices = [(R if correlation is None else correlation) * np.outer(sd * tilt, sd * tilt) for sd, R in moments]
        return np.array([group.structure.start(S) for group, S in zip(objective.groups, matrices, strict=True)])

    yield theta()
    steps = np.arange(objective.patterns.Z.shape[1])
    yield theta(np.eye(len(steps)))
    yield theta(fading := 0.9 ** np.abs(steps[:, None] - steps))
    if objective.model.structure.n_scales > 1:
        place = np.linspace(0, 1, len(steps))
        for distance in [*(np.abs(place - dip) for dip in np.linspace(0, 1, 5)), np.minimum(place, 1 - place)]:
            yield theta(0.9 + 0.1 * fading, 0.1 + 4 * distance)


def _moments(objective: Objective, index: int) -> tuple[Array, Array]:
    """Standard deviations, and correlations from each pair's own subjects, made positive definite."""
    patterns, group = objective.patterns, objective.groups[index]
    residuals = patterns.Z[group.subjects, :, -1]
    observed = patterns.observed[group.patterns]
    squares = (residuals**2).T @ observed[group.pattern]
    subjects = patterns.count[group.patterns] @ observed
    # With REML's divisor this is already the optimum of a regression, and of complete data with a mean a visit.
    divisor = np.maximum(subjects, 1) * (1 - objective.reml * patterns.basis.rank / patterns.n_observed)
    variance = np.where(subjects > 2, squares.diagonal() / divisor, 1.0)
    correlation = residuals.T @ residuals / np.sqrt(squares * squares.T + 1e-300)
    np.fill_diagonal(correlation, 1)
    if not (shared := observed.T @ observed).all():  # positive, so that ar1 seen only at even lags takes that root
        correlation[~shared] = np.abs(correlation[shared]).mean()
        np.fill_diagonal(correlation, 1)
    values, vectors = np.linalg.eigh(correlation)
    if values[0] < SMALLEST_EIGENVALUE:
        correlation = (vectors * np.maximum(values, max(-values[0], SMALLEST_EIGENVALUE))) @ vectors.T
    return np.sqrt(np.maximum(variance, SMALLEST_VARIANCE)), correlation


def has_closed_form_steps(objective: Objective) -> bool:
    return not objective.reml and objective.model.structure.name == "us" and bool(objective.patterns.observed.all())


def alternate(objective: Objective, point: Point) -> Iterator[Point]:
    """Complete data under ML: GLS for the coefficients, then the mean outer product of the residuals for Sigma."""
    for _ in range(MAX_ALTERNATIONS):
        residuals = objective.patterns.Z @ point.T[:, -1]
        products = [residuals[g.subjects].T @ residuals[g.subjects] / g.count.sum() for g in objective.groups]
        try:
            following = objective.evaluate(np.array([objective.model.structure.start(S) for S in products]))
        except np.linalg.LinAlgError:
            return
        if following is None or following.deviance >= point.deviance - 1e-12:
            return
        yield (point := following)
