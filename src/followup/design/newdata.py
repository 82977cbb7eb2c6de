"""Code rows that the fit has not seen exactly as it coded its own."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from followup.design.columns import read_column
from followup.design.design import Design, compute_outcome
from followup.design.factors import Column, Factor, as_factor, is_missing, unseen_level
from followup.design.inputs import Inputs
from followup.linalg import Array
from followup.tables import require_columns


def read_like(design: Design, frame: pd.DataFrame, names: Sequence[str]) -> dict[str, Column]:
    """These columns of a new table, with the types and levels that they had in the fit."""
    require_columns(frame, names)
    columns: dict[str, Column] = {}
    for name in names:
        old = design.columns[name]
        if isinstance(old, Factor):
            columns[name] = recode(as_factor(read_column(frame[name], "label")), old.levels, name)
        else:
            columns[name] = read_column(frame[name], "number")
    return columns


def recode(factor: Factor, levels: Sequence[Any], name: str, strict: bool = True) -> Factor:
    """Code to the fit's levels. One that the fit never saw is an error, or without `strict` a missing value."""
    recoded = factor.with_levels(levels)
    if strict and (unseen := factor[recoded.codes < 0].used_levels()):
        raise unseen_level(name, unseen, levels)
    return recoded


def design_matrix(design: Design, columns: Mapping[str, Column], rows: int, strict: bool = True) -> Array:
    """X of shape (rows, p), with NaN in rows that lack a predictor and, without `strict`, that have a new level."""
    predictors = {name: columns[name] for name in design.formula.predictors}
    usable = np.ones(rows, dtype=bool)
    for name, column in predictors.items():
        usable &= ~is_missing(column)
        if not strict and (isinstance(column, Factor) or name in design.formula.labelled):
            usable &= as_factor(column).with_levels(as_factor(design.columns[name]).used_levels()).codes >= 0
    X = np.full((rows, design.model.size), np.nan)
    if usable.any():
        X[usable] = design.model.matrix({name: value[usable] for name, value in predictors.items()}, int(usable.sum()))
    return X


def known_outcomes(inputs: Inputs) -> Array:
    """The left side of the formula for every input row, with NaN where it is missing."""
    columns = {name: inputs.columns[name] for name in inputs.formula.outcome.variables}
    rows = np.flatnonzero(~np.any([is_missing(column) for column in columns.values()], axis=0))
    y = np.full(len(inputs.subject), np.nan)
    y[rows] = compute_outcome(inputs.formula, {name: column[rows] for name, column in columns.items()}, rows)
    return y
