"""R's .rda and .rds files.

rdata parses the file, but each column is converted here: its own conversion merges columns that share a name, takes
64-bit integers for floats, drops dates and labels, and fails on whatever else a workspace holds.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from followup.errors import DataError
from followup.tables.labelled import with_value_labels, without_missing_codes
from followup.tables.options import Options, choose


def read_r(content: bytes, options: Options) -> pd.DataFrame:
    from rdata.parser import parse_data

    # The parser tells the two formats apart by their content, and uses the ending only to warn of a mismatch.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        parsed = parse_data(content)
    reader = _Reader(options, options.encoding or parsed.extra.encoding or "utf-8")
    tables = reader.tables(parsed.object)
    return reader.frame(tables[choose("object", options.object, list(tables))])


class _Reader:
    def __init__(self, options: Options, encoding: str) -> None:
        from rdata.conversion import SimpleConverter

        self.options = options
        self.converter = SimpleConverter(default_encoding=encoding)

    def values(self, node: Any) -> Any:
        """A vector or symbol without its attributes."""
        values = self.converter.convert(replace(node, attributes=None))
        if isinstance(values, np.ndarray) and values.dtype.kind in "OS" and any(isinstance(v, bytes) for v in values):
            raise DataError('The text in the file has an unknown encoding. State it, as in encoding="cp1252".')
        return values

    def pairs(self, node: Any) -> dict[str, Any]:
        """The named items of a pairlist, which is how R stores a workspace and attributes."""
        items = {}
        while node is not None and node.info.type.name == "LIST":
            items[str(self.values(node.tag))], node = node.value
        return items

    def attribute(self, node: Any, name: str) -> list[Any]:
        found = self.pairs(node.attributes).get(name)
        return [] if found is None else np.asarray(self.values(found)).tolist()

    def tables(self, node: Any, name: str = "", depth: int = 0) -> dict[str, Any]:
        """The data frames in a workspace or a list, by the names that R would use."""
        kind = node.info.type.name
        if kind == "VEC" and "data.frame" in self.attribute(node, "class"):
            return {name or "data": node}
        items = self.pairs(node) if kind == "LIST" else {}
        if kind == "VEC" and depth < 2 and not self.attribute(node, "class"):
            keys = self.attribute(node, "names") or [""] * len(node.value)
            items = {key or str(place + 1): node.value[place] for place, key in enumerate(keys)}
        found: dict[str, Any] = {}
        for key, item in items.items():
            found |= self.tables(item, f"{name}${key}" if name else key, depth + 1)
        return found

    def frame(self, node: Any) -> pd.DataFrame:
        names = [str(name) for name in self.attribute(node, "names")]
        columns = [self.column(name, item) for name, item in zip(names, node.value, strict=True)]
        frame = pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis=1)
        labels = zip(names, (self.attribute(item, "label") for item in node.value), strict=True)
        frame.attrs["labels"] = {name: str(label[0]) for name, label in labels if label and label[0]}
        return frame

    def column(self, name: str, node: Any) -> pd.Series:
        kind, classes = node.info.type.name, self.attribute(node, "class")
        if kind not in ("LGL", "INT", "REAL", "STR") or np.prod(self.attribute(node, "dim")[1:]) > 1:
            raise DataError(f"Column {name!r} is a list or a matrix. In R, drop it or split it into plain columns.")
        values = self.values(node)
        if kind == "STR":
            column = pd.Series(values.tolist(), dtype=None if len(values) else object)
        elif "integer64" in classes:  # bit64 keeps the integer in the bits of a float, and the smallest is NA
            integers = np.ascontiguousarray(values, dtype=float).view(np.int64)
            return pd.Series(pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min))
        else:
            column = pd.Series(
                np.ma.filled(values.astype(float), np.nan) if np.ma.is_masked(values) else np.array(values)
            )
        if "factor" in classes:
            levels = self.attribute(node, "levels")
            named = [level for level in levels if level is not None]  # addNA() makes a level of missing values
            places = np.array([-1, *pd.Index(named, dtype=object).get_indexer(pd.Index(levels, dtype=object))])
            codes = places[column.fillna(0).to_numpy(dtype=int)]
            return pd.Series(pd.Categorical.from_codes(codes, named, ordered="ordered" in classes))
        if "Date" in classes or "POSIXct" in classes:
            seconds = column.where(np.isfinite(column)) * (86_400.0 if "Date" in classes else 1.0)
            return pd.Series((seconds * 1e6).round().to_numpy().astype("datetime64[us]"))
        return self.labelled(column.rename(name), node) if "labels" in self.pairs(node.attributes) else column

    def labelled(self, column: pd.Series, node: Any) -> pd.Series:
        """A column that haven brought from SAS, Stata or SPSS."""
        names = self.attribute(self.pairs(node.attributes)["labels"], "names")
        ranges = [(code, code) for code in self.attribute(node, "na_values")]
        ranges += [tuple(span) for span in [self.attribute(node, "na_range")] if span]
        column, labels = without_missing_codes(
            column, dict(zip(self.attribute(node, "labels"), names, strict=False)), ranges
        )
        return with_value_labels(column, labels, self.options, ordered=False)
