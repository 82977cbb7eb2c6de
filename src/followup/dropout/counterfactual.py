"""Each subject's columns had they been in the reference arm."""

from collections.abc import Iterator, Mapping

import numpy as np

from followup.design.factors import Column, Factor
from followup.dropout.completion import codes_of, one_row_a_key
from followup.dropout.trial import Trial
from followup.errors import FormulaError
from followup.linalg import Array

PRODUCT_TOLERANCE = 1e-6  # a product may have been rounded on its way through a file


def _arm_and_visit(trial: Trial) -> Array:
    K = len(trial.visits)
    return (trial.arm[:, None] * K + np.arange(K)).ravel()


def in_reference_arm(trial: Trial, columns: Mapping[str, Column]) -> dict[str, Column]:
    """The columns that the arm decides, with the reference arm's values: the arm, a dose, weeks on treatment."""
    cell, K = _arm_and_visit(trial), len(trial.visits)
    moved = {}
    for name, column in columns.items():
        codes = codes_of(column)
        if (rows := one_row_a_key(codes, cell, len(trial.arms) * K)) is not None:
            rows = rows.reshape(-1, K)
            if (codes[rows] != codes[rows[trial.reference]]).any():
                moved[name] = column[np.tile(rows[trial.reference], len(trial.arm))]
    return moved


def refuse_hidden_interactions(trial: Trial, covariates: Mapping[str, Column]) -> None:
    """A column computed as arm times covariate would keep the subject's own arm when the arm is switched."""
    cell, K = _arm_and_visit(trial), len(trial.visits)
    for name, product in covariates.items():
        if isinstance(product, Factor):
            continue
        for other, values in _as_numbers({key: value for key, value in covariates.items() if key != name}):
            squares = np.bincount(cell, values * values)
            slope = np.bincount(cell, values * product) / np.where(squares > 0, squares, 1)
            tolerance = PRODUCT_TOLERANCE * np.abs(product).max()
            differs = np.ptp(slope.reshape(-1, K), axis=0).max() * np.abs(values).max() > tolerance
            if differs and squares.all() and np.abs(product - slope[cell] * values).max() <= tolerance:
                raise FormulaError(
                    f"Column {name!r} is {other!r} times a code for {trial.arm_name}, so it would not follow a subject "
                    f"into the reference arm. Write {trial.arm_name}:{other} in the formula in its place."
                )


def _as_numbers(columns: Mapping[str, Column]) -> Iterator[tuple[str, Array]]:
    for name, column in columns.items():
        if isinstance(column, Factor):
            yield from ((name, (column.codes == code) * 1.0) for code in range(len(column.levels)))
        else:
            yield name, column
