"""Descriptive statistics, overall or by group."""

from typing import Any

import numpy as np
import pandas as pd

from followup.errors import DataError, OptionError
from followup.tables.frames import as_frame, as_names, require_columns

_STATISTICS = ["n", "missing", "min", "q1", "median", "q3", "max", "mean", "sd"]


def describe(data: Any, columns: Any = None, *, by: Any = None) -> pd.DataFrame:
    """Count, missing, extremes, quartiles, mean and sd of each numeric column, overall or in each group of `by`.

    Quartiles interpolate as R's do (type 7). Rows without a group label form a group of their own. A group column
    that has the name of a result column, such as `mean`, comes back as `mean_group`.
    """
    frame = as_frame(data)
    groups = [] if by is None else list(dict.fromkeys(as_names(by)))
    require_columns(frame, groups)
    if columns is None:
        columns = [name for name, dtype in frame.dtypes.items() if name not in groups and dtype.kind in "biuf"]
    columns = as_names(columns)
    require_columns(frame, columns)
    if not columns:
        raise DataError("The data have no numeric column to describe.")
    labels, members = _groups(frame, groups)
    rows = []
    for name in columns:
        if frame[name].dtype.kind not in "biuf":
            raise OptionError(f"Column {name!r} is not numeric.")
        values = frame[name].to_numpy(dtype=float, na_value=np.nan)
        rows += [(name, *_statistics(values[member])) for member in members]
    table = pd.DataFrame(rows, columns=["variable", *_STATISTICS])
    repeated = labels.take(np.tile(np.arange(len(members)), len(columns))).reset_index(drop=True)
    for place, name in enumerate(groups):
        heading = name
        while heading in table.columns or (heading != name and heading in groups):
            heading = f"{heading}_group"
        table.insert(place + 1, heading, repeated[name])
    return table


def _groups(frame: pd.DataFrame, groups: list[Any]) -> tuple[pd.DataFrame, list[Any]]:
    """The labels of each group, and the rows that belong to it."""
    if not groups:
        return pd.DataFrame(index=[0]), [slice(None)]
    keys = frame[groups].reset_index(drop=True)
    number = keys.groupby(groups, dropna=False, observed=True).ngroup().to_numpy()
    order = np.argsort(number, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(number[order])) + 1) if len(order) else []
    return keys.take([member[0] for member in members]), members


def _statistics(values: np.ndarray) -> tuple[Any, ...]:
    seen = values[~np.isnan(values)]
    counts = len(seen), len(values) - len(seen)
    if not len(seen):
        return *counts, *[np.nan] * 7
    return (
        *counts,
        *np.quantile(seen, [0, 0.25, 0.5, 0.75, 1]),
        seen.mean(),
        seen.std(ddof=1) if len(seen) > 1 else np.nan,
    )
