"""Each subject's columns had they been in the reference arm."""

from collections.abc import Iterator, Mapping

import numpy as np

from followup.design.factors import Column, Factor
from followup.dropout.completion import codes_of
from followup.dropout.trial import Trial
from followup.errors import FormulaError
from followup.linalg import Array

PAST_CHANCE = 10  # so many subjects of the reference arm do not share an uncommon value by chance
FEWEST_IN_PRODUCT = 5  # fewer subjects with a rare trait may by chance be all that one arm has at some site
PRODUCT_TOLERANCE = 1e-6  # a product may have been rounded on its way through a file


def in_reference_arm(trial: Trial, columns: Mapping[str, Column]) -> dict[str, Column]:
    """The columns that the arm decides, with the reference arm's values: the arm, a dose, weeks on treatment.

    At each visit such a column has one value in the reference arm. Unlike a rare covariate, which may have that too,
    it has another value in most of some other arm.
    """
    n, K = trial.y.shape
    members = np.flatnonzero(trial.arm == trial.reference)
    moved = {}
    for name, column in columns.items():
        codes = codes_of(column).reshape(n, K)
        if (differs := codes != codes[members[0]])[members].any():
            continue
        share = np.array([differs[trial.arm == arm].mean(axis=0) for arm in range(len(trial.arms))])
        if share.max() == 1 or (share.max() > 0.5 and len(members) >= PAST_CHANCE):
            moved[name] = column[np.tile(members[0] * K + np.arange(K), n)]
    return moved


def refuse_hidden_interactions(trial: Trial, covariates: Mapping[str, Column]) -> None:
    """A column computed as arm times covariate would keep the subject's own arm when the arm is switched."""
    K = len(trial.visits)
    cell = (trial.arm[:, None] * K + np.arange(K)).ravel()
    for name, product in covariates.items():
        if isinstance(product, Factor):
            if len(product.levels) != 2:
                continue
            product = 1.0 * (product.codes == np.argmin(np.bincount(product.codes, minlength=2)))  # the rarer level
        if np.count_nonzero(product.reshape(-1, K).any(axis=1)) < FEWEST_IN_PRODUCT:
            continue
        for other, values in _as_numbers({key: value for key, value in covariates.items() if key != name}):
            squares = np.bincount(cell, values * values)
            slope = np.bincount(cell, values * product) / np.where(squares > 0, squares, 1)
            tolerance = PRODUCT_TOLERANCE * np.abs(product).max()
            differs = np.ptp(slope.reshape(-1, K), axis=0).max() * np.abs(values).max() > tolerance
            if differs and squares.all() and np.abs(product - slope[cell] * values).max() <= tolerance:
                raise FormulaError(
                    f"Of the columns {name!r} and {other!r}, one is the other times a code for {trial.arm_name}, and "
                    "would not follow a subject into the reference arm. Write that product in the formula with a "
                    f"colon, as in {trial.arm_name}:covariate."
                )


def _as_numbers(columns: Mapping[str, Column]) -> Iterator[tuple[str, Array]]:
    for name, column in columns.items():
        if isinstance(column, Factor):
            yield from ((name, (column.codes == code) * 1.0) for code in range(len(column.levels)))
        else:
            yield name, column
