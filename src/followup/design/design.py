"""The Design: validated arrays from which fits, posteriors and imputations all start."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from followup.design.basis import Basis
from followup.design.coding import MeanModel, learn_mean_model
from followup.design.columns import cells
from followup.design.factors import Column, Factor
from followup.design.formula import Formula
from followup.design.inputs import Inputs
from followup.design.layout import Layout, has_own_times, lay_out
from followup.design.patterns import Patterns, find_patterns
from followup.design.selection import Exclusions, select_rows
from followup.errors import DataError, FormulaError, LimitError
from followup.linalg import Array, one_blas_thread, read_only

MAX_CELLS = 1_000_000_000  # subjects x visits x coefficients: 8 GB
CHUNK_CELLS = 1 << 19
LARGEST, SMALLEST = 1e100, 1e-100  # squares and their sums must stay within floating point


@dataclass(frozen=True, eq=False)
class Design:
    inputs: Inputs
    missing: str
    exclusions: Exclusions
    layout: Layout
    model: MeanModel
    columns: Mapping[str, Column]  # the user's columns on the rows used, in the order of layout.rows
    values: Array  # (n, K, p + 1): [X, y] in the user's units, unweighted; zero where nothing was observed
    weights: Array | None  # (n, K); zero where nothing was observed
    continuous: bool  # whether the visits are points in continuous time, and not a schedule

    @property
    def formula(self) -> Formula:
        return self.inputs.formula

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the p coefficients."""
        return self.model.names

    @property
    def X(self) -> Array:
        return self.values[..., :-1]

    @property
    def y(self) -> Array:
        return self.values[..., -1]

    @cached_property
    def patterns(self) -> Patterns:
        with one_blas_thread():
            return find_patterns(self.values, self.weights, self.layout)

    @property
    def basis(self) -> Basis:
        return self.patterns.basis

    @property
    def aliased(self) -> tuple[str, ...]:
        """Coefficients whose columns are combinations of earlier ones, and so are not estimated."""
        return tuple(self.terms[index] for index in np.setdiff1d(np.arange(len(self.terms)), self.basis.kept))

    def conditioned(self, subjects: slice | Array = slice(None)) -> Array:
        """The real subjects' weighted and conditioned [X, y]: (n, K, r + 1)."""
        values = self.values[subjects]
        Z = (values.reshape(-1, values.shape[2]) @ self.basis.transform).reshape(*values.shape[:2], -1)
        return Z if self.weights is None else Z * np.sqrt(self.weights[subjects])[..., None]

    def frame(self) -> pd.DataFrame:
        """The columns that the model uses, on the rows that it uses."""
        table: dict[str, Any] = {}
        if (term := self.formula.covariance) is not None:
            table[term.subject] = self.inputs.subjects.take(self.inputs.subject[self.layout.rows])
        for name, column in self.columns.items():
            is_factor = isinstance(column, Factor)
            table[name] = pd.Categorical.from_codes(column.codes, list(column.levels)) if is_factor else column  # type: ignore[union-attr]
        return pd.DataFrame(table)


def build_design(inputs: Inputs, *, missing: str = "available", continuous: bool = False) -> Design:
    """With `continuous`, the visits are times, and subjects may each have their own."""
    own_times = continuous and has_own_times(inputs)
    rows, exclusions = select_rows(inputs, missing, own_times)
    layout = lay_out(inputs, rows, own_times)
    everything = len(rows) == len(inputs.subject)
    columns = {name: column if everything else column[rows] for name, column in inputs.columns.items()}
    model, features = learn_mean_model(inputs.formula, columns)
    n, K = layout.observed.shape
    if n * K * (model.size + 1) > MAX_CELLS:
        raise LimitError(
            f"{n:,} subjects x {K} visits x {model.size} coefficients is past the limit of {MAX_CELLS:,} cells. "
            "Use fewer terms or visits."
        )
    y = compute_outcome(inputs.formula, columns, rows)
    for name, value in [(inputs.formula.outcome.name, y), *((f.name, v) for f, v in features.items() if not f.levels)]:
        if (size := np.abs(value).max()) > LARGEST or 0 < size < SMALLEST:
            raise DataError(f"{name} has values of size {size:.1e}, too extreme to compute with. Change its units.")
    values = np.zeros((n * K, model.size + 1))
    step = max(1, CHUNK_CELLS // model.size)
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        chunk = {feature: value[part] for feature, value in features.items()}
        blocks = [block.matrix(chunk, len(y[part])) for block in model.blocks]
        values[layout.cells[part]] = np.concatenate([*blocks, y[part, None]], axis=1)
    weights = None if inputs.weights is None else read_only(layout.to_grid(inputs.weights[rows]))
    values = read_only(values.reshape(n, K, -1))
    return Design(inputs, missing, exclusions, layout, model, columns, values, weights, continuous)


def compute_outcome(formula: Formula, columns: Mapping[str, Column], rows: Array) -> Array:
    """The left side of the formula on columns without missing values; `rows` are their positions in the input."""
    outcome = formula.outcome
    y = outcome.compute(columns, [])
    if isinstance(y, Factor) or y.ndim != 1:
        raise FormulaError(f"The outcome {outcome.name} must be one column of numbers.")
    if not np.isfinite(y).all():
        bad = np.flatnonzero(~np.isfinite(y))[:3]
        source = outcome.variables[0]
        raise DataError(
            f"{outcome.name} is infinite or undefined where {source} is "
            f"{cells(np.asarray(columns[source])[bad].tolist(), rows[bad])}. Use another transformation."
        )
    return y
