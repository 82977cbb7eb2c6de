"""One design for many outcomes: X is coded once, and each outcome takes the rows on which it was observed."""

import ast
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from followup.design import Design, Formula, Inputs, read_inputs
from followup.design.design import LARGEST, SMALLEST, compute_outcome
from followup.design.expressions import Expression
from followup.design.layout import lay_out
from followup.design.selection import select_rows
from followup.errors import FollowupError, OptionError, listing
from followup.likelihood.inference import JointTest
from followup.likelihood.model import Model, build_model
from followup.linalg import Array
from followup.simulation.fitter import Fitter
from followup.simulation.questions import Answer, Key, Question, Targets, row_keys

COUNTS = ("subjects", "observations")
F_TEST = JointTest._fields


@dataclass(frozen=True, eq=False)
class SharedDesign:
    inputs: Inputs
    base: Model  # on every row that some outcome has, with a made-up outcome
    stand_in: str  # the column that each outcome takes the place of
    fitter: Fitter

    @cached_property
    def _cell_of_row(self) -> Array:
        design = self.base.design
        cells = np.zeros(len(design.inputs.subject), dtype=np.intp)
        cells[design.layout.rows] = design.layout.cells
        return cells

    def model(self, outcome: Array) -> Model:
        base = self.base.design
        inputs = self.inputs.with_columns({self.stand_in: outcome})
        if base.layout.own_times:
            return self.fitter.model(inputs)
        rows, exclusions = select_rows(inputs, self.fitter.missing, own_times=False)
        layout = lay_out(inputs, rows, own_times=False)
        columns = {name: column[rows] for name, column in inputs.columns.items()}
        y = compute_outcome(inputs.formula, columns, rows)
        if layout.visits != base.layout.visits or not SMALLEST <= np.abs(y).max() <= LARGEST:
            return self.fitter.model(inputs)  # it needs a covariance of another size, or the usual refusal
        width = base.values.shape[2]
        values = np.zeros((layout.observed.size, width))
        values[layout.cells] = base.values.reshape(-1, width)[self._cell_of_row[rows]]
        values[layout.cells, -1] = y
        values = values.reshape(*layout.observed.shape, width)
        weights = None if inputs.weights is None else layout.to_grid(inputs.weights[rows])
        design = Design(
            inputs, self.fitter.missing, exclusions, layout, base.model, columns, values, weights, base.continuous
        )
        if not np.array_equal(design.basis.kept, base.basis.kept):
            return self.fitter.model(inputs)  # it lacks a level or a cell, which changes the columns of X
        return Model(design, self.base.structure)


def share_design(
    formula: Formula,
    stand_in: str,
    frame: pd.DataFrame,
    outcomes: Sequence[Array | str],
    fitter: Fitter,
    **options: Any,
) -> SharedDesign:
    attended = np.zeros(len(frame), dtype=bool)
    for outcome in outcomes:
        if not isinstance(outcome, str):
            attended |= ~np.isnan(outcome)
    made_up = np.where(attended | ~attended.any(), np.random.default_rng(0).random(len(frame)), np.nan)
    with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):  # of a table built by column
        table = frame.copy(deep=False)
        table[stand_in] = made_up
    inputs = read_inputs(formula, table, **options)
    # The made-up values are not transformed, since a left side such as log(y - 1) may be undefined for them.
    plain = replace(formula, outcome=Expression(stand_in, ast.Name("v0"), (stand_in,)))
    return SharedDesign(
        inputs, build_model(replace(inputs, formula=plain), structure=fitter.structure), stand_in, fitter
    )


@dataclass(frozen=True, eq=False)
class OutcomeFitter:
    """Called with each outcome. Without targets it gives the F tests of the terms."""

    shared: SharedDesign
    targets: Targets | None
    labels: tuple[str, ...]
    keys: tuple[Key, ...]

    @classmethod
    def of(cls, shared: SharedDesign, question: Question | None) -> "OutcomeFitter":
        design = shared.base.design
        if question is not None:
            targets = Targets.of(question, design)
            return cls(shared, targets, targets.labels, targets.keys)
        if not (terms := tuple((term.name,) for term in design.model.terms if term.features)):
            raise OptionError("anova needs a term to test, but the formula has only an intercept.")
        return cls(shared, None, ("term",), terms)

    @property
    def width(self) -> int:
        return (len(F_TEST) if self.targets is None else 3) + len(COUNTS)

    def __call__(self, outcome: Array | str) -> Answer:
        if isinstance(outcome, str):
            return Answer(reason=outcome)
        try:
            fit = self.shared.fitter.fit(self.shared.model(outcome))
            values = np.empty((len(self.keys), self.width))
            if self.targets is None:
                keys, values[:, : len(F_TEST)] = self.keys, fit.anova()[list(F_TEST)].to_numpy()
            else:
                rows = self.targets.rows_in(fit.design)
                keys, values = row_keys(rows), np.empty((len(rows.L), self.width))
                values[:, :3] = np.where(rows.estimable, fit.estimate(rows.L), np.nan).T
            values[:, -len(COUNTS) :] = fit.n_subjects, fit.n_observations
            return Answer(keys, values, note=" ".join([*self._absent_levels(fit.design), *fit.notes]))
        except (FollowupError, np.linalg.LinAlgError) as error:
            return Answer(reason=str(error))

    def _absent_levels(self, design: Design) -> Iterator[str]:
        """Averages and tests then cover fewer levels than they do for the other outcomes."""
        for shared, own in zip(self.shared.base.design.model.features, design.model.features, strict=True):
            if own.levels != shared.levels:
                absent = [level for level in shared.levels or () if level not in (own.levels or ())]
                yield f"It has no value where {own.name} is {listing(absent)}."
