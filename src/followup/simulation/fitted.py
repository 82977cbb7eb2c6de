"""Trials drawn from a fitted model, with the covariates of its own subjects."""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from followup.design.design import Design
from followup.design.expressions import INVERSES
from followup.design.factors import Column, Factor, as_factor, is_missing
from followup.design.inputs import check_one_level_a_subject
from followup.design.newdata import design_matrix
from followup.errors import DataError, OptionError, suggestion
from followup.likelihood.result import Fit
from followup.linalg import Array, restrict
from followup.simulation.settings import arm_sizes, number
from followup.simulation.source import Source, Subjects


@dataclass(frozen=True, eq=False)
class FittedTrial(Source):
    """Trials whose truth is a fit's coefficients and covariance. Subjects are numbered from 1.

    n: by default the fit's own subjects. Otherwise that many are drawn from them with replacement: in each
        level of the column `arm` if that is named, and else in all.
    dropout: by default each subject misses the visits that it missed. A Dropout, or a rate, replaces that.
    coefficients: values to use in place of the estimates, as {"arm[T.active]": 0}.
    t_df: as for a Trial.
    """

    fit: Fit = field(repr=False)
    _: KW_ONLY
    n: Any = None
    arm: str | None = None
    dropout: Any = None
    coefficients: Mapping[str, float] = field(default_factory=dict)
    t_df: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.fit, Fit):
            raise OptionError(f"A FittedTrial starts from the result of fit, not from a {type(self.fit).__name__}.")
        if not isinstance(self.coefficients, Mapping):
            raise OptionError('coefficients maps terms to values, as {"arm[T.active]": 0}.')
        outcome = self.fit.design.formula.outcome
        if not outcome.is_column and outcome.function not in INVERSES:
            raise OptionError(f"{outcome.name} cannot be turned back into a column. Compute it first, and fit that.")
        if self.dropout is not None and self.n_visits > 1:
            self.fit.design.layout.require_order("Dropout")
        self.check_errors_and_dropout()
        _ = self._own_subjects

    @cached_property
    def _arm(self) -> Factor:
        """Of each subject."""
        design = self.fit.design
        n = len(design.layout.subjects)
        if self.arm is None:
            return Factor(np.zeros(n, dtype=np.intp), ("all",))
        if self.arm not in design.columns:
            raise OptionError(f"The fit has no column {self.arm!r}. {suggestion(self.arm, design.columns)}")
        factor = as_factor(design.columns[self.arm])
        factor = factor.with_levels(factor.used_levels())
        subject = design.layout.cells // self.n_visits
        return Factor(check_one_level_a_subject(self.arm, factor, subject, design.layout.subjects), factor.levels)

    @property
    def arms(self) -> tuple[Any, ...]:
        return self._arm.levels

    @cached_property
    def sizes(self) -> Array:
        if self.n is None:
            return np.bincount(self._arm.codes)
        return arm_sizes(self.n, self.arms, self.n_visits * (1 + len(self.fit.design.columns)))

    @property
    def n_visits(self) -> int:
        return len(self.fit.design.layout.visits)

    @property
    def names(self) -> tuple[str | None, str]:
        formula = self.fit.design.formula
        return formula.covariance.subject if formula.covariance else None, formula.outcome.variables[0]

    @property
    def arm_column(self) -> str | None:
        return self.arm

    @property
    def visit_columns(self) -> tuple[str, ...]:
        term = self.fit.design.formula.covariance
        if term is None or self.fit.design.layout.own_times:
            return ()
        codes = {name: as_factor(column).codes for name, column in self._own_subjects.columns.items()}
        K = self.n_visits
        timed = [name for name, values in codes.items() if K > 1 and (values.reshape(-1, K) == values[:K]).all()]
        return tuple(dict.fromkeys([term.visit, *(name for name in timed if np.ptp(codes[name]))]))

    def to_outcome(self, y: Array) -> Array:
        outcome = self.fit.design.formula.outcome
        return y if outcome.is_column else INVERSES[outcome.function](y)

    def _beta(self) -> Array:
        design, beta = self.fit.design, self.fit.beta.copy()
        for term, value in self.coefficients.items():
            if term not in design.terms:
                raise OptionError(f"The fit has no coefficient {term!r}. {suggestion(term, design.terms)}")
            beta[design.terms.index(term)] = number(term, value)
        return beta

    @cached_property
    def _own_subjects(self) -> Subjects:
        fit, design = self.fit, self.fit.design
        layout = design.layout
        wanted = layout.observed if self.dropout is None else np.ones_like(layout.observed)
        columns = {name: _on_grid(design, name) for name in design.columns if name != self.names[1]}
        for name, column in columns.items():
            if (is_missing(column) & wanted.ravel()).any():
                raise DataError(
                    f"{name} changes between visits and is unknown at visits that were missed, so no outcome can be "
                    "simulated there. Leave dropout out, to keep the missed visits of the data."
                )
        X = design_matrix(design, columns, wanted.size)
        known = design.basis.estimable(X[wanted.ravel()]).all()
        if not known or (self.dropout is not None and fit.optimum.identification.undetermined_entries().any()):
            raise DataError(
                "The fit does not determine the mean or covariance of some visits that were missed. "
                "Leave dropout out, to keep the missed visits of the data."
            )
        expected = np.where(wanted, (X @ self._beta()).reshape(wanted.shape), np.nan)
        if layout.own_times:
            Sigma = restrict(fit.model.pattern_covariances(fit.theta), wanted[design.patterns.example])
            group = design.patterns.of_subject
        else:
            Sigma, group = fit.model.structure.matrix(fit.theta), layout.group
        factors = design.basis.scale * np.linalg.cholesky(Sigma)
        weights = design.inputs.weights_name
        spread = None if weights is None else np.asarray(columns[weights]).reshape(wanted.shape) ** -0.5
        return Subjects(columns, self._arm.codes, expected, factors, group, spread)

    def population(self, variables: Collection[str]) -> Subjects:
        return self._own_subjects

    def enrol(self, rng: np.random.Generator, sizes: Array) -> Subjects:
        own = self._own_subjects
        if self.n is None and sizes is self.sizes:
            return own
        chosen = np.concatenate([rng.choice(np.flatnonzero(own.arm == arm), size) for arm, size in enumerate(sizes)])
        return own.take(chosen)


def _on_grid(design: Design, name: str) -> Column:
    """A column at every visit of every subject (n K,), filled in at missed visits where its value is certain."""
    inputs, layout, term = design.inputs, design.layout, design.formula.covariance
    column = inputs.columns[name]
    if term and name == term.visit and isinstance(column, Factor):
        column = inputs.visit  # it knows the order
    values = np.where(column.codes < 0, np.nan, column.codes) if isinstance(column, Factor) else column
    grid = np.full(layout.observed.shape, np.nan)
    grid.ravel()[layout.cells] = values[layout.rows]
    if term and not layout.own_times:
        # Rows without an outcome may still hold the covariate.
        subject = np.append(layout.subjects.get_indexer(inputs.subjects), -1)[inputs.subject]
        slot = np.full(len(inputs.visit.levels) + 1, -1)
        slot[layout.positions] = np.arange(len(layout.positions))
        rows = np.flatnonzero((subject >= 0) & (slot[inputs.visit.codes] >= 0))
        grid[subject[rows], slot[inputs.visit.codes[rows]]] = values[rows]
    for axis in (0, 1):  # the same for all subjects at a visit, or at all visits of a subject
        least, most = np.fmin.reduce(grid, axis, keepdims=True), np.fmax.reduce(grid, axis, keepdims=True)
        if (least == most).all():
            grid = np.broadcast_to(least, grid.shape)
    if isinstance(column, Factor):
        return Factor(np.nan_to_num(grid, nan=-1).astype(np.intp).ravel(), column.levels, column.ordered)
    return grid.ravel()
