"""SAS, Stata and SPSS files, and the value labels that they share with R's haven."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from followup.errors import FollowupWarning
from followup.tables.options import Options, choose

_MEMBER = re.compile(rb"HEADER RECORD\*{7}MEMB(?:ER |V8 ) HEADER RECORD!{7}")
_MISSING_CODE = re.compile(r"-?[789]+|-1")


def read_sas(content: bytes, options: Options) -> pd.DataFrame:
    return _read("read_sas7bdat", content, options)


def read_stata(content: bytes, options: Options) -> pd.DataFrame:
    return _read("read_dta", content, options)


def read_spss(content: bytes, options: Options) -> pd.DataFrame:
    return _read("read_sav", content, options, user_missing=True)


def read_transport(content: bytes, options: Options) -> pd.DataFrame:
    """A transport file may hold several data sets, and the library would read the later ones as rows of the first."""
    starts = [match.start() for match in _MEMBER.finditer(content) if match.start() % 80 == 0]
    members = {}
    for start, end in zip(starts, [*starts[1:], len(content)], strict=False):
        length = 32 if b"MEMBV8" in content[start : start + 80] else 8
        members[content[start + 168 : start + 168 + length].decode("latin-1").strip("\0 ")] = slice(start, end)
    if members:
        content = content[: starts[0]] + content[members[choose("object", options.object, list(members))]]
    return _read("read_xport", content, options)


def _read(reader: str, content: bytes, options: Options, **settings: Any) -> pd.DataFrame:
    import pyreadstat

    frame, meta = getattr(pyreadstat, reader)(
        io.BytesIO(content), encoding=options.encoding, dates_as_pandas_datetime=True, **settings
    )
    frame.attrs["labels"] = {name: label for name, label in meta.column_names_to_labels.items() if label}
    for name in frame.columns:
        column = frame[name]
        ranges = [(span["lo"], span["hi"]) for span in (meta.missing_ranges or {}).get(name, [])]
        labels = meta.variable_value_labels.get(name, {})
        column, labels = without_missing_codes(column, labels, ranges)
        ordinal = (meta.variable_measure or {}).get(name) == "ordinal"
        frame[name] = _whole(with_value_labels(column, labels, options, ordered=ordinal))
    return frame


def _whole(column: pd.Series) -> pd.Series:
    """These formats store ids and visits as floats, which would print as 1.0."""
    if column.dtype.kind == "f" and ((column % 1 == 0) & (column.abs() <= 2**53)).all():
        return column.astype(np.int64)
    return column


def without_missing_codes(
    column: pd.Series, labels: Mapping[Any, str], ranges: list[tuple[Any, Any]]
) -> tuple[pd.Series, Mapping[Any, str]]:
    """Blank the codes that SPSS declares missing, such as 99 for "refused", and drop their labels."""
    for low, high in ranges:
        column = column.mask(column == low if low == high else column.between(low, high))
        labels = {code: label for code, label in labels.items() if not low <= code <= high}
    return column, labels


def _warn_of_missing_codes(name: Any, seen: set[float], labels: Mapping[Any, str]) -> None:
    """A labelled code such as -99, apart from the measurements, seldom is one, though the file does not say so."""
    measured = seen - labels.keys()
    for code in sorted(seen & labels.keys()):
        if _MISSING_CODE.fullmatch(f"{code:.15g}") and not min(measured) - 1 <= code <= max(measured) + 1:
            message = (
                f"Column {name!r} has the code {code:.15g}, labelled {labels[code]!r}, which counts as a number. "
                "If it marks a missing value, list it in the option `missing` of read, or in --na."
            )
            warnings.warn(message, FollowupWarning, stacklevel=2)


def with_value_labels(column: pd.Series, labels: Mapping[Any, str], options: Options, *, ordered: bool) -> pd.Series:
    """A categorical in the order of the codes, unless most codes have no label, as on a scale with named ends."""
    if not labels or not options.value_labels:
        return column
    if column.dtype.kind == "O" and pd.api.types.infer_dtype(column) != "string":
        column = pd.to_numeric(column)  # pyreadstat holds integers with gaps as objects
    textual = column.dtype.kind == "O"
    column = column.mask(column.isin([*options.missing, ""]))
    # Stata's labelled missing values, .a to .z, come as texts, and haven's as NaN.
    labels = {
        code: label
        for code, label in labels.items()
        if isinstance(code, str) == textual and code == code and code not in options.missing
    }
    seen = set(column.dropna().unique().tolist())
    if 2 * len(seen & labels.keys()) < max(len(seen), 1):
        if not textual:
            _warn_of_missing_codes(column.name, seen, labels)
        return column
    codes = sorted(seen | labels.keys())
    spelled = [code if textual else f"{code:.15g}" for code in codes]
    levels = [labels.get(code, "").strip() or text for code, text in zip(codes, spelled, strict=True)]
    counts = Counter(levels)
    levels = [level if counts[level] == 1 else f"{level} ({text})" for level, text in zip(levels, spelled, strict=True)]
    places = pd.Index(codes).get_indexer(column)
    return pd.Series(pd.Categorical.from_codes(places, levels, ordered=ordered), index=column.index)
