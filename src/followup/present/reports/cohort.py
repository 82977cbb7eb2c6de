"""The data behind a model: who was used, who was left out, and what was observed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from followup.design import Design, Exclusions, Inputs
from followup.design.factors import Factor, as_factor, spelling
from followup.errors import listing
from followup.present import numbers
from followup.present.focus import Focus, is_subject_level
from followup.present.reports.document import Table
from followup.present.reports.tabulating import MOST_ROWS, tabulate
from followup.present.wording import Wording
from followup.tables import describe

MOST_IDS = 40
MOST_ARMS = 4


def who_was_used(exclusions: Exclusions, inputs: Inputs, used: pd.Index, rows: Any = None) -> str:
    """`used` are the subjects, and `rows` the positions of the rows where the model has no subjects."""
    text = str(exclusions)
    if (term := inputs.formula.covariance) is not None:
        listed = inputs.subjects.take(np.unique(inputs.subject[inputs.subject >= 0]))
        lost, noun = listed[~listed.isin(used)], term.subject
    else:
        lost, noun = np.setdiff1d(np.arange(len(inputs.subject)), rows) + 1, "row"
    if 0 < len(lost) <= MOST_IDS:
        text += f" Left out altogether: {noun} {listing(map(spelling, lost), most=MOST_IDS)}."
    return text


def left_out_by_arm(design: Design, focus: Focus | None, wording: Wording) -> str:
    """Exclusions that fall on one arm are what a reader looks for."""
    if focus is None or not design.exclusions.subjects_left_out or not splits(design, focus):
        return ""
    inputs, parts = design.inputs, []
    codes = as_factor(inputs.columns[focus.arm]).with_levels(focus.levels).codes
    used = inputs.subject[design.layout.rows]
    for code, level in enumerate(focus.levels):
        listed = np.unique(inputs.subject[(codes == code) & (inputs.subject >= 0)])
        lost = np.count_nonzero(~np.isin(listed, used))
        parts.append(f"{lost:,} of {len(listed):,} for {wording.setting(focus.arm, level, bare=True)}")
    return f" Subjects left out: {numbers.joined(parts)}."


def splits(design: Design, focus: Focus) -> bool:
    """Whether the arms are a few groups of subjects."""
    return len(focus.levels) <= MOST_ARMS and focus.arm not in focus.at and is_subject_level(design, focus.arm)


def observed(design: Design, focus: Focus | None, wording: Wording) -> list[Table]:
    term, layout = design.formula.covariance, design.layout
    if term is not None and not layout.own_times:
        return [_by_visit(design, term.visit, focus, wording)]
    names = [name for name, column in design.columns.items() if not isinstance(column, Factor)]
    summary = describe(pd.DataFrame({name: design.columns[name] for name in names})).drop(columns="missing")
    summary["variable"] = [wording.title(name) for name in summary["variable"]]
    return [tabulate("The numeric variables in the rows used.", summary, wording, note="Q1 and Q3 are the quartiles.")]


def _by_visit(design: Design, visit: str, focus: Focus | None, wording: Wording) -> Table:
    layout, outcome = design.layout, design.formula.outcome.name
    arm, titles = np.zeros(len(layout.subjects), dtype=np.intp), ["All"]
    if focus is not None and splits(design, focus):
        arm[layout.cells // len(layout.visits)] = as_factor(design.columns[focus.arm]).with_levels(focus.levels).codes
        titles = [wording.setting(focus.arm, level, bare=True) for level in focus.levels]
    spread = float(design.y[layout.observed].std()) / 10
    rows = [[wording.level(visit, label)] for label in layout.visits[:MOST_ROWS]]
    for code in range(len(titles)):
        y, seen = design.y[arm == code], layout.observed[arm == code]
        for place, row in enumerate(rows):
            row += _cells(y[seen[:, place], place], len(y), spread)
    return Table(
        f"Observed {wording.title(outcome)} in the rows used.",
        [wording.name(visit), *["n (%)", "Mean (SD)"] * len(titles)],
        rows,
        [False, *[True] * 2 * len(titles)],
        spans=[("", 1), *((f"{title} (N = {np.sum(arm == code):,})", 2) for code, title in enumerate(titles))],
    )


def _cells(values: Any, subjects: int, spread: float) -> Sequence[str]:
    mean, sd = values.mean() if len(values) else np.nan, values.std(ddof=1) if len(values) > 1 else np.nan
    return f"{len(values):,} ({100 * len(values) / subjects:.1f})", "{} ({})".format(
        *numbers.rounded([mean, sd], spread)
    )
