"""How well an analysis does over replicates, with the Monte Carlo error of each measure."""

import numpy as np

from followup.linalg import Array


def _known(values: Array) -> Array:
    return values[~np.isnan(values)]


def _mean(values: Array) -> tuple[float, float]:
    if len(values) < 2:
        return (values[0] if len(values) else np.nan), np.nan
    return values.mean(), values.std(ddof=1) / np.sqrt(len(values))


def _share(hits: Array) -> tuple[float, float]:
    if not len(hits):
        return np.nan, np.nan
    share = hits.mean()
    return share, np.sqrt(share * (1 - share) / len(hits))


def _root(square: float, mcse: float) -> tuple[float, float]:
    """The delta method for a square root."""
    return np.sqrt(square), 0.0 if square == 0 else mcse / (2 * np.sqrt(square))


def _spread(estimates: Array) -> tuple[float, float]:
    """The error comes from the squared deviations themselves, so it also holds for heavy tails."""
    if (count := len(estimates)) < 2:
        return np.nan, np.nan
    return _root(*_mean((estimates - estimates.mean()) ** 2 * count / (count - 1)))


def measures(
    truth: float, estimate: Array, std_error: Array, lower: Array, upper: Array, success: Array
) -> dict[str, float]:
    """The arrays hold the replicates that did not fail, with NaN for what the analysis does not give."""
    average, average_mcse = _mean(_known(estimate))
    limited = ~np.isnan(lower) & ~np.isnan(upper) & ~np.isnan(truth)
    pairs = {
        "bias": (average - truth, np.nan if np.isnan(truth) else average_mcse),
        "empirical_se": _spread(_known(estimate)),
        "model_se": _root(*_mean(_known(std_error) ** 2)),
        "coverage": _share(((lower <= truth) & (truth <= upper))[limited]),
        "power": _share(_known(success)),
    }
    row = {"estimate": average}
    for name, (value, mcse) in pairs.items():
        row |= {name: value, f"{name}_mcse": mcse}
    return row
