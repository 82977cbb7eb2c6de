"""P-values and critical values that allow for several comparisons at once."""

from collections.abc import Callable

import numpy as np
from scipy.special import fdtrc, ndtri, stdtr, stdtrit

from followup.errors import LimitError
from followup.linalg import Array

DIRECTIONS = 1 << 16
BINS = 2048
MAX_DUNNETT_FAMILY = 500


def holm(p_values: Array) -> Array:
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return np.minimum(adjusted, 1)


def dunnett(statistics: Array, df: Array, correlation: Array, sides: int, level: float) -> tuple[Array, Array]:
    """Single-step p-values and critical values from the largest of correlated t statistics.

    `statistics` are signed so that large is evidence. Each comparison is judged on its own df.
    """
    from scipy.optimize import brentq

    m = len(statistics)
    if m > MAX_DUNNETT_FAMILY:
        raise LimitError(f'Dunnett takes at most {MAX_DUNNETT_FAMILY} comparisons a family, not {m}. Use "holm".')
    integral = _tail_of_largest(correlation, sides)

    def tail(t: float, nu: float) -> float:
        """Integration error must not take it below the unadjusted p-value or above Bonferroni's."""
        alone = sides * float(stdtr(nu, -t))
        return min(max(integral(t, nu), alone), m * alone, 1.0)

    def critical(nu: float) -> float:
        low, high = -stdtrit(nu, (1 - level) / sides), -stdtrit(nu, (1 - level) / (sides * m))
        return float(brentq(lambda t: tail(t, nu) - (1 - level), low - 1e-6, high + 1e-6))

    return np.array([tail(t, nu) for t, nu in zip(statistics, df, strict=True)]), np.array([critical(nu) for nu in df])


def _tail_of_largest(correlation: Array, sides: int) -> Callable[[float, float], float]:
    """P(max T > t) as a function of t and df.

    T is a radius times a uniform direction. Given the direction the probability is an F tail, so only directions
    are integrated, on a fixed Sobol set: the result is smooth and repeatable, and stays accurate for small p.
    """
    from scipy.stats.qmc import Sobol

    values, vectors = np.linalg.eigh(correlation)
    root = (vectors * np.sqrt(np.maximum(values, 0)))[:, values > 1e-10]
    rank = root.shape[1]
    points = ndtri(Sobol(rank, seed=0).random(DIRECTIONS).clip(1e-12, 1 - 1e-12))
    projected = points / np.linalg.norm(points, axis=1, keepdims=True) @ root.T
    reach = np.concatenate([projected.max(axis=1), -projected.min(axis=1)])
    if sides == 2:
        reach = reach.reshape(2, -1).max(axis=0)
    reach = np.sort(reach).reshape(BINS, -1).mean(axis=1)

    def tail(t: float, df: float) -> float:
        same_side = reach[reach * np.copysign(1, t) > 0]
        beyond = float(fdtrc(rank, min(df, 1e9), (t / same_side) ** 2 / rank).sum()) / BINS
        return 1 - beyond if np.signbit(t) else beyond

    return tail
