"""Code rows that the fit has not seen exactly as it coded its own."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from followup.design.columns import read_column
from followup.design.design import Design
from followup.design.factors import Column, Factor, as_factor, is_missing
from followup.errors import DataError, listing
from followup.linalg import Array
from followup.tables import require_columns


def read_like(design: Design, frame: pd.DataFrame, names: Sequence[str]) -> dict[str, Column]:
    """These columns of a new table, with the types and levels that they had in the fit."""
    require_columns(frame, names)
    columns: dict[str, Column] = {}
    for name in names:
        old = design.columns[name]
        if not isinstance(old, Factor):
            columns[name] = read_column(frame[name], "number")
            continue
        new = as_factor(read_column(frame[name], "label"))
        columns[name] = recoded = new.with_levels(old.levels)
        if unseen := new[recoded.codes < 0].used_levels():
            raise DataError(
                f"Column {name!r} has the level {listing(map(repr, unseen))}, which the fit never saw. "
                f"It knows {listing(old.used_levels())}."
            )
    return columns


def design_matrix(design: Design, columns: Mapping[str, Column], rows: int) -> Array:
    """X of shape (rows, p), with NaN in the rows that lack a predictor."""
    predictors = {name: columns[name] for name in design.formula.predictors}
    usable = np.ones(rows, dtype=bool)
    for column in predictors.values():
        usable &= ~is_missing(column)
    X = np.full((rows, design.model.size), np.nan)
    if usable.any():
        X[usable] = design.model.matrix({name: value[usable] for name, value in predictors.items()}, int(usable.sum()))
    return X
