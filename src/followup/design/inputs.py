"""Read and validate the columns that a formula uses, for every row of the table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from followup.design.columns import Kind, cells, read_column, read_labels
from followup.design.factors import Column, Factor, as_factor, by_number, is_missing, plain, spelling
from followup.design.formula import CovarianceTerm, Formula
from followup.errors import DataError, OptionError, listing
from followup.linalg import Array
from followup.tables import as_frame, require_columns


@dataclass(frozen=True, eq=False)
class Inputs:
    """Copies of the user's columns, with one entry for each input row, missing values included.

    Without a covariance term each row is a subject of its own, at one visit.
    """

    formula: Formula
    columns: Mapping[str, Column]  # all that the mean and the outcome use
    subject: Array  # (rows,) positions in subjects; -1 is missing
    subjects: pd.Index
    visit: Factor  # its levels are the declared visits; `ordered` says whether their order is known
    group: Factor
    weights: Array | None
    weights_name: str | None
    visit_order: tuple[Any, ...] | None  # as the user stated it
    index: pd.Index
    attrs: Mapping[Any, Any]  # where the table came from

    def with_columns(self, columns: Mapping[str, Column]) -> "Inputs":
        """The same subjects and visits with other values, such as another outcome."""
        return replace(self, columns={**self.columns, **columns})


def read_inputs(
    formula: Formula, data: Any, *, weights: str | None = None, visit_order: Sequence[Any] | None = None
) -> Inputs:
    frame = as_frame(data)
    term = formula.covariance
    if weights is not None and not isinstance(weights, str):
        raise OptionError("weights takes the name of a column. Add the weights to the table and name that column.")
    if visit_order is not None and (term is None or isinstance(visit_order, str)):
        raise OptionError(
            "visit_order takes a list of visits, and needs a covariance term such as us(visit | subject)."
        )
    kinds: dict[str, Kind] = {name: "label" if name in formula.labelled else "either" for name in formula.predictors}
    if term is not None:
        kinds |= {name: "label" for name in (term.visit, term.group) if name is not None}
    kinds |= {name: "number" for name in (*formula.outcome.variables, weights) if name is not None}
    require_columns(frame, [*kinds, *([term.subject] if term else [])])
    if not len(frame):
        raise DataError("The table has no rows.")
    columns = {name: read_column(frame[name], kind) for name, kind in kinds.items()}
    has_outcome = ~np.any([is_missing(columns[name]) for name in formula.outcome.variables], axis=0)
    single = Factor(np.zeros(len(frame), dtype=np.intp), (1,), ordered=True)
    if term is None:
        subject, subjects, visit, group = np.arange(len(frame)), frame.index, single, single
    else:
        subject, subjects = read_labels(frame[term.subject])
        visit = _order_visits(as_factor(columns[term.visit]), term.visit, visit_order, has_outcome)
        column = columns[term.visit]
        # Levels that are merely alphabetical follow the visits; any other order is the user's choice of reference.
        if isinstance(column, Factor) and (
            visit_order is not None or list(column.levels) == sorted(column.levels, key=str)
        ):
            columns[term.visit] = visit
        group = single if term.group is None else as_factor(columns[term.group])
        _check_one_row_a_visit(term, subject, subjects, visit)
        if term.group is not None:
            check_one_level_a_subject(term.group, group, subject, subjects)
    stated = None if visit_order is None else visit.levels
    weight = None
    if weights is not None:
        weight = columns[weights] = _positive(np.asarray(columns[weights]), weights, has_outcome)
    return Inputs(
        formula, columns, subject, subjects, visit, group, weight, weights, stated, frame.index, dict(frame.attrs)
    )


def _order_visits(visit: Factor, name: str, stated: Sequence[Any] | None, has_outcome: Array) -> Factor:
    if stated is not None:
        known = {spelling(level): level for level in visit.levels}
        spellings = [spelling(level) for level in stated]
        if len(set(spellings)) < len(spellings):
            raise OptionError(f"visit_order names a visit twice: {listing(spellings, most=20)}.")
        if absent := [level for level in visit.used_levels() if spelling(level) not in spellings]:
            raise OptionError(f"visit_order lacks {listing(map(repr, absent))} of column {name!r}. List every visit.")
        order = [known.get(text, plain(level)) for text, level in zip(spellings, stated, strict=True)]
        return replace(visit.with_levels(order), ordered=True)
    if visit.ordered:
        return visit
    # A visit without any outcome, such as "Baseline" beside a change from it, must not hide the order of the others.
    attended = set(visit[has_outcome].used_levels())
    with_number = [level for level in visit.levels if level in attended or any(map(str.isdigit, str(level)))]
    numbered = by_number(with_number) or by_number([level for level in visit.levels if level in attended])
    if not numbered:
        return visit
    placed = set(numbered)
    return replace(
        visit.with_levels([*(level for level in visit.levels if level not in placed), *numbered]), ordered=True
    )


def _check_one_row_a_visit(term: CovarianceTerm, subject: Array, subjects: pd.Index, visit: Factor) -> None:
    rows = np.flatnonzero((subject >= 0) & (visit.codes >= 0))
    keys = subject[rows] * len(visit.levels) + visit.codes[rows]
    ordered = np.sort(keys)
    if (ordered[1:] == ordered[:-1]).any():
        second = np.argmax(pd.Series(keys).duplicated().to_numpy())
        first, second = rows[np.argmax(keys == keys[second])], rows[second]
        raise DataError(
            f"Subject {spelling(subjects[subject[first]])} has two rows at {term.visit} "
            f"{visit.levels[visit.codes[first]]} (rows {first + 1} and {second + 1}). "
            "Keep one row for each subject and visit."
        )


def check_one_level_a_subject(name: str, factor: Factor, subject: Array, subjects: pd.Index) -> Array:
    """The level of each subject, -1 where it has none. A subject with two is an error."""
    rows = np.flatnonzero((subject >= 0) & (factor.codes >= 0))
    level = np.full(len(subjects), -1)
    level[subject[rows]] = factor.codes[rows]
    if (differs := level[subject[rows]] != factor.codes[rows]).any():
        row = rows[np.argmax(differs)]
        first, second = factor.levels[factor.codes[row]], factor.levels[level[subject[row]]]
        raise DataError(
            f"Subject {spelling(subjects[subject[row]])} is in {name} {first!r} (row {row + 1}) and also in "
            f"{second!r}. Give each subject one {name}, and different subjects different ids."
        )
    return level


def _positive(weights: Array, name: str, has_outcome: Array) -> Array:
    if (bad := has_outcome & (weights <= 0)).any():
        rows = np.flatnonzero(bad)[:3]
        raise DataError(
            f"Weights must be positive, but {name!r} has {cells(weights[rows].tolist(), rows)}. "
            "Leave the cell empty to leave a row out."
        )
    return np.where(weights > 0, weights, np.nan)
