"""Posterior means and contrasts: the draws of L @ beta, in the outcome's units or in standard deviations."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from followup.bayes.summaries import Columns, convergence_notes, in_blocks, judge, locate, with_notes
from followup.design import Design, Estimands
from followup.design.factors import Factor, as_factor, spelling
from followup.errors import OptionError, check_level, listing
from followup.linalg import Array, diagonal

if TYPE_CHECKING:
    from followup.bayes.posterior import Posterior


def effect_draws(post: "Posterior", estimands: Estimands, visits: Array | None, part: slice = slice(None)) -> Array:
    """(row, chain, draw), NaN where not estimable. With `visits` (row, K), in standard deviations at those visits."""
    beta = post.draws.beta
    draws = estimands.L[part] @ beta.reshape(-1, beta.shape[2]).T
    draws[~estimands.estimable[part]] = np.nan
    draws = draws.reshape(-1, *beta.shape[:2])
    return draws if visits is None else draws / _outcome_sd(post, visits[part])


def effect_table(
    post: "Posterior", estimands: Estimands, *, level: float, threshold: float | None, visits: Array | None = None
) -> pd.DataFrame:
    check_level(level)
    if threshold is not None and (not isinstance(threshold, Real) or not np.isfinite(float(threshold))):
        raise OptionError(f"threshold must be a finite number, not {threshold!r}.")

    def work(part: slice) -> Columns:
        draws = effect_draws(post, estimands, visits, part)
        columns = locate(draws, level) | judge(draws)
        if threshold is not None:
            for name, passed in (("prob_below", draws < threshold), ("prob_above", draws > threshold)):
                columns[name] = np.where(estimands.estimable[part], passed.mean(axis=(1, 2)), np.nan)
        return columns

    columns = in_blocks(len(estimands.L), post.n_draws, work)
    names = row_names(estimands)
    # A row that is zero by construction, such as a contrast at time zero, has nothing to converge.
    judged = estimands.estimable & (columns["sd"] != 0)
    notes = [*(post.convergence_notes or convergence_notes(names, columns, judged))]
    notes += post.checks.shifts(names, estimands.L, judged)
    if not estimands.estimable.all():
        lost = listing(names[row] for row in np.flatnonzero(~estimands.estimable))
        notes.append(f"The data do not determine {lost}: not estimable, as when a cell is empty.")
    return with_notes(estimands.table(columns), notes)


def row_names(estimands: Estimands) -> list[str]:
    parts = [
        [str(value) if (index, name) == (0, "contrast") else f"{name}={value}" for value in values]
        for index, (name, values) in enumerate(estimands.labels)
    ]
    return [f"[{', '.join(row)}]" for row in zip(*parts, strict=True)] or ["the mean"]


def visit_shares(post: "Posterior", estimands: Estimands, at: Mapping[str, Any] | None) -> Array:
    """(row, K): the share of each visit's variance in the standard deviation that divides each contrast.

    A row at one visit takes that visit's; a row that averages over visits takes their mean variance.
    """
    design, variances = post.model.design, diagonal(post.draws.covariance)
    chosen = np.ones((len(estimands.L), variances.shape[-1]), dtype=bool)
    if np.allclose(variances, variances[..., :1], rtol=1e-12, atol=0):
        return chosen / chosen.shape[1]
    stated: dict[str, Sequence[Any]] = {name: [np.ravel(np.array(v, dtype=object))] for name, v in (at or {}).items()}
    stated |= {name: [[value] for value in values] for name, values in estimands.labels[1:]}
    for name, wanted in stated.items():
        if (by_visit := _value_at_each_visit(design, name)) is not None:
            numeric = not isinstance(design.columns[name], Factor)
            keys = [{spelling(float(value) if numeric else value) for value in row} for row in wanted]
            if unseen := set().union(*keys) - set(by_visit):
                raise OptionError(
                    f"There is no visit at {name} {listing(sorted(unseen))}, so no standard deviation to standardize "
                    f"by. Choose from: {listing(dict.fromkeys(by_visit), most=20)}."
                )
            chosen &= np.array([[value in row for value in by_visit] for row in keys])
    if not chosen.any(axis=1).all():
        raise OptionError("Some of these contrasts belong to no visit, so they have no standard deviation.")
    return chosen / chosen.sum(axis=1, keepdims=True)


def _value_at_each_visit(design: Design, name: str) -> list[str] | None:
    """The column's value at each visit, or None if it does not follow from the visit."""
    column, K = as_factor(design.columns[name]), len(design.layout.visits)
    visit = design.layout.cells % K
    codes = np.empty(K, dtype=np.intp)
    codes[visit] = column.codes
    if (codes[visit] != column.codes).any() or (codes == codes[0]).all():
        return None
    return [spelling(column.levels[code]) for code in codes.tolist()]


def _outcome_sd(post: "Posterior", visits: Array) -> Array:
    """(row, chain, draw): the spread among subjects with the same covariates, pooled over the covariance groups."""
    draws, layout = post.draws, post.model.design.layout
    share = np.bincount(layout.group, minlength=len(layout.groups)) / len(layout.group)
    variance = np.moveaxis((share @ diagonal(draws.covariance)) @ visits.T, 2, 0)
    if draws.df is not None:
        if (draws.df <= 2).all():
            raise OptionError("t errors with 2 or fewer degrees of freedom have no sd to standardize by.")
        variance = variance * np.divide(draws.df, draws.df - 2, out=np.full(draws.df.shape, np.inf), where=draws.df > 2)
    return np.sqrt(variance if draws.site_sd is None else variance + draws.site_sd**2)


def refuse_test_options(alternative: str, adjust: str | None, family: str) -> None:
    """The options of a fit's tests that have no meaning for a posterior."""
    if adjust is not None or family != "by":
        raise OptionError(
            "adjust and family correct p-values, and a posterior has none. For the probability that several effects "
            "hold at once, use contrast_draws."
        )
    if alternative != "two-sided":
        raise OptionError("alternative sets the side of a test. For a one-sided probability, give threshold=0.")
