"""The trial as a full grid of subjects by visits, whether or not the missed visits have rows."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from followup.design import Exclusions, Formula, Inputs, read_inputs
from followup.design.columns import read_column
from followup.design.expressions import Expression
from followup.design.factors import Column, Factor, as_factor, find_level, spelling
from followup.design.inputs import check_one_level_a_subject
from followup.design.layout import has_own_times, lay_out
from followup.design.newdata import known_outcomes
from followup.dropout.completion import Rows, codes_of
from followup.errors import DataError, FormulaError, OptionError, listing
from followup.linalg import Array, read_only
from followup.tables import require_columns


@dataclass(frozen=True, eq=False)
class Trial:
    frame: pd.DataFrame  # a copy of the user's table
    given: Inputs  # the imputation model's columns, on the rows of that table
    rows: Rows
    subjects: pd.Index  # (n,)
    visits: tuple[Any, ...]  # (K,) those at which an outcome was observed
    arms: tuple[Any, ...]
    reference: int  # a position in arms
    reference_stated: bool
    subject_name: str
    visit_name: str
    arm_name: str
    y: Array  # (n, K) on the scale of the model; NaN where missing
    exclusions: Exclusions

    @property
    def arm(self) -> Array:
        return self.rows.arm

    @property
    def missing(self) -> Array:
        return np.isnan(self.y)

    def cell(self, subject: Any, visit: Any) -> str:
        return f"subject {spelling(self.subjects[subject])} at {self.visit_name} {self.visits[visit]}"

    def visit_rows(self) -> Array:
        """For each cell, some row of the table at that visit: (n, K)."""
        return np.broadcast_to(self.rows.of_cell().max(axis=0), self.y.shape)

    def require_reference(self, needed_by: str) -> None:
        if not self.reference_stated:
            raise OptionError(
                f"{needed_by} needs to know the reference arm. Give reference= one of: {listing(self.arms)}."
            )

    def complete(self, columns: Mapping[str, Column]) -> tuple[dict[str, Column], Array, Exclusions]:
        """These columns on the grid, for the subjects who have them all.

        Returns the columns, of length (subjects kept) x K; whether each subject is kept; and the count.
        """
        kept, exclusions, sources = np.ones(len(self.subjects), dtype=bool), self.exclusions, {}
        for name, column in columns.items():
            sources[name], by_subject = self.rows.sources(codes_of(column))
            if by_subject and name != self.visit_name:
                lost = kept & (sources[name][:, 0] < 0)
                rows = np.append(lost, False)[self.rows.subject] & (self.rows.visit >= 0)
                kept, exclusions = kept & ~lost, _leave_out(exclusions, f"with no {name}", rows.sum(), lost.sum())
        if not kept.any():
            raise DataError(f"No subject is left. {exclusions} Check those columns.")
        if self.visit_name in sources:
            sources[self.visit_name] = self.visit_rows()
        for name, source in sources.items():
            if len(unknown := np.argwhere((source < 0) & kept[:, None])):
                raise DataError(
                    f"{name!r} varies within subjects, so it cannot be carried to the {len(unknown):,} visits that "
                    f"lack it, such as {self.cell(*unknown[0])}. Give every subject a row with {name} at every "
                    "visit, leaving only the outcome empty, or take it out of the formula."
                )
        return {name: columns[name][source[kept].ravel()] for name, source in sources.items()}, kept, exclusions

    def on_grid(self, given: Inputs, y: Array) -> tuple[Inputs, Array, Exclusions]:
        """A formula's inputs with a row for every subject and visit. Its outcome becomes the plain column `y`."""
        columns, kept, exclusions = self.complete(_covariates(given))
        n, K, term = int(kept.sum()), len(self.visits), given.formula.covariance
        name = given.formula.outcome.name
        columns[name] = y[kept].ravel()
        single = Factor(np.zeros(n * K, dtype=np.intp), (1,), ordered=True)
        visit = (
            replace(as_factor(columns[term.visit]).with_levels(given.visit.levels), ordered=True) if term else single
        )
        inputs = replace(
            given,
            formula=replace(given.formula, outcome=Expression(name, ast.Name("v0"), (name,))),
            columns=columns,
            subject=np.repeat(np.arange(n), K),
            subjects=self.subjects[kept],
            visit=visit,
            group=as_factor(columns[term.group]) if term and term.group else single,
            index=pd.RangeIndex(n * K),
        )
        return inputs, kept, exclusions


def read_trial(
    formula: Formula, frame: pd.DataFrame, arm: str, reference: Any, visit_order: Sequence[Any] | None
) -> Trial:
    term = formula.covariance
    if term is None:
        raise FormulaError(
            "Imputation needs a covariance term to tell subjects and visits apart, such as + us(visit | subject). "
            "With a single visit, add a visit column that holds one value."
        )
    given = read_inputs(formula, frame, visit_order=visit_order)
    require_columns(frame, [arm])
    if has_own_times(given) and not isinstance(given.columns[term.visit], Factor):
        raise DataError(
            f"{term.visit!r} has {len(given.visit.levels):,} different times, so a missed visit has no known time. "
            "Name the column of scheduled visits in the covariance term."
        )
    placed = (given.subject >= 0) & (given.visit.codes >= 0)
    # A row that is not placed may hold anything. The last entry answers for cells without a row.
    sources = {name: np.where(placed, np.asarray(given.columns[name]), np.nan) for name in formula.outcome.variables}
    outcome = np.append(known_outcomes(given.with_columns(sources)), np.nan)
    seen = np.flatnonzero(~np.isnan(outcome))
    if not len(seen):
        raise DataError(f"No row has a {term.subject}, a {term.visit} and {formula.outcome.name}. Check those columns.")
    layout = lay_out(given, seen, own_times=False)
    if len(layout.visits) > 1:
        layout.require_order("Imputation")
    arms = as_factor(given.columns[arm] if arm in given.columns else read_column(frame[arm], "label"))
    arm_of_subject = check_one_level_a_subject(arm, arms, given.subject, given.subjects)
    rows = Rows(given.subject, given.visit.with_levels(layout.visits).codes, arm_of_subject, len(layout.visits))

    listed = np.bincount(given.subject + 1, minlength=len(given.subjects) + 1)[1:] > 0
    scheduled = placed & (rows.visit >= 0)
    exclusions = Exclusions(len(frame), int(listed.sum()), {}, {})
    exclusions = _leave_out(exclusions, f"with no {term.subject}", np.sum(given.subject < 0))
    exclusions = _leave_out(exclusions, f"with no {term.visit}", np.sum((given.subject >= 0) & ~placed))
    exclusions = _leave_out(exclusions, "at a visit with no outcome", np.sum(placed & ~scheduled))
    armless = arm_of_subject < 0
    exclusions = _leave_out(
        exclusions, f"with no {arm}", np.sum(scheduled & armless[given.subject]), np.sum(listed & armless)
    )
    if armless.all():
        raise DataError(f"Column {arm!r} is empty. Name the column that holds each subject's arm.")

    rows = rows.keeping(~armless)
    trial = Trial(
        frame.copy(), given, rows, given.subjects[~armless], layout.visits, arms.levels, 0, reference is not None,
        term.subject, term.visit, arm, outcome[rows.of_cell()], exclusions,
    )  # fmt: skip
    _, kept, exclusions = trial.complete(_covariates(given))
    rows = rows.keeping(kept)
    used = Factor(rows.arm, arms.levels).used_levels()
    if len(used) < 2:
        raise DataError(f"Imputation compares arms, but {arm!r} has only {used[0]!r}. {exclusions}")
    return replace(
        trial,
        rows=replace(rows, arm=Factor(rows.arm, arms.levels).with_levels(used).codes),
        subjects=trial.subjects[kept],
        arms=used,
        reference=0 if reference is None else find_level(reference, used, arm),
        y=read_only(trial.y[kept]),
        exclusions=exclusions,
    )


def _covariates(given: Inputs) -> dict[str, Column]:
    formula, term = given.formula, given.formula.covariance
    names = [*formula.predictors, *((term.visit, term.group) if term else ())]
    return {name: given.columns[name] for name in names if name is not None}


def _leave_out(before: Exclusions, reason: str, rows: Any, subjects: Any = 0) -> Exclusions:
    def added(counts: Mapping[str, int], count: int) -> Mapping[str, int]:
        return {**counts, reason: counts.get(reason, 0) + count} if count else counts

    return Exclusions(
        before.rows_used - int(rows),
        before.subjects_used - int(subjects),
        added(before.rows_by_reason, int(rows)),
        added(before.subjects_by_reason, int(subjects)),
    )
