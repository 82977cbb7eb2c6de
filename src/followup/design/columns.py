"""Turn the columns of a table into floats and factors, refusing those that would be misread."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from followup.design.arithmetic import NUMBER
from followup.design.factors import Column, Factor, natural_order, plain
from followup.errors import DataError, listing
from followup.linalg import Array
from followup.tables import look_of

Kind = Literal["number", "label", "either"]

FEW_LEVELS = 12
_TIME_TYPES = ("date", "datetime", "datetime64", "period", "time", "timedelta", "timedelta64")
_LOOKS_NUMERIC = re.compile(rf"\s*[-+]?{NUMBER}\s*")
_MEASUREMENT = re.compile(r"\s*[<>~]?=?\s*[-+\u2212]?[0-9]+([.,][0-9]+)*\s*(%|[^\W\d_]{1,6}(/\w+)?)?\s*")


def read_column(series: pd.Series, kind: Kind = "either") -> Column:
    """`kind` is what the model needs: a number, a label (numbers may serve), or whatever the column holds."""
    name, dtype = series.name, series.dtype
    if dtype.kind in "iuf" or (dtype.kind == "b" and kind == "number"):
        values = _finite(series.to_numpy(dtype=float, na_value=np.nan, copy=True), name)
        if kind != "label" or dtype.kind == "f" or not (np.abs(values) >= 2**53).any():
            return values
        return read_column(series.astype("category"), kind)  # as floats, such long codes would merge
    if dtype.kind in "mMc" and (kind != "label" or dtype.kind == "c"):
        raise DataError(f"Column {name!r} holds {dtype} values. Convert it to plain numbers, such as days since start.")
    declared = isinstance(dtype, pd.CategoricalDtype)
    codes, labels = read_labels(series)
    factor = Factor(codes, tuple(map(plain, labels.tolist())), declared and dtype.ordered)
    used = factor.used_levels()
    if kind == "number" or (not declared and all(_is_number_object(level) for level in used)):
        return _finite(_as_numbers(factor, name), name)
    if kind == "either" and not (declared and len(used) <= FEW_LEVELS):
        _refuse_numbers_as_text(factor, used, name, declared)
    if not declared:
        _refuse_near_twins(factor, name)
    if not declared and labels.inferred_type in _TIME_TYPES:
        return replace(factor.with_levels(sorted(factor.levels)), ordered=True)
    return factor if declared else factor.with_levels(natural_order(factor.levels))


def read_labels(series: pd.Series) -> tuple[Array, pd.Index]:
    """Codes and distinct values. Missing and blank cells get the code -1."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, labels = series.array.codes.astype(np.intp), series.dtype.categories
    else:
        try:
            codes, labels = pd.factorize(series)
        except TypeError:
            raise DataError(f"Column {series.name!r} holds lists or tables. Give it one value a cell.") from None
    if labels.dtype.kind in "OU":
        filled = np.array([not isinstance(label, str) or bool(label.strip()) for label in labels.tolist()], dtype=bool)
        if not filled.all():
            codes, labels = np.append(np.where(filled, np.cumsum(filled) - 1, -1), -1)[codes], labels[filled]
    return codes, labels


def cells(values: Sequence[Any], rows: Sequence[Any] | Array) -> str:
    """The first few cells for a message. Rows count from 1, below the header."""
    return listing((f"{plain(value)!r} (row {row + 1})" for value, row in zip(values, rows, strict=False)), most=3)


def _first_cells(factor: Factor, levels: Sequence[Any]) -> str:
    rows = [np.argmax(factor.codes == factor.levels.index(level)) for level in levels[:3]]
    return cells(levels[:3], rows)


def _finite(values: Array, name: Any) -> Array:
    if np.isinf(values).any():
        rows = np.flatnonzero(np.isinf(values))[:3]
        raise DataError(f"Column {name!r} holds {cells(values[rows].tolist(), rows)}. Correct or empty those cells.")
    return values


def _is_number_object(value: Any) -> bool:
    return not isinstance(value, str | bool) and hasattr(value, "__float__")


def _is_number(value: Any) -> bool:
    return _is_number_object(value) or (isinstance(value, str) and bool(_LOOKS_NUMERIC.fullmatch(value)))


def _as_numbers(factor: Factor, name: Any) -> Array:
    if text := [level for level in factor.used_levels() if not _is_number(level)]:
        raise DataError(
            f"Column {name!r} must hold numbers, but has {_first_cells(factor, text)}. "
            "Replace such cells with a number, or leave them empty if they are missing."
        )
    return np.array([*(float(level) if _is_number(level) else np.nan for level in factor.levels), np.nan])[factor.codes]


def _refuse_numbers_as_text(factor: Factor, used: Sequence[Any], name: Any, declared: bool) -> None:
    """A measurement with a stray word in it must not become a factor with a level for each value."""
    numbers = [level for level in used if _is_number(level)]
    text = [level for level in used if not _is_number(level)]
    remedy = f"If its values are labels, write C({name}) in the formula."
    if text and len(numbers) >= max(2, min(len(text), FEW_LEVELS)):
        raise DataError(
            f"Column {name!r} holds numbers, but also {_first_cells(factor, text)}. "
            f"Replace such cells with a number, or leave them empty if they are missing. {remedy}"
        )
    if len(used) <= FEW_LEVELS:
        return
    if not text and (declared or any(re.match(r"0[0-9]", str(level)) for level in used)):
        return  # site codes such as 006
    if 2 * sum(bool(_MEASUREMENT.fullmatch(str(level))) for level in used) > len(used):
        raise DataError(
            f"Column {name!r} holds {len(used)} different numbers as text, such as {_first_cells(factor, used)}. "
            f"Convert it to plain numbers. {remedy}"
        )


def _refuse_near_twins(factor: Factor, name: Any) -> None:
    seen: dict[str, Any] = {}
    for level in factor.levels:
        twin = seen.setdefault(look_of(level), level)
        if twin is not level:
            raise DataError(
                f"Column {name!r} has both {_first_cells(factor, [twin, level])}. Spell them alike if they are "
                "one level; if they are two, rename one or make the column a pandas categorical."
            )
