"""False-discovery rates."""

import numpy as np

from followup.linalg import Array

METHODS = ("bh", "by")


def false_discovery_rates(p_values: Array, method: str, together: bool) -> Array:
    """Adjust each column of p-values (outcomes, rows), or all of them `together`."""
    if together:
        return _step_up(p_values.ravel(), method).reshape(p_values.shape)
    return np.column_stack([_step_up(column, method) for column in p_values.T])


def _step_up(p_values: Array, method: str) -> Array:
    """Benjamini-Hochberg or Benjamini-Yekutieli. As in R's p.adjust, NaN does not count as a test."""
    tests = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values)[:tests]  # NaN sorts last
    ranks = np.arange(1, tests + 1)
    scaled = p_values[order] * tests / ranks * ((1 / ranks).sum() if method == "by" else 1)
    rates = np.full(len(p_values), np.nan)
    rates[order] = np.minimum.accumulate(scaled[::-1])[::-1].clip(max=1)
    return rates
