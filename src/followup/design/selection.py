"""Decide which rows enter the model, and count those that do not."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from followup.design.factors import is_missing
from followup.design.inputs import Inputs
from followup.errors import DataError, OptionError, check_choice
from followup.linalg import Array

MISSING = ("available", "complete")
MOST_WITHOUT_ID = 0.25  # beyond this share, ids were left out as repeats and are not simply unknown
INCOMPLETE = "of subjects with a missed visit"


@dataclass(frozen=True)
class Exclusions:
    """Who was used and who was left out. Each row and subject is counted once, under its first reason."""

    rows_used: int
    subjects_used: int
    rows_by_reason: Mapping[str, int]
    subjects_by_reason: Mapping[str, int]

    @property
    def rows_left_out(self) -> int:
        return sum(self.rows_by_reason.values())

    @property
    def subjects_left_out(self) -> int:
        return sum(self.subjects_by_reason.values())

    def __str__(self) -> str:
        rows = _count("rows", self.rows_used, self.rows_by_reason)
        if self.rows_used == self.subjects_used and self.rows_by_reason == self.subjects_by_reason:
            return rows
        return f"{_count('subjects', self.subjects_used, self.subjects_by_reason)} {rows}"


def _count(unit: str, used: int, reasons: Mapping[str, int]) -> str:
    if not reasons:
        return f"Used all {used:,} {unit}."
    left_out = sum(reasons.values())
    causes = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
    return f"Used {used:,} of {used + left_out:,} {unit}; left out {left_out:,} ({causes})."


def select_rows(inputs: Inputs, missing: str, own_times: bool) -> tuple[Array, Exclusions]:
    """Positions of the rows to use."""
    check_choice("missing", missing, MISSING)
    if missing == "complete" and own_times:
        raise OptionError(
            'Subjects have their own times, so there is no schedule on which to be complete. Use missing="available", '
            "and remove any subjects that you do not want beforehand."
        )
    formula, term = inputs.formula, inputs.formula.covariance
    gaps = {name: is_missing(inputs.columns[name]) for name in formula.outcome.variables}
    if term is not None:
        gaps[term.subject] = inputs.subject < 0
    gaps |= {name: is_missing(column) for name, column in inputs.columns.items() if name not in gaps}
    keep = np.ones(len(inputs.subject), dtype=bool)
    rows_by_reason: dict[str, int] = {}
    subjects_by_reason: dict[str, int] = {}

    def rows_of_each_subject() -> Array:
        return np.bincount(inputs.subject[keep] + 1, minlength=len(inputs.subjects) + 1)[1:]

    remaining = rows_of_each_subject()

    def leave_out(rows: Array, reason: str, reason_of_subject: str | None = None) -> None:
        nonlocal keep, remaining
        if count := int(np.count_nonzero(keep & rows)):
            keep, before = keep & ~rows, np.count_nonzero(remaining)
            remaining = rows_of_each_subject()
            rows_by_reason[reason] = count
            if lost := int(before - np.count_nonzero(remaining)):
                subjects_by_reason[reason_of_subject or reason] = lost

    for name, rows in gaps.items():
        if term is not None and name == term.subject and (lost := keep & rows).sum() > MOST_WITHOUT_ID * keep.sum():
            raise DataError(
                f"{lost.sum():,} of the {keep.sum():,} rows with an outcome have no {name} (the first is row "
                f"{np.argmax(lost) + 1}). Write the {name} in every row, not only in each subject's first."
            )
        leave_out(rows, f"with no {name}")
    if missing == "complete" and keep.any():
        needed = len(inputs.visit[keep].used_levels())
        leave_out((remaining < needed)[inputs.subject], INCOMPLETE, "with a missed visit")
    exclusions = Exclusions(int(keep.sum()), int(np.count_nonzero(remaining)), rows_by_reason, subjects_by_reason)
    if not exclusions.rows_used:
        remedy = 'Use missing="available".' if INCOMPLETE in rows_by_reason else "Check those columns."
        raise DataError(f"No row is left to fit. {exclusions} {remedy}")
    return np.flatnonzero(keep), exclusions
