"""Descriptive statistics, overall or by group."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from followup.errors import DataError, FollowupWarning, as_list, listing
from followup.tables.frames import as_frame, look_of, require_columns

_STATISTICS = ["n", "missing", "min", "q1", "median", "q3", "max", "mean", "sd"]
_MEASUREMENT = r"[<>(+-]? ?[0-9]*[.,]?[0-9]+(?:[eE][+-]?[0-9]+)? ?[%)-]?"  # also <5, (3.2) and 12%
_FEW_LABELS = 50  # a column with more holds ids or free text, where ab and AB may well differ


def describe(data: Any, columns: Any = None, *, by: Any = None) -> pd.DataFrame:
    """Count, missing, extremes, quartiles, mean and sd of each numeric column, overall or in each group of `by`.

    Quartiles interpolate as R's do (type 7). Rows without a group label form a group of their own. A group column
    that has the name of a result column, such as `mean`, comes back as `mean_group`.

    A column of numbers with a stray cell, such as `<5`, is an error if it is named in `columns`. Otherwise it gets
    its counts alone, and a warning names the cell. A named column of labels or dates gets its counts alone.
    """
    frame = as_frame(data)
    groups = [] if by is None else list(dict.fromkeys(as_list(by)))
    require_columns(frame, groups)
    for name in groups:
        if fault := _twin_labels(frame[name]):
            raise DataError(fault)
    names = _measurements(frame, groups) if columns is None else as_list(columns)
    require_columns(frame, names)
    if not names:
        raise DataError("There is no column of numbers to describe. Name a column of labels to count its values.")
    labels, members = _groups(frame, groups)
    rows = []
    for name in names:
        values, usable = np.where(frame[name].isna(), np.nan, 0), False
        try:
            if _is_measurement(frame[name]):
                values, usable = _numbers(frame[name]), True
            elif fault := _twin_labels(frame[name]):
                warnings.warn(fault, FollowupWarning, stacklevel=2)
        except DataError as error:
            if columns is not None:
                raise
            warnings.warn(str(error), FollowupWarning, stacklevel=2)
        rows += [(name, *_statistics(values[member], usable)) for member in members]
    table = pd.DataFrame(rows, columns=["variable", *_STATISTICS])
    repeated = labels.take(np.tile(np.arange(len(members)), len(names))).reset_index(drop=True)
    for place, name in enumerate(groups):
        heading = name
        while heading in table.columns or (heading != name and heading in groups):
            heading = f"{heading}_group"
        table.insert(place + 1, heading, repeated[name])
    if "source" in frame.attrs:
        table.attrs["source"] = frame.attrs["source"]  # so that the summary is never saved over its data
    return table


def _measurements(frame: pd.DataFrame, groups: list[Any]) -> list[Any]:
    """The columns that hold numbers, or were meant to."""
    names = []
    for name, column in frame.items():
        if name in groups:
            continue
        if _is_measurement(column):
            names.append(name)
        elif fault := _twin_labels(column):
            warnings.warn(fault, FollowupWarning, stacklevel=3)
    return names


def _is_measurement(column: pd.Series) -> bool:
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return column.dtype.kind in "biuf"
    cells = column.dropna()
    cells = cells.iloc[:: len(cells) // 1000 + 1].astype(str)  # a spread of rows tells as much as all of them
    if cells.str.fullmatch(r"0[0-9]+|[0-9]{16,}").any() and cells.str.isdigit().all():
        return False  # codes such as 007
    return 0 < len(cells) <= 2 * cells.str.fullmatch(_MEASUREMENT).sum()


def _numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "biuf":
        values = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        values = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    stray = np.flatnonzero(~np.isfinite(values) & column.notna().to_numpy())
    if len(stray):
        remedy = "Replace such cells with a number, or leave them empty if they are missing."
        if not np.isfinite(values).any():
            remedy = "Write plain numbers, or group by it if it holds labels."
        shown = stray[~column.iloc[stray].duplicated().to_numpy()][:3]
        count = f" and {len(stray) - len(shown)} more" if len(stray) > len(shown) else ""
        raise DataError(f"Column {column.name!r} cannot be described: it has {_cells(column, shown)}{count}. {remedy}")
    return values


def _cells(column: pd.Series, rows: Any) -> str:
    return listing(f"{str(column.iloc[row])!r} (row {row + 1})" for row in rows)


def _twin_labels(column: pd.Series) -> str | None:
    """A complaint about two labels that differ only in case, spaces, width of letters or a final period."""
    if isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.infer_dtype(column) != "string":
        return None
    codes, labels = pd.factorize(column)
    seen: dict[str, int] = {}
    for code, label in enumerate(labels if len(labels) <= _FEW_LABELS else []):
        twin = seen.setdefault(look_of(label), code)
        if twin != code:
            cells = _cells(column, [np.argmax(codes == twin), np.argmax(codes == code)])
            return f"Column {column.name!r} has labels that look like one: {cells}. Spell them alike, or rename one."
    return None


def _groups(frame: pd.DataFrame, groups: list[Any]) -> tuple[pd.DataFrame, list[Any]]:
    """The labels of each group, and the rows that belong to it."""
    if not groups:
        return pd.DataFrame(index=[0]), [slice(None)]
    keys = frame[groups].reset_index(drop=True)
    number = keys.groupby(groups, dropna=False, observed=True).ngroup().to_numpy()
    order = np.argsort(number, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(number[order])) + 1) if len(order) else []
    return keys.take([member[0] for member in members]), members


def _statistics(values: np.ndarray, usable: bool) -> tuple[Any, ...]:
    seen = values[~np.isnan(values)]
    counts = len(seen), len(values) - len(seen)
    if not (usable and len(seen)):
        return *counts, *[np.nan] * 7
    return (
        *counts,
        *np.quantile(seen, [0, 0.25, 0.5, 0.75, 1]),
        seen.mean(),
        seen.std(ddof=1) if len(seen) > 1 else np.nan,
    )
