"""Completed data sets as tables, with a row for every subject and visit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from followup.design.columns import read_labels
from followup.dropout.outcomes import raw_outcome
from followup.dropout.trial import Trial
from followup.errors import DataError
from followup.linalg import Array


def grid_table(trial: Trial) -> pd.DataFrame:
    """The user's columns on the grid. A value that the other rows do not give stays empty."""
    frame, own = trial.frame.reset_index(drop=True), trial.rows.of_cell()
    seen = own[~trial.missing]
    outcome = trial.given.formula.outcome
    modelled = {trial.subject_name, trial.arm_name, *trial.given.columns}
    columns = []
    for name, series in frame.items():
        source = own
        if name == trial.visit_name:
            source = trial.visit_rows()
        elif (name,) != outcome.variables and (codes := _codes(series)) is not None:
            if name not in modelled:  # empty beside an observed outcome is a value, so the column is not constant
                codes[seen] = np.where(codes[seen] < 0, codes.max() + 1, codes[seen])
            found, _ = trial.rows.sources(codes)
            source = np.where(found < 0, own, found)
        columns.append(series.reindex(source.ravel()).reset_index(drop=True))
    return pd.concat(columns, axis=1)


def _codes(series: pd.Series) -> Array | None:
    try:
        return read_labels(series)[0].copy()
    except DataError:  # a column of lists
        return None


def completed_table(trial: Trial, grid: pd.DataFrame, completed: Array, numbers: Array) -> pd.DataFrame:
    """The data sets (B, n, K) one below the other, numbered in a first column, and with imputed cells marked."""
    outcome = trial.given.formula.outcome
    table = grid.take(np.tile(np.arange(len(grid)), len(completed))).reset_index(drop=True)
    if (raw := raw_outcome(trial, completed)) is not None:
        table[outcome.variables[0]] = raw.ravel()
    if not outcome.is_column:
        table[outcome.name] = completed.ravel()
    table.insert(0, _unused("imputation", table), np.repeat(numbers, len(grid)))
    table[_unused("imputed", table)] = np.tile(trial.missing.ravel(), len(completed))
    table.attrs = dict(trial.frame.attrs)
    return table


def side_by_side(strategies: Sequence[str], tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The tables one below the other, with each one's strategy in a first column."""
    table = pd.concat(tables, ignore_index=True)
    table = table.rename(columns={"strategy": _unused("strategy", table)})
    table.insert(0, "strategy", np.repeat(strategies, [len(part) for part in tables]).tolist())
    return table


def _unused(name: str, table: pd.DataFrame) -> str:
    while name in table.columns:
        name += "_"
    return name
