"""Accepting a table from the caller, and checking the names of its columns."""

import sys
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from followup.errors import DataError, as_list, listing, suggestion


def as_frame(data: Any) -> pd.DataFrame:
    """A pandas DataFrame as it is, or one made from a Polars frame or a mapping of columns."""
    if isinstance(data, pd.DataFrame):
        return data
    polars = sys.modules.get("polars")  # whoever holds a Polars frame has imported it
    if polars is not None and isinstance(data, polars.DataFrame | polars.LazyFrame):
        eager = data.lazy().collect()
        return pd.DataFrame({column.name: _from_polars(column, polars) for column in eager.get_columns()})
    if isinstance(data, Mapping):
        try:
            return pd.DataFrame(dict(data))
        except (ValueError, TypeError) as error:
            raise DataError(f"The mapping does not hold columns of one length: {error}") from error
    remedy = " Read the file first, with followup.read(path)." if isinstance(data, str | PathLike) else ""
    raise DataError(
        f"data must be a pandas or Polars DataFrame, or a mapping of columns, not {type(data).__name__}.{remedy}"
    )


def _from_polars(column: Any, polars: Any) -> Any:
    """One column by way of NumPy, because Polars' own to_pandas needs pyarrow."""
    dtype = column.dtype
    if isinstance(dtype, polars.Enum):
        codes = column.to_physical().cast(polars.Int64).fill_null(-1).to_numpy()
        return pd.Categorical.from_codes(codes, dtype.categories.to_list(), ordered=True)
    if isinstance(dtype, polars.Categorical):
        column = column.cast(polars.String)
    elif dtype.is_decimal():
        column = column.cast(polars.Float64)
    elif dtype.is_nested():
        return pd.Series(column.to_list(), dtype=object)
    elif dtype.is_integer() and column.null_count():
        return plain_integers(pd.Series(column.to_list(), dtype=object))
    return column.to_numpy(writable=True)


def plain_integers(column: pd.Series) -> pd.Series:
    """Whole numbers that may have gaps, as int64 or float64; as text where a float would lose digits."""
    present = column.dropna()
    largest = max(-int(present.min()), int(present.max())) if len(present) else 0
    if len(present) == len(column) and largest < 2**63:
        return column.astype(np.int64)
    if largest <= 2**53:
        return column.astype(np.float64)
    return column.astype(object).map(str, na_action="ignore").where(column.notna())


def require_columns(frame: pd.DataFrame, names: Iterable[Any]) -> None:
    """Refuse a name that the table lacks, offering the nearest one, or that it holds twice."""
    columns = frame.columns.tolist()
    counts = Counter(columns)
    for name in as_list(names):
        if not isinstance(name, Hashable) or not counts[name]:
            raise DataError(f"The data have no column {name!r}. {suggestion(name, columns)}")
        if counts[name] > 1:
            places = [place for place, column in enumerate(columns, start=1) if column == name]
            raise DataError(f"Columns {listing(places)} are all named {name!r}. Give each a name of its own.")


def look_of(label: Any) -> str:
    """Labels with the same look, such as "Placebo" and "placebo ", are probably one label typed in two ways."""
    return " ".join(unicodedata.normalize("NFKC", str(label)).casefold().split()).rstrip(".")
