"""Rows to score or predict, and the normal law of each subject's rows in every draw at once.

Arrays here have the draws on their last axis, so each step of a small Cholesky factorization is one long vector
operation, and subjects with the same visits share the factor.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from followup.bayes.draws import Draws
from followup.design.patterns import sort_into_patterns
from followup.likelihood.model import Model
from followup.linalg import Array

BATCH = 1 << 17  # rows x draws handled together, to stay in cache
SMALLEST_PIVOT = 1e-15  # relative to the variance: two times that nearly coincide leave nothing but rounding


@dataclass(frozen=True, eq=False)
class Panel:
    """N rows, in any order."""

    X: Array  # (M, p), which may hold other rows as well
    source: Array  # (N,) rows of X
    y: Array  # (N,) NaN where it is to be drawn
    weight: Array | None  # (N,)
    subject: Array  # (N,)
    place: Array  # (N,) position among the model's visits; the time itself under a continuous structure
    group: Array  # (N,)
    site: Array | None  # (N,) positions among the site effects


def fitted_panel(model: Model, draws: Draws) -> Panel:
    """The rows that the model was fitted to, in the order of the input."""
    design, layout = model.design, model.design.layout
    subject, place = np.divmod(layout.cells, len(layout.visits))
    if model.structure.continuous and layout.times is not None:
        place = layout.times[subject, place] if layout.own_times else layout.times[place]
    values = design.values.reshape(-1, design.values.shape[2])
    weight = None if design.weights is None else design.weights.ravel()[layout.cells]
    site = None if draws.sites is None else draws.sites.of_subject[subject]
    y = values[layout.cells, -1]
    return Panel(values[:, :-1], layout.cells, y, weight, subject, place, layout.group[subject], site)


def patterns_of(panel: Panel) -> Iterator[tuple[Array, int]]:
    """For each set of alike subjects, their rows (subjects, k) and how many lead with a known outcome."""
    if not len(panel.y):
        return
    hidden = np.isnan(panel.y)
    order = np.lexsort((panel.place, hidden, panel.subject))
    first = np.flatnonzero(np.diff(panel.subject[order], prepend=-1))
    size = np.diff(first, append=len(order))
    known = np.add.reduceat(~hidden[order], first, dtype=np.intp)
    for k in np.unique(size).tolist():
        rows, leading = order[first[size == k, None] + np.arange(k)], known[size == k]
        members, bounds = sort_into_patterns(panel.group[rows[:, 0]], leading, panel.place[rows])
        for start, stop in pairwise(bounds.tolist()):
            yield rows[members[start:stop]], int(leading[members[start]])


class Law:
    """The S draws of a model, pooled over chains. `kept` picks draws within each chain."""

    def __init__(self, model: Model, draws: Draws, kept: slice | Array = slice(None)) -> None:
        def draws_last(values: Array) -> Array:
            values = values[:, kept]
            return np.ascontiguousarray(np.moveaxis(values.reshape(-1, *values.shape[2:]), 0, -1))

        self._model = model
        self.beta = draws_last(draws.beta)
        self.size = self.beta.shape[1]
        self.df = None if draws.df is None else draws_last(draws.df)
        self.site_sd = None if draws.site_sd is None else draws_last(draws.site_sd)
        self.site_effects = None if draws.site_effects is None else draws_last(draws.site_effects)
        self._continuous = model.structure.continuous and draws.theta is not None
        self._spread = draws_last(draws.theta if self._continuous and draws.theta is not None else draws.covariance)

    def batches(self, rows: Array) -> Iterator[Array]:
        step = max(1, BATCH // (rows.shape[1] * self.size))
        return (rows[start : start + step] for start in range(0, len(rows), step))

    def mean(self, panel: Panel, rows: Array) -> Array:
        """(subjects, k, S)"""
        mean = (panel.X[panel.source[rows.ravel()]] @ self.beta).reshape(*rows.shape, self.size)
        if panel.site is not None and self.site_effects is not None:
            mean += self.site_effects[panel.site[rows[:, :1]]]
        return mean

    def factor(self, panel: Panel, rows: Array) -> Array:
        """(k, k, S): in its lower triangle, the Cholesky factor of Sigma at one subject's rows."""
        spread, place = self._spread[panel.group[rows[0]]], panel.place[rows]
        if self._continuous:
            Sigma = self._model.structure.at(place).matrix(spread.T)
            factor = np.multiply(np.moveaxis(Sigma, 0, -1), self._model.design.basis.scale**2, order="C")
        else:
            factor = spread[place[:, None], place]
        for j in range(len(rows)):
            column, floor = factor[j:, j], SMALLEST_PIVOT * factor[j, j]
            column -= np.einsum("abs,bs->as", factor[j:, :j], factor[j, :j])
            np.maximum(column[0], floor, out=column[0])
            column /= np.sqrt(column[0])
        return factor


def whiten(panel: Panel, rows: Array, mean: Array, factor: Array) -> Array:
    """(subjects, k, S): the weighted residuals of rows with known outcomes, made independent with variance one."""
    z = panel.y[rows][..., None] - mean
    if panel.weight is not None:
        z *= np.sqrt(panel.weight[rows])[..., None]
    for j in range(rows.shape[1]):
        if j:
            z[:, j] -= np.einsum("mbs,bs->ms", z[:, :j], factor[j, :j])
        z[:, j] /= factor[j, j]
    return z


def squared_length(z: Array) -> Array:
    return np.einsum("mks,mks->ms", z, z)
