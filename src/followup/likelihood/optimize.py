"""Newton's method with a line search. A point counts as the optimum by its gradient and curvature alone."""

from dataclasses import dataclass, replace

import numpy as np

from followup.errors import ConvergenceError
from followup.likelihood.failure import explain_failure
from followup.likelihood.identification import Identification, identify
from followup.likelihood.objective import Objective, Point, Slope
from followup.likelihood.starting import alternate, has_closed_form_steps, starting_values
from followup.linalg import Array, diagonal, inverse_root, one_blas_thread

MAX_ITERATIONS = 200
DECREMENT = 1e-11  # g' H^-1 g: the estimate is then within a few millionths of a standard error of the optimum
DECREMENT_AT_ROUNDING = 1e-6  # accepted once rounding keeps it from falling further
LEAST_CURVATURE = 1e-7  # as a share of the information expected with known coefficients
SINGULAR = 1e-12  # the share of a visit's variance that the earlier visits leave unexplained
AT_EDGE = 1e-5  # towards an edge of theta's range, the expected information vanishes faster than the observed
SAME_PEAK = 1e-5
STRONG_PULL = 0.05  # the squared distance from least squares, as a share of the residual sum of squares


@dataclass(frozen=True, eq=False)
class Optimum:
    objective: Objective
    identification: Identification
    point: Point
    slope: Slope
    theta_root: Array  # (Q, parameters): theta_root @ theta_root.T is the covariance of theta
    decrement: float
    curvature: float
    at_edge: bool
    deviances: tuple[float, ...]  # at the start and after each step
    peaks: int = 1  # how many local optima were found; this is the highest


def maximize(objective: Objective, start: Array | None = None) -> Optimum:
    """Raises ConvergenceError, with the likely cause, if no start leads to a true optimum."""
    with one_blas_thread(), np.errstate(all="ignore"):
        identification = identify(objective)
        if start is not None and isinstance(found := _search(objective, identification, start), Optimum):
            return found
        peaks: list[Optimum] = []  # the highest first
        failure = None
        for theta in starting_values(objective):
            found = _search(objective, identification, theta, peaks[0] if peaks else None)
            if not isinstance(found, Optimum):
                failure = failure or found
            elif all(abs(found.point.deviance - peak.point.deviance) > SAME_PEAK for peak in peaks):
                peaks = sorted([*peaks, found], key=lambda peak: peak.point.deviance)
            if len(peaks) == 1 and not _may_have_rivals(peaks[0]):
                break
        if not peaks:
            raise ConvergenceError(explain_failure(objective, failure))
        return peaks[0] if len(peaks) == 1 else replace(peaks[0], peaks=len(peaks))


def _may_have_rivals(optimum: Optimum) -> bool:
    """Other peaks arise where the mean misfits, so that Sigma can pull it far from least squares."""
    point = optimum.point
    pull = max(point.gamma @ point.gamma, (np.linalg.solve(point.root, point.gamma) ** 2).sum())
    return bool(pull > STRONG_PULL * optimum.objective.patterns.n_observed)


def _search(
    objective: Objective, identification: Identification, theta: Array, known: Optimum | None = None
) -> Optimum | Point | None:
    """The optimum, or else the point at which the search gave up. It ends early on the slope of a `known` one."""
    point = objective.evaluate(theta)
    if point is None:
        return None
    deviances = [point.deviance]
    if has_closed_form_steps(objective):
        for point in alternate(objective, point):  # noqa: B020
            deviances.append(point.deviance)
    previous = np.inf
    for _ in range(MAX_ITERATIONS):
        if unexplained_share(objective, point).min() < SINGULAR:
            break
        if known is not None and point.deviance >= known.point.deviance:
            apart = (point.theta - known.point.theta).ravel()
            if max(apart @ known.slope.hessian @ apart / 2, point.deviance - known.point.deviance) < 0.5:
                return known
        try:
            slope, free = objective.slope(point), identification.free(point.theta)
            gradient = slope.gradient if free is None else slope.gradient @ free
            root = inverse_root(_within(slope.hessian, free))
            following = None
            if root is not None:
                scaled = gradient @ root
                decrement = float(scaled @ scaled)
                directions = root if free is None else free @ root
                if decrement < DECREMENT or 0.9 * previous < decrement < DECREMENT_AT_ROUNDING:
                    expected = np.linalg.eigvalsh(directions.T @ slope.information @ directions)
                    if not expected[-1] < 1 / LEAST_CURVATURE:
                        break
                    evidence = decrement, 1 / expected[-1], bool(expected[0] < AT_EDGE), tuple(deviances)
                    return Optimum(objective, identification, point, slope, np.sqrt(2) * directions, *evidence)
                previous = decrement
                following = _line_search(objective, point, -directions @ scaled, decrement, tries=3)
            following = following or _cautious_step(objective, point, slope, free)
        except np.linalg.LinAlgError:
            break
        if following is None:
            break
        point = following
        deviances.append(point.deviance)
    return point


def unexplained_share(objective: Objective, point: Point) -> Array:
    """For each pattern and visit, the variance given the earlier visits over the whole variance: (G, K)."""
    precision = np.where(objective.patterns.observed, diagonal(point.white), 1e-100) ** 2
    if point.Sigma is None:
        variance = diagonal(objective.model.pattern_covariances(point.theta))
    else:
        variance = diagonal(point.Sigma)[objective.patterns.group]
    return 1 / (precision * np.maximum(variance, 1e-8))  # a variance that vanishes beside the others counts too


def _within(matrix: Array, free: Array | None) -> Array:
    return matrix if free is None else free.T @ matrix @ free


def _cautious_step(objective: Objective, point: Point, slope: Slope, free: Array | None) -> Point | None:
    """Where Newton's step fails: bound the curvatures below, measured against the expected information."""
    information = _within(slope.information, free)
    root = inverse_root(information + np.diag(1e-12 * information.diagonal() + 1e-300))
    if root is None:
        return None
    root = root if free is None else free @ root
    curvatures, axes = np.linalg.eigh(root.T @ slope.hessian @ root)
    directions = root @ axes
    along = slope.gradient @ directions
    step = along / np.maximum(np.abs(curvatures), 0.25)
    if step @ along < DECREMENT_AT_ROUNDING:
        if curvatures[0] > -1e-4:
            return None  # a flat ridge
        step[0] = np.copysign(1.0, along[0])  # a saddle: leave it downhill
    return _line_search(objective, point, -directions @ step, float(step @ along), tries=25)


def _line_search(objective: Objective, point: Point, step: Array, descent: float, tries: int) -> Point | None:
    step = step.reshape(point.theta.shape)
    # A long step could land where a correlation is saturated and the gradient no longer shows the way back.
    length = min(1.0, 1 / np.max(np.abs(step) / np.maximum(1, np.abs(point.theta))))
    rounding = 1e-7 + 1e-12 * abs(point.deviance) if descent < 1e-4 else 0.0
    for _ in range(tries):
        trial = objective.evaluate(point.theta + length * step)
        if trial is not None and trial.deviance <= point.deviance - 0.1 * length * descent + rounding:
            return trial
        length /= 2
    return None
