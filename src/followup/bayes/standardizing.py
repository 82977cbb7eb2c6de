"""The standard deviation of the outcome by which a standardized contrast is divided."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from followup.bayes.draws import Draws
from followup.design import Design, Estimands
from followup.design.factors import Factor, as_factor, spelling
from followup.errors import OptionError, listing
from followup.likelihood.model import Model
from followup.linalg import Array, diagonal

Stated = Mapping[str, Sequence[Sequence[Any]]]  # for each variable, its values in each row, or once for all rows


@dataclass(frozen=True, eq=False)
class OutcomeSd:
    """The spread among subjects with the same covariates. A row that averages over visits has their mean variance."""

    variance: Array  # (chain, draw, visit)
    chosen: Array  # (row, visit) bool

    def __getitem__(self, rows: slice) -> Array:
        """(row, chain, draw)"""
        chosen = self.chosen[rows]
        return np.sqrt(np.moveaxis(self.variance @ chosen.T / chosen.sum(axis=1), 2, 0))


def outcome_sd(model: Model, draws: Draws, contrasts: Estimands, at: Mapping[str, Any] | None) -> OutcomeSd:
    design, layout, term = model.design, model.design.layout, model.design.formula.covariance
    stated = {name: [_as_list(values)] for name, values in (at or {}).items()}
    stated |= {name: [[value] for value in values] for name, values in contrasts.labels[1:]}
    variance = diagonal(draws.covariance)
    if np.allclose(variance, variance[..., :1], rtol=1e-12, atol=0):
        chosen = np.ones((1, variance.shape[-1]), dtype=bool)
    elif model.structure.continuous and draws.theta is not None and term is not None and term.visit in stated:
        wanted = np.array(stated[term.visit], dtype=float)
        times = np.unique(wanted)
        each = [model.structure.at(time[None]).matrix(draws.theta)[..., 0, 0] for time in times]
        variance, chosen = design.basis.scale**2 * np.stack(each, axis=-1), (wanted[..., None] == times).any(axis=1)
    elif layout.own_times and term is not None:
        raise OptionError(
            f"The sd changes with {term.visit}, so standardizing needs a time: put {term.visit} in the mean, and "
            f"choose its values with at={{{term.visit!r}: [...]}}."
        )
    else:
        chosen = _visits_of_rows(design, stated)
    variance = (np.bincount(layout.group) / len(layout.group)) @ variance  # pooled over the covariance groups
    if draws.df is not None:
        if (draws.df <= 2).all():
            raise OptionError("t errors with 2 or fewer degrees of freedom have no sd to standardize by.")
        # Where df is 2 or less the variance is infinite, which makes that draw's effect all but zero.
        variance = variance * (draws.df / np.maximum(draws.df - 2, 1e-30))[..., None]
    if draws.site_sd is not None:
        variance = variance + draws.site_sd[..., None] ** 2
    return OutcomeSd(variance, np.broadcast_to(chosen, (len(contrasts.L), chosen.shape[1])))


def _as_list(values: Any) -> list[Any]:
    return [values] if isinstance(values, str) or not hasattr(values, "__iter__") else list(values)


def _visits_of_rows(design: Design, stated: Stated) -> Array:
    """Which visits agree with each row's values of the variables that follow from the visit."""
    chosen = np.ones((1, len(design.layout.visits)), dtype=bool)
    for name, wanted in stated.items():
        if (by_visit := _value_at_each_visit(design, name)) is not None:
            numeric = not isinstance(design.columns[name], Factor)
            keys = [{spelling(float(value) if numeric else value) for value in row} for row in wanted]
            if unseen := set().union(*keys) - set(by_visit):
                raise OptionError(
                    f"There is no visit at {name} {listing(sorted(unseen))}, so no standard deviation to standardize "
                    f"by. Choose from: {listing(dict.fromkeys(by_visit), most=20)}."
                )
            chosen = chosen & np.array([[value in row for value in by_visit] for row in keys])
    if not chosen.any(axis=1).all():
        raise OptionError("Some of these contrasts belong to no visit, so they have no standard deviation.")
    return chosen


def _value_at_each_visit(design: Design, name: str) -> list[str] | None:
    """The column's value at each visit, or None if it does not follow from the visit."""
    column, K = as_factor(design.columns[name]), len(design.layout.visits)
    visit = design.layout.cells % K
    codes = np.empty(K, dtype=np.intp)
    codes[visit] = column.codes
    if (codes[visit] != column.codes).any() or (codes == codes[0]).all():
        return None
    return [spelling(column.levels[code]) for code in codes.tolist()]
