"""Convergence diagnostics, to the definitions of the R package posterior, for all parameters at once.

Draws come in as (chain, draw, ...). A parameter whose draws are constant or hold a NaN or an infinity gets NaN, as
do chains of under four draws: test for convergence with `rhat <= limit`, which NaN fails.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from followup.bayes.autocorrelation import autocovariance, effective_size
from followup.errors import DataError, check_count

_BLOCK = 2**16  # draws handled together: enough to spread Python's overhead, few enough to stay in cache


class Diagnostics(NamedTuple):
    """Each a float for draws of shape (chain, draw), else an array of the shape that follows those two axes."""

    rhat: Any
    ess_bulk: Any
    ess_tail: Any
    mcse_mean: Any


def rhat(x: ArrayLike) -> Any:
    """Rank-normalized split R-hat of draws (chain, draw, ...): the larger of that for location and for spread."""
    return _evaluate(x, ["rhat"])[0]


def ess_bulk(x: ArrayLike) -> Any:
    """Effective sample size of the rank-normalized split chains, for draws (chain, draw, ...)."""
    return _evaluate(x, ["ess_bulk"])[0]


def ess_tail(x: ArrayLike) -> Any:
    """The smaller effective sample size of the 5% and 95% quantiles, for draws (chain, draw, ...)."""
    return _evaluate(x, ["ess_tail"])[0]


def mcse_mean(x: ArrayLike) -> Any:
    """Monte Carlo standard error of the mean of draws (chain, draw, ...)."""
    return _evaluate(x, ["mcse_mean"])[0]


def diagnose(x: ArrayLike) -> Diagnostics:
    """R-hat, bulk and tail ESS and the Monte Carlo error of the mean, from one sort of the draws."""
    return Diagnostics(*_evaluate(x, Diagnostics._fields))


def normalized_ranks(x: ArrayLike) -> np.ndarray:
    """Each draw's rank among all chains, scaled into (0, 1), in the shape of `x`. Tied draws share their mean rank."""
    draws, shape = _by_parameter(x)
    pooled = draws.reshape(len(draws), draws.shape[1] * draws.shape[2])
    order, ordered = _sort(pooled)
    size = pooled.shape[1]
    ranks = np.tile(np.arange(1.0, size + 1), len(pooled))
    places, shared = _ties(ordered)
    ranks[places] = shared
    scaled = _unsort((ranks - 0.5) / size, order)
    scaled[np.isnan(pooled)] = np.nan
    return scaled.T.reshape(*draws.shape[1:], *shape)


def autocorrelation(x: ArrayLike, lags: int = 40) -> np.ndarray:
    """Each chain's autocorrelation at lags 0 to `lags` (fewer in a short chain), as (chain, lag, ...)."""
    check_count("lags", lags, least=0)
    draws, shape = _by_parameter(x)
    parameters, chains, n = draws.shape
    series = draws.reshape(parameters * chains, 1, n)
    usable = _varies(series)
    scaled, _ = _standardize(series[usable])
    covariance = autocovariance(scaled - scaled.mean(axis=2, keepdims=True), min(lags + 1, n))
    rho = np.full((len(series), covariance.shape[1]), np.nan)
    rho[usable] = covariance / covariance[:, :1]
    return np.moveaxis(rho.reshape(parameters, chains, rho.shape[1]), 0, -1).reshape(chains, rho.shape[1], *shape)


def _by_parameter(x: ArrayLike) -> tuple[np.ndarray, tuple[int, ...]]:
    """A view (parameter, chain, draw), and the shape that the parameters had. A vector is one chain."""
    try:
        draws = np.asarray(x, dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(f"Draws must be numbers in an array of shape (chain, draw, ...): {error}") from error
    if draws.ndim == 0 or 0 in draws.shape[:2]:
        raise DataError(f"Draws must have the shape (chain, draw, ...) with at least one of each, not {draws.shape}.")
    draws = np.atleast_2d(draws)
    return np.moveaxis(draws.reshape(*draws.shape[:2], -1), 2, 0), draws.shape[2:]


def _varies(draws: np.ndarray) -> np.ndarray:
    low, high = draws.min(axis=(1, 2)), draws.max(axis=(1, 2))
    return np.isfinite(low) & np.isfinite(high) & (low < high)


def _evaluate(x: ArrayLike, names: Sequence[str]) -> list[Any]:
    draws, shape = _by_parameter(x)
    parameters, chains, n = draws.shape
    values = np.full((len(names), parameters), np.nan)
    step = max(1, _BLOCK // (chains * n))
    for start in range(0, parameters if n >= 4 else 0, step):
        part = np.ascontiguousarray(draws[start : start + step])
        usable = _varies(part)
        if usable.any():
            block = _Block(part if usable.all() else part[usable])
            values[:, start + np.flatnonzero(usable)] = [getattr(block, name)() for name in names]
    return [row.reshape(shape) if shape else float(row[0]) for row in values]


class _Block:
    """The finite, varying draws (parameter, chain, draw) of some parameters, and what their diagnostics share."""

    def __init__(self, draws: np.ndarray) -> None:
        parameters, chains, n = draws.shape
        self.pooled = draws.reshape(parameters, -1)
        # Splitting each chain in two, without an odd middle draw, makes a trend show as disagreement.
        self.halves = (np.delete(draws, n // 2, axis=2) if n % 2 else draws).reshape(parameters, 2 * chains, n // 2)

    @cached_property
    def sorted_halves(self) -> tuple[np.ndarray, np.ndarray]:
        return _sort(self.halves.reshape(len(self.halves), -1))

    @cached_property
    def ordered(self) -> np.ndarray:
        return self.sorted_halves[1] if self.halves.size == self.pooled.size else np.sort(self.pooled, axis=1)

    @cached_property
    def scores(self) -> np.ndarray:
        return _normal_scores(*self.sorted_halves).reshape(self.halves.shape)

    def quantile(self, probability: float) -> np.ndarray:
        """R's type 7 in R's order of operations, because rounding decides which draws tie with it."""
        below, weight = divmod(1 + (self.ordered.shape[1] - 1) * probability, 1)
        low, high = self.ordered[:, int(below) - 1], self.ordered[:, int(below)]
        return np.where(low == high, low, (1 - weight) * low + weight * high)

    def rhat(self) -> np.ndarray:
        order, ordered = self.sorted_halves
        distances = np.abs(ordered - self.quantile(0.5)[:, None])  # these fall, and then rise
        folded = _normal_scores(*_merge(order, distances)).reshape(self.halves.shape)
        return np.maximum(_scale_reduction(self.scores), _scale_reduction(folded))

    def ess_bulk(self) -> np.ndarray:
        return effective_size(self.scores)

    def ess_tail(self) -> np.ndarray:
        low, high = (effective_size(self.halves <= self.quantile(p)[:, None, None]) for p in (0.05, 0.95))
        return np.minimum(low, high)

    def mcse_mean(self) -> np.ndarray:
        scaled, scale = _standardize(self.pooled[:, None])
        halves = scaled.reshape(self.halves.shape) if scaled.size == self.halves.size else _standardize(self.halves)[0]
        return scale * np.sqrt(scaled.var(axis=(1, 2), ddof=1) / effective_size(halves))


def _standardize(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draws moved into [0, 1], so that no unit makes their squares overflow or vanish, and the range of each."""
    scaled = draws - draws.min(axis=(1, 2), keepdims=True)
    scale = scaled.max(axis=(1, 2))
    scaled /= np.where(scale > 0, scale, 1)[:, None, None]
    return scaled, scale


def _scale_reduction(halves: np.ndarray) -> np.ndarray:
    n = halves.shape[2]
    means = halves.mean(axis=2)
    within = autocovariance(halves - means[..., None], 1)[:, 0] * n / (n - 1)
    with np.errstate(divide="ignore", invalid="ignore"):  # chains that never move give inf, or NaN if they agree
        return np.sqrt(means.var(axis=1, ddof=1) / within + (n - 1) / n)


def _sort(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order of each row, as places in the flattened array, and the rows in that order.

    NumPy sorts values several times as fast as it finds their order, so each draw carries its place in its last
    bits. Draws that differ only in those bits are put right afterwards.
    """
    place_bits = (1 << (rows.size - 1).bit_length()) - 1
    bits = rows.view(np.int64)
    keys = bits ^ ((bits >> 63) & (2**63 - 1))  # integers in the order of the floats
    keys &= ~place_bits
    keys |= np.arange(rows.size).reshape(rows.shape)
    keys.sort(axis=1)
    order = keys & place_bits
    ordered = rows.take(order)
    return (order, ordered) if (ordered[:, :-1] <= ordered[:, 1:]).all() else _merge(order, ordered)


def _merge(order: np.ndarray, runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort rows that consist of long monotone runs, and `order` with them: a stable sort does so in linear time."""
    places = np.argsort(runs, axis=1, stable=True)
    places += runs.shape[1] * np.arange(len(runs))[:, None]
    return order.take(places), runs.take(places)


def _unsort(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    restored = np.empty(order.size)
    restored[order.ravel()] = values
    return restored.reshape(order.shape)


def _ties(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat places of the tied values in sorted rows, and the mean rank of the run to which each belongs."""
    repeats = np.zeros(ordered.shape, dtype=bool)
    np.equal(ordered[:, 1:], ordered[:, :-1], out=repeats[:, 1:])
    flat = repeats.ravel()
    places = np.flatnonzero(flat | np.roll(flat, -1))
    starts = np.flatnonzero(~flat[places])
    lengths = np.diff(starts, append=len(places))
    return places, np.repeat(places[starts] % ordered.shape[1] + (lengths + 1) / 2, lengths)


def _normal_scores(order: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Each draw replaced by the Normal quantile of its rank."""
    rows, size = ordered.shape
    scores = np.tile(_untied_scores(size), rows)
    places, ranks = _ties(ordered)
    scores[places] = _blom(ranks, size)
    return _unsort(scores, order)


@lru_cache(maxsize=1)
def _untied_scores(size: int) -> np.ndarray:
    return _blom(np.arange(1.0, size + 1), size)


def _blom(ranks: np.ndarray, size: int) -> np.ndarray:
    from scipy.special import ndtri

    return ndtri((ranks - 3 / 8) / (size + 1 / 4))
