"""Reading a table from a file, by the reader that its ending calls for."""

import gzip
import hashlib
import io
from collections.abc import Callable, Iterable
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from followup.errors import DataError, FollowupError, LimitError, as_list, import_extra, listing, suggestion
from followup.tables.cells import tidy
from followup.tables.delimited import read_delimited
from followup.tables.frames import plain_integers
from followup.tables.labelled import read_sas, read_spss, read_stata, read_transport
from followup.tables.options import Options
from followup.tables.r_files import read_r
from followup.tables.workbooks import read_workbook

MOST_BYTES = 2_000_000_000


def _read_parquet(content: bytes, options: Options) -> pd.DataFrame:
    parquet = import_extra("pyarrow.parquet", "parquet", "Reading Parquet")
    arrow = import_module("pyarrow")
    table = parquet.ParquetFile(arrow.BufferReader(content)).read()
    # By default, long integers with gaps would become floats and lose digits.
    frame = table.to_pandas(
        types_mapper={arrow.int64(): pd.Int64Dtype(), arrow.uint64(): pd.UInt64Dtype()}.get, date_as_object=False
    )
    for field in table.schema:
        # The levels of a Polars Categorical stand in the order in which Polars met them, which means nothing.
        if any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or {}):
            frame[field.name] = frame[field.name].astype(object)
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    return frame


class _Format(NamedTuple):
    name: str
    endings: str
    reader: Callable[[bytes, Options], pd.DataFrame]
    options: str


_FORMATS = [
    _Format("CSV", ".csv .tsv .txt .tab .dat", read_delimited, "encoding delimiter decimal header rows text"),
    _Format("Excel", ".xlsx .xlsm .xls .ods", read_workbook, "sheet decimal header rows text"),
    _Format("Parquet", ".parquet .pq", _read_parquet, ""),
    _Format("SAS", ".sas7bdat", read_sas, "encoding"),
    _Format("SAS transport", ".xpt", read_transport, "object encoding"),
    _Format("Stata", ".dta", read_stata, "encoding value_labels"),
    _Format("SPSS", ".sav .zsav", read_spss, "encoding value_labels"),
    _Format("R", ".rda .rdata .rds", read_r, "object encoding value_labels"),
]
_FORMAT_OF = {ending: kind for kind in _FORMATS for ending in kind.endings.split()}


def read(
    path: str | PathLike[str],
    *,
    sheet: str | None = None,
    object: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    rows: int | None = None,
    missing: Iterable[str | float] | str | float | None = None,
    text: Iterable[str] | str | None = None,
    value_labels: bool = True,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, SAS, Stata, SPSS or R file into a DataFrame.

    `sheet` and `object` name the table where a file holds several. `encoding`, `delimiter`, `decimal` and `header`
    (the row of the column names, counted from 1) are found from the file unless given. `rows` keeps only that many
    rows of data, `missing` lists further marks of a missing value, and `text` names columns to keep as typed.
    `value_labels=False` keeps the codes of labelled columns.

    `attrs["source"]` records the path, the checksum and the options, and `attrs["labels"]` any variable labels.
    """
    if not isinstance(path, str | PathLike):
        raise DataError(f"path must be the name of a file, not {type(path).__name__}.")
    markers, verbatim = (() if given is None else tuple(as_list(given)) for given in (missing, text))
    options = Options(sheet, object, encoding, delimiter, decimal, header, rows, markers, verbatim, value_labels)
    file = Path(path).expanduser()
    stored = _load(file)
    kind = _format(file)
    options.allow_only([*kind.options.split(), "missing"], kind.name)
    try:
        frame = kind.reader(_unpacked(stored), options)
    except FollowupError as error:
        error.args = (f"{file.name}: {error}",)
        raise
    except (MemoryError, Warning):
        raise
    except Exception as error:  # each library has exceptions of its own for a damaged file
        remedy = (
            "State the encoding, as in encoding='cp1252'." if _about_text(error) else "Is it whole, and of that kind?"
        )
        raise DataError(f"{file.name} cannot be read in the {kind.name} format ({error}). {remedy}") from error
    if frame.empty:
        raise DataError(f"{file.name}: The table has no rows of data.")

    from_text = kind.reader in (read_delimited, read_workbook)
    columns = [_plain(column, markers, from_text) for _, column in frame.reset_index(drop=True).items()]
    table = pd.DataFrame(dict(enumerate(columns)))  # a copy, since views of pandas' arrays are read-only
    table.columns = [tidy(str(name)) for name in frame.columns]
    digest = hashlib.sha256(stored).hexdigest()
    table.attrs["source"] = {
        "path": str(path),
        "resolved": str(file.resolve()),
        "sha256": digest,
        "options": options.stated(),
    }
    if labels := frame.attrs.get("labels"):
        table.attrs["labels"] = labels
    return table


def _about_text(error: Exception) -> bool:
    return isinstance(error, UnicodeError) or "encoding" in str(error)


def _format(file: Path) -> _Format:
    ending = Path(file.name.lower().removesuffix(".gz")).suffix
    if ending not in _FORMAT_OF:
        raise DataError(f"Cannot tell the format of {file.name}. End its name with one of {listing(_FORMAT_OF, 30)}.")
    return _FORMAT_OF[ending]


def _load(file: Path) -> bytes:
    try:
        if file.is_dir():
            raise DataError(f"{file} is a folder. Give the name of a file.")
        _check_size(file.stat().st_size)
        return file.read_bytes()
    except FileNotFoundError as error:
        nearby = [other.name for other in file.parent.glob("*") if other.suffix.lower() in {*_FORMAT_OF, ".gz"}]
        hint = f" {suggestion(file.name, sorted(nearby))}" if nearby else ""
        raise DataError(f"There is no file {file}.{hint}") from error
    except OSError as error:
        raise DataError(f"Cannot read {file}: {error.strerror}.") from error


def _unpacked(content: bytes) -> bytes:
    if not content:
        raise DataError("The file is empty.")
    if not content.startswith(b"\x1f\x8b"):
        return content
    unpacked = io.BytesIO()
    with gzip.GzipFile(fileobj=io.BytesIO(content)) as stream:
        while chunk := stream.read(2**24):
            _check_size(unpacked.tell() + len(chunk))
            unpacked.write(chunk)
    return unpacked.getvalue()


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise LimitError(f"The data are over the limit of {MOST_BYTES:,} bytes. Save only the columns that you need.")


def _plain(column: pd.Series, markers: tuple[Any, ...], from_text: bool) -> pd.Series:
    """The same few types whatever the format, with the caller's marks of a missing value blanked."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        spelled = {str(marker) for marker in markers}
        return column.cat.remove_categories([level for level in column.cat.categories if str(level) in spelled])
    if column.dtype.kind == "O":
        content = pd.api.types.infer_dtype(column)
        if content == "string" and not from_text:
            codes, labels = pd.factorize(column)
            blank = {"", *map(str, markers)}
            tidied = [np.nan if label in blank else label for label in map(tidy, labels)]
            return pd.Series(pd.Series([*tidied, np.nan]).array.take(codes))
        if content not in ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"):
            return column
        column = plain_integers(column) if content == "integer" else column.astype(float)
    if column.dtype.kind in "iuf" and markers:
        codes = [float(marker) for marker in markers if not isinstance(marker, str) or _is_float(marker)]
        column = column.astype("Int64" if column.dtype.kind == "i" else column.dtype).mask(column.isin(codes))
    if column.dtype.kind in "iu":
        return plain_integers(column)
    if column.dtype.kind == "b":
        return column.astype(float if column.hasnans else bool)
    return column.astype(float) if column.dtype.kind == "f" else column


def _is_float(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
