"""Writing files whole or not at all, and never over the input."""

import io
import os
import re
import secrets
from collections.abc import Iterable, Mapping
from datetime import date
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from followup.errors import DataError, LimitError, OptionError
from followup.tables.frames import as_frame

FilePath = str | os.PathLike[str]

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LENGTH, _SHEET_NAME_LENGTH = 1_048_575, 16_384, 32_767, 31


def write_whole(path: FilePath, content: bytes, *, protect: Iterable[FilePath | None] | FilePath = ()) -> Path:
    """Write `content` so that `path` holds either all of it or what it held before, and return the path.

    A path that is one of the files in `protect`, by any name or link, is refused.
    """
    target = check_path(path, protect=protect)
    try:
        scratch = target.with_name(f".followup-{secrets.token_hex(8)}.part")
        try:
            with scratch.open("xb") as stream:
                if target.exists():
                    scratch.chmod(target.stat().st_mode & 0o777)
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise _cannot_write(path, error) from error
    return Path(path).expanduser()


def _as_paths(protect: Iterable[FilePath | None] | FilePath) -> list[Path]:
    paths = [protect] if isinstance(protect, str | os.PathLike) else protect
    return [Path(path).expanduser() for path in paths if path is not None]


def check_path(path: FilePath, *, protect: Iterable[FilePath | None] | FilePath = ()) -> Path:
    """Refuse a path that cannot or must not be written, and return the file that it stands for."""
    given = Path(path).expanduser()
    try:
        target = Path(os.path.realpath(given))  # a link stays a link, and its target is replaced
        _check_target(given, target, protect)
    except OSError as error:
        raise _cannot_write(path, error) from error
    return target


def check_table_path(path: FilePath, *, protect: Iterable[FilePath | None] | FilePath = ()) -> None:
    """Refuse what `save_table` would, before the table is computed."""
    if Path(path).suffix.lower() not in (".csv", ".tsv", ".xlsx"):
        raise OptionError(f"Cannot tell the format of {path}. End the name with .csv, .tsv or .xlsx.")
    check_path(path, protect=protect)


def _cannot_write(path: FilePath, error: OSError) -> OptionError:
    return OptionError(f"Cannot write {path}: {error.strerror}. Choose another place.")


def _check_target(given: Path, target: Path, protect: Iterable[FilePath | None] | FilePath) -> None:
    if not target.parent.is_dir():
        raise OptionError(f"Cannot write {given}: there is no folder {given.parent}. Create it first.")
    if not target.exists():
        return
    if not target.is_file():
        raise OptionError(f"Cannot write {given}: it is a folder or a device. Give the name of a file.")
    for source in _as_paths(protect):
        if source.exists() and target.samefile(source):
            raise OptionError(f"Writing {given} would overwrite the input {source}. Choose another name.")
    if not os.access(target, os.W_OK):
        raise OptionError(f"Cannot write {given}: the file is read-only. Choose another name.")


def save_table(table: Any, path: FilePath, *, protect: Iterable[FilePath | None] | FilePath = ()) -> Path:
    """Save a table as .csv, .tsv or .xlsx, or a mapping of names to tables as the sheets of one workbook.

    Labels stay text: in CSV and TSV, one that a spreadsheet would run as a formula gets a leading apostrophe.
    The file that a table was read from is never overwritten, nor any in `protect`.
    """
    several = isinstance(table, Mapping) and all(hasattr(value, "columns") for value in table.values())
    frames = {str(name): as_frame(value) for name, value in table.items()} if several else {"Table": as_frame(table)}
    if not frames:
        raise DataError("There is no table to save.")
    sources = [frame.attrs.get("source") for frame in frames.values()]
    inputs = [source.get(key) for source in sources if isinstance(source, dict) for key in ("path", "resolved")]
    frames = {name: _with_labels(frame) for name, frame in frames.items()}
    protect = [*_as_paths(protect), *inputs]
    check_table_path(path, protect=protect)
    ending = Path(path).suffix.lower()
    if ending == ".xlsx":
        content = _workbook(frames)
    elif len(frames) > 1:
        raise OptionError(f"{path} can hold one table, not {len(frames)}. Save them as .xlsx, or each on its own.")
    else:
        content = _delimited(next(iter(frames.values())), "," if ending == ".csv" else "\t")
    return write_whole(path, content, protect=protect)


def _with_labels(frame: pd.DataFrame) -> pd.DataFrame:
    """Row labels, such as the visits of a covariance matrix, become the first column; row numbers are dropped."""
    index = frame.index
    square = index.equals(frame.columns) and not isinstance(index, pd.RangeIndex)
    if square or any(name is not None for name in index.names) or not pd.api.types.is_integer_dtype(index):
        return frame.reset_index(allow_duplicates=True)
    return frame


def _delimited(frame: pd.DataFrame, delimiter: str) -> bytes:
    safe = frame.copy(deep=False)
    for place, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            codes, labels = pd.factorize(frame.iloc[:, place])
            safe.isetitem(place, np.array([*map(_inert, labels), None], dtype=object)[codes])
    header = [_inert(str(name)) for name in frame.columns]
    text = safe.to_csv(sep=delimiter, index=False, header=header, lineterminator="\r\n")
    # Excel takes a file for UTF-8 only if it starts with the byte-order mark.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _inert(label: Any) -> Any:
    runs = isinstance(label, str) and label.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{label}" if runs and not re.fullmatch(r"[+-]([0-9]+\.?[0-9]*([eE][+-]?[0-9]+)?)?", label) else label


def _workbook(frames: dict[str, pd.DataFrame]) -> bytes:
    import xlsxwriter

    for name, frame in frames.items():
        if len(frame) > _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
            raise LimitError(
                f"{name} has {len(frame):,} rows and {frame.shape[1]:,} columns, and a sheet holds {_SHEET_ROWS:,} "
                f"and {_SHEET_COLUMNS:,}. Save it as .csv."
            )
    buffer = io.BytesIO()
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss", "remove_timezone": True}
    with xlsxwriter.Workbook(buffer, options) as book:
        bold = book.add_format({"bold": True})
        for name, frame in zip(_sheet_names(frames), frames.values(), strict=True):
            sheet = book.add_worksheet(name)
            for place, (heading, column) in enumerate(frame.items()):
                sheet.write_string(0, place, str(heading), bold)
                for row, (value, missing) in enumerate(zip(column.tolist(), column.isna(), strict=True), start=1):
                    if not missing:
                        _write_cell(sheet, row, place, value)
            sheet.freeze_panes(1, 0)
            sheet.autofit()
    return buffer.getvalue()


def _write_cell(sheet: Any, row: int, place: int, value: Any) -> None:
    """Each type by its own call, because the general write() turns text into formulas and links."""
    if isinstance(value, bool | np.bool_):
        sheet.write_boolean(row, place, bool(value))
    elif isinstance(value, Real) and abs(float(value)) < (1e15 if isinstance(value, Integral) else np.inf):
        sheet.write_number(row, place, value)  # Excel keeps 15 digits, so a longer id goes in as text
    elif isinstance(value, date):
        sheet.write_datetime(row, place, value)
    elif len(text := str(value)) > _CELL_LENGTH:
        raise LimitError(f"Row {row} has a text of {len(text):,} characters, too long for a sheet. Save it as .csv.")
    else:
        sheet.write_string(row, place, text)


def _sheet_names(names: Iterable[str]) -> list[str]:
    """The names as Excel allows them: short, distinct whatever the case, and without some punctuation."""
    allowed: list[str] = []
    for name in names:
        stem = sheet = re.sub(r"[\[\]:*?/\\\x00-\x1f]", " ", name)[:_SHEET_NAME_LENGTH].strip("' ") or "Table"
        copies = 1
        while sheet.casefold() in [taken.casefold() for taken in allowed]:
            copies += 1
            sheet = f"{stem[: _SHEET_NAME_LENGTH - len(str(copies)) - 1]} {copies}"
        allowed.append(sheet)
    return allowed
