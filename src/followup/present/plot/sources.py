"""The columns behind a figure of the data, from a table or from the model of a result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from followup.design import Design, Inputs, parse_formula, read_inputs
from followup.design.columns import Kind, read_column
from followup.design.factors import Column, Factor, as_factor, is_missing
from followup.design.formula import quote
from followup.errors import DataError, OptionError, listing, suggestion
from followup.linalg import Array
from followup.present.plot.style import MAX_SERIES
from followup.present.plot.words import Words
from followup.present.wording import Labels, Units
from followup.tables import as_frame, require_columns


def design_of(result: Any, figure: str) -> Design:
    if (design := find_design(result)) is None:
        raise OptionError(f"{figure} draws the result of fit or sample, not {type(result).__name__}.")
    return design


def find_design(source: Any) -> Design | None:
    design = getattr(source, "design", None)  # on a table, this may be a column
    return design if isinstance(design, Design) else None


def numeric_predictor(design: Design) -> str:
    """The one predictor that is a number, for a figure that was not told which to draw."""
    formula = design.formula
    names = [n for n in formula.predictors if not isinstance(design.columns[n], Factor) and n not in formula.labelled]
    if len(names) != 1:
        choice = f"Choose from: {', '.join(names)}." if names else "The model has none."
        raise OptionError(f"Name the numeric predictor to draw as x. {choice}")
    return names[0]


@dataclass(frozen=True, eq=False)
class Source:
    """A table, or every row of the table that a result was fitted to."""

    frame: pd.DataFrame  # empty for a result
    design: Design | None
    outcome: str
    words: Words

    @classmethod
    def of(cls, source: Any, outcome: str | None, labels: Labels, units: Units) -> "Source":
        if (design := find_design(source)) is not None:
            outcome = design.formula.outcome.name if outcome is None else outcome
            return cls(pd.DataFrame(), design, outcome, Words.of_model(design.inputs, labels, units))
        frame = as_frame(source)
        if not isinstance(outcome, str):
            raise OptionError(f"Give the name of the column to draw. Choose from: {listing(frame.columns, most=20)}.")
        require_columns(frame, [outcome])
        return cls(frame, None, outcome, Words.of_table(frame, outcome, labels, units))

    def column(self, name: Any, kind: Kind) -> Column:
        if not isinstance(name, str):
            raise OptionError(f"A figure takes the name of one column here, not {type(name).__name__}.")
        if self.design is None:
            require_columns(self.frame, [name])
            return read_column(self.frame[name], kind)
        inputs = self.design.inputs
        if name == inputs.formula.outcome.name:
            return _outcome(self.design)
        if name not in inputs.columns:
            advice = suggestion(name, inputs.columns)
            raise OptionError(f"The model does not use {name!r}. {advice} For other columns, pass the table itself.")
        if kind == "number" and isinstance(inputs.columns[name], Factor):
            raise DataError(f"Column {name!r} holds labels, and this figure needs numbers.")
        return inputs.columns[name]

    def numbers(self, name: Any) -> Array:
        return np.asarray(self.column(name, "number"))

    def groups(self, by: Any, rows: int) -> Factor:
        """The levels of `by` that occur; without it, one nameless group."""
        if by is None:
            return Factor(np.zeros(rows, dtype=np.intp), ("",))
        factor = as_factor(self.column(by, "label"))
        factor = factor.with_levels(factor.used_levels())
        if len(factor.levels) > MAX_SERIES:
            raise OptionError(
                f"{by} has {len(factor.levels):,} values, and a figure can tell {MAX_SERIES} groups apart. "
                "Give as by a column with fewer, such as the arm."
            )
        return factor

    def usable(self, *columns: Column) -> tuple[Array, str]:
        """The rows with every one of these values, of those that a model used, and a sentence on the others."""
        present = ~np.any([is_missing(column) for column in columns], axis=0)
        rows = np.flatnonzero(present) if self.design is None else self.design.layout.rows
        rows = rows[present[rows]]
        if not len(rows):
            raise DataError("There is nothing to draw: no row has a value in all of these columns.")
        if len(rows) == len(present):
            return rows, ""
        reason = "lack a value" if self.design is None else "the model did not use, such as missed outcomes"
        return rows, f"Not drawn: {len(present) - len(rows):,} of {len(present):,} rows, which {reason}."

    def schedule(self, visit: Any, subject: Any, visit_order: Sequence[Any] | None) -> Inputs:
        """Who was seen when, checked as a fit checks it."""
        if self.design is None:
            if visit is None or subject is None:
                raise OptionError('Name the columns of visit and subject, as in visit="week", subject="id".')
            require_columns(self.frame, [visit, subject])
            formula = parse_formula(f"{quote(self.outcome)} ~ 1 + us({quote(visit)} | {quote(subject)})")
            inputs = read_inputs(formula, self.frame, visit_order=visit_order)
        else:
            inputs = self.design.inputs
            if (term := inputs.formula.covariance) is None:
                raise OptionError("This figure needs repeated measurements, and the model has no visits.")
            if visit not in (None, term.visit) or subject not in (None, term.subject) or visit_order is not None:
                raise OptionError("A result brings its own visits and subjects. To choose others, pass the table.")
        if not inputs.visit.ordered:
            raise DataError(
                "This figure depends on the order of the visits, which their labels do not give: "
                f"{listing(inputs.visit.levels, most=12)}. State it with visit_order=[...]."
            )
        return inputs


def _outcome(design: Design) -> Array:
    """The left side of the formula as the model saw it. On other rows, only whether it is missing has meaning."""
    inputs, layout = design.inputs, design.layout
    absent = np.any([is_missing(inputs.columns[name]) for name in design.formula.outcome.variables], axis=0)
    y = np.where(absent, np.nan, 0.0)
    y[layout.rows] = design.y[np.divmod(layout.cells, len(layout.visits))]
    return y
