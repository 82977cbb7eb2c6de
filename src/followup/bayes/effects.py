"""Posterior means and contrasts: the draws of L @ beta, in the outcome's units or in standard deviations."""

from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from followup.bayes.standardizing import OutcomeSd
from followup.bayes.summaries import Columns, convergence_notes, in_blocks, judge, locate, with_notes
from followup.design import Estimands
from followup.errors import OptionError, check_level, listing
from followup.linalg import Array

if TYPE_CHECKING:
    from followup.bayes.posterior import Posterior


def effect_draws(post: "Posterior", estimands: Estimands, sd: OutcomeSd | None, part: slice = slice(None)) -> Array:
    """(row, chain, draw), NaN where not estimable. With `sd`, in standard deviations."""
    beta = post.draws.beta
    draws = estimands.L[part] @ beta.reshape(-1, beta.shape[2]).T
    draws[~estimands.estimable[part]] = np.nan
    draws = draws.reshape(-1, *beta.shape[:2])
    return draws if sd is None else draws / sd[part]


def effect_table(
    post: "Posterior",
    estimands: Estimands,
    *,
    level: float,
    threshold: float | None,
    sd: OutcomeSd | None = None,
    names: Sequence[str] = (),
) -> pd.DataFrame:
    """`names` are what the notes call the rows."""
    check_level(level)
    if threshold is not None and (not isinstance(threshold, Real) or not np.isfinite(float(threshold))):
        raise OptionError(f"threshold must be a finite number, not {threshold!r}.")

    def work(part: slice) -> Columns:
        draws = effect_draws(post, estimands, sd, part)
        columns = locate(draws, level) | judge(draws)
        if threshold is not None:
            for name, passed in (("prob_below", draws < threshold), ("prob_above", draws > threshold)):
                columns[name] = np.where(estimands.estimable[part], passed.mean(axis=(1, 2)), np.nan)
        return columns

    columns = in_blocks(len(estimands.L), post.n_draws, work)
    names = names or row_names(estimands)
    # A row that is zero by construction, such as a contrast at time zero, has nothing to converge.
    judged = estimands.estimable & (columns["sd"] != 0)
    notes = [*(post.convergence_notes or convergence_notes(names, columns, judged))]
    notes += [*post.checks.shifts(names, estimands.L, judged), *post.checks.sites_in_terms]
    if not estimands.estimable.all():
        lost = listing(names[row] for row in np.flatnonzero(~estimands.estimable).tolist())
        notes.append(f"The data do not determine {lost}: not estimable, as when a cell is empty.")
    return with_notes(estimands.table(columns), notes)


def row_names(estimands: Estimands) -> list[str]:
    """Such as "b - a at week 8", or "the mean at arm a and week 8"."""
    labels = list(estimands.labels)
    starts = ["the mean"] * len(estimands.L)
    if labels and labels[0][0] == "contrast":
        starts = list(labels.pop(0)[1])
    cells = [" and ".join(_setting(name, values[row]) for name, values in labels) for row in range(len(starts))]
    return [f"{start} at {cell}" if cell else start for start, cell in zip(starts, cells, strict=True)]


def _setting(name: str, value: Any) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if text.casefold().startswith(name.casefold()) else f"{name} {text}"


def refuse_test_options(alternative: str, adjust: str | None, family: str) -> None:
    """The options of a fit's tests that have no meaning for a posterior."""
    if adjust is not None or family != "by":
        raise OptionError(
            "adjust and family correct p-values, and a posterior has none. For the probability that several effects "
            "hold at once, use contrast_draws."
        )
    if alternative != "two-sided":
        raise OptionError("alternative sets the side of a test. For a one-sided probability, give threshold=0.")
