"""From imputed values, which are on the scale of the imputation model, to the outcome that an analysis names."""

import ast
from collections.abc import Callable
from functools import partial

import numpy as np

from followup.design import Formula, Inputs
from followup.design.design import compute_outcome
from followup.design.expressions import INVERSES, Expression
from followup.design.factors import Column
from followup.dropout.trial import Trial
from followup.errors import DataError, FormulaError
from followup.linalg import Array

Transform = Callable[[Array], Array]


def raw_outcome(trial: Trial, completed: Array) -> Array | None:
    """The values (..., n, K) of the column that the model's outcome was computed from, if they can be recovered."""
    outcome = trial.given.formula.outcome
    if outcome.is_column:
        return completed
    if outcome.function not in INVERSES:
        return None
    observed = np.asarray(trial.given.columns[outcome.variables[0]])[trial.rows.of_cell()]
    return np.where(trial.missing, INVERSES[outcome.function](completed), observed)


def find_transform(trial: Trial, given: Inputs) -> Transform | None:
    """The analysis outcome (n, K) as a function of one completed data set; None if it is the imputed outcome."""
    imputed, wanted = trial.given.formula.outcome, given.formula.outcome
    if _meaning(imputed) == _meaning(wanted):
        return None
    source = imputed.variables[0]
    if source not in wanted.variables or not (imputed.is_column or imputed.function in INVERSES):
        raise FormulaError(
            f"The analysis is of {wanted.name}, which cannot be computed from the imputed {imputed.name}. "
            f"Analyze {imputed.name}, or impute {wanted.name}."
        )
    others, kept, exclusions = trial.complete(
        {name: given.columns[name] for name in wanted.variables if name != source}
    )
    if not kept.all():
        raise DataError(
            f"{wanted.name} cannot be computed for every subject. {exclusions} Remove those subjects first."
        )
    return partial(_compute, trial, given.formula, others, trial.rows.of_cell().ravel())


def _compute(trial: Trial, formula: Formula, others: dict[str, Column], rows: Array, completed: Array) -> Array:
    raw = {trial.given.formula.outcome.variables[0]: np.asarray(raw_outcome(trial, completed)).ravel()}
    return compute_outcome(formula, others | raw, rows).reshape(completed.shape)


def is_linear(trial: Trial, completed: Array, function: Transform) -> bool:
    """Whether the function's values lie on a straight line as the imputed outcomes move along one."""
    step = np.where(trial.missing, np.nanstd(trial.y) * np.random.default_rng(0).uniform(0.2, 1, completed.shape), 0)
    back = 2.7  # unequal lengths, so that a symmetric curve does not pass
    try:
        with np.errstate(all="ignore"):
            start, near, far = (function(completed + length * step) for length in (0, 1, -back))
    except DataError:  # undefined a little way off, as a logarithm is
        return False
    if (np.isfinite(start) & ~np.isfinite(near + far)).any():
        return False
    bend = np.abs((far - start) + back * (near - start))
    return not (bend > 1e-6 * np.abs(near - start) + 1e-10 * np.nan_to_num(np.abs([start, near])).max()).any()


def _meaning(expression: Expression) -> tuple[object, ...]:
    return ast.dump(expression.tree), expression.symbols
