"""CSV, TSV and their relatives."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from followup.errors import DataError, FollowupWarning
from followup.tables.cells import DOTTED_ID, MISSING, NUMBER, tidy
from followup.tables.columns import Column
from followup.tables.layout import HEAD_ROWS, assemble, find_header
from followup.tables.options import Options

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_DELIMITERS = "\t;|,"  # a tie goes to the first, because commas also stand in numbers and names
_SNIFFED_LINES = 60
_QUOTED_NAMES = re.compile(r'"[^"]*"( "[^"]*")+')  # the first line that R's write.table() gives by default
# From pandas 3.1 the parser always rounds correctly, and the option is deprecated.
_EXACT_FLOATS = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}
_DECIMAL = {mark: re.compile(rf"-?[0-9]+[{mark}][0-9]+([eE][+-]?[0-9]+)?") for mark in ".,"}


def read_delimited(content: bytes, options: Options) -> pd.DataFrame:
    content = _as_utf8(content, options.encoding)
    delimiter = options.delimiter or _sniff(content)
    if delimiter == " ":
        content = b"\n".join(line.strip() for line in content.split(b"\n"))
    records = list(islice(_records(content, delimiter), HEAD_ROWS + (options.header or 0)))
    head = [cells for _, _, cells in records]
    header = find_header(head, options.header)
    names, sample = head[header], head[header + 1 :]
    width = max(map(len, head[header:]))

    def rows() -> Iterator[tuple[int, list[str]]]:
        """The line and cells of each row that the parser sees, which skips lines of spaces."""
        below = islice(_records(content, delimiter), header + 1, None)
        return ((line, cells) for line, _, cells in below if len(cells) > 1 or any(cells))

    def where(row: int) -> str:
        return f"line {next((line for line, _ in islice(rows(), row, None)), 'unknown')}"

    if not any(map(any, sample)):
        raise DataError("The table has column names but no rows of data.")
    stream = io.BytesIO(content)
    for _ in range(records[header][1]):
        stream.readline()
    start = stream.tell()
    if _has_row_names(names, sample, delimiter, quoted=content.startswith(b'"', start)):
        names = ["", *names]
    if delimiter == " ":
        _refuse_short_rows(rows(), len(names))
    mark, decimals = _decimal_columns(names, sample, options)

    def parse(numbers: set[int]) -> pd.DataFrame:
        stream.seek(start)
        try:
            return _parse(stream, delimiter, width, mark, numbers)
        except pd.errors.ParserError as error:
            _refuse_long_rows(rows(), len(names), width)
            if "Buffer overflow" not in str(error) or content.count(b'"') % 2:
                raise DataError(f"The table is malformed; look for a quote that is never closed. {error}") from error
        # Older pandas runs out of room while it pads many short rows.
        padded = io.StringIO()
        csv.writer(padded).writerows([*cells, *[""] * (width - len(cells))] for _, cells in rows())
        return _parse(io.BytesIO(padded.getvalue().encode()), ",", width, mark, numbers)

    def written() -> np.ndarray:
        texts = parse(set())
        return np.any([texts[place].isin(MISSING - {""}) for place in decimals], axis=0)

    parsed = parse(decimals)
    headings = [*names, *[""] * (width - len(names))]
    if b'"' in content and content.count(b"\n", start) > len(parsed):
        _refuse_swallowed_rows(parsed, headings, delimiter, options, where)
    columns = [_column(name, parsed.pop(place), options) for place, name in enumerate(headings)]
    if any(not column.blank.all() for column in columns[len(names) :]):
        _refuse_long_rows(rows(), len(names), width)
    marks = frozenset([mark] if any(isinstance(column, np.ndarray) for column in columns) else [])
    return assemble(
        headings, columns, options, where, marks=marks, semicolons=delimiter == ";", written=written if marks else None
    )


def _as_utf8(content: bytes, encoding: str | None) -> bytes:
    """The text in UTF-8, with plain line ends and without a byte-order mark or the NULs that pad some exports."""
    if encoding is None and (not content.isascii() or b"\0" in content):
        from chardet import detect

        encoding = detect(content, max_bytes=len(content), include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    if encoding is not None:
        try:
            content = content.decode(encoding).removeprefix("\ufeff").encode()
        except UnicodeError as error:
            raise DataError(
                f'The file is not text in {encoding} ({error}). Give its encoding, as in encoding="cp1250".'
            ) from error
    return content.replace(b"\0", b"").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _sniff(content: bytes) -> str:
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    lines = (line for line in io.BytesIO(content) if not line.isspace())
    sample = b"".join(islice(lines, _SNIFFED_LINES))[:100_000].decode(errors="ignore")
    texts = sample.splitlines()
    spaced = sum(" " in text.strip() and set(text).isdisjoint(_DELIMITERS) for text in texts)
    # Labels hold spaces too, so the space does not compete in the library's ranking.
    if 2 * spaced > len(texts) or (texts and _QUOTED_NAMES.fullmatch(texts[0])):
        return " "
    dialects = [SimpleDialect(delimiter, '"', "") for delimiter in _DELIMITERS if delimiter in sample]
    if len(dialects) < 2:
        return str(dialects[0].delimiter) if dialects else ","
    scores = ConsistencyDetector().compute_consistency_scores(sample, dialects)
    return str(max(dialects, key=lambda dialect: scores[dialect].Q or 0).delimiter)


def _records(content: bytes, delimiter: str) -> Iterator[tuple[int, int, list[str]]]:
    """The first line, the last line and the cells of each row."""
    reader = csv.reader((line.decode() for line in io.BytesIO(content)), delimiter=delimiter, skipinitialspace=True)
    last = 0
    try:
        for cells in reader:
            yield last + 1, reader.line_num, [tidy(cell) for cell in cells]
            last = reader.line_num
    except csv.Error as error:
        raise DataError(f"Line {last + 1} is no row of a table; look for a quote that is never closed.") from error


def _has_row_names(names: list[str], sample: list[list[str]], delimiter: str, *, quoted: bool) -> bool:
    """Whether the header is one name short because each row starts with a name of its own, as R writes tables."""
    rows = [row for row in sample if any(row)]
    firsts = {row[0] for row in rows}
    if len(firsts) < len(rows) or "" in firsts or any(len(row) != len(names) + 1 for row in rows):
        return False
    numbered = quoted and all(map(str.isdecimal, firsts))
    if not any(row[-1] for row in rows):
        if numbered:
            raise DataError(
                "Each row has one more cell than the header and ends in an empty one, so its first cell could be a "
                "row name or data. Add a name to the header, in front or at the end; in R, use row.names = FALSE."
            )
        return False
    # With commas or spaces, the surplus cell may well be half of a number or of a label.
    if not numbered and delimiter == "\t":
        message = f"The header is one name short, so the first cells ({rows[0][0]!r}, ...) were taken for row names."
        warnings.warn(message, FollowupWarning, stacklevel=4)
    return numbered or delimiter == "\t"


def _decimal_columns(names: list[str], sample: list[list[str]], options: Options) -> tuple[str, set[int]]:
    """The decimal mark, and the columns whose first rows prove it. The parser turns these into numbers itself."""
    found: dict[str, set[int]] = {".": set(), ",": set()}
    for mark, other in (".,", ",."):
        for place, name in enumerate(names):
            cells = [row[place] for row in sample if place < len(row) and row[place] not in MISSING]
            proofs = (_DECIMAL[mark].fullmatch(cell) and not NUMBER[other].fullmatch(cell) for cell in cells)
            if name not in options.text and any(proofs) and not all(map(DOTTED_ID.fullmatch, cells)):
                found[mark].add(place)
    mark = options.decimal or max(found, key=lambda mark: len(found[mark]))
    return mark, found[mark]


def _parse(stream: io.BytesIO, delimiter: str, width: int, mark: str, decimals: set[int]) -> pd.DataFrame:
    return pd.read_csv(
        stream,
        sep=delimiter,
        header=None,
        names=range(width),
        index_col=False,
        skipinitialspace=True,
        dtype={place: object for place in range(width) if place not in decimals},
        decimal=mark,
        keep_default_na=False,
        na_values={place: sorted(MISSING) for place in decimals},
        low_memory=False,  # in chunks, the parser would let a surplus cell pass in the first row of each
        **_EXACT_FLOATS,
    )


def _column(name: str, parsed: pd.Series, options: Options) -> Any:
    if parsed.dtype.kind == "f":
        return parsed.to_numpy()
    codes, distinct = pd.factorize(np.asarray(parsed.array, dtype=object))
    cells = distinct.tolist()
    if (absent := codes < 0).any():
        codes[absent] = len(cells)
        cells.append("")
    return Column(name, cells, codes, options)


def _refuse_swallowed_rows(
    parsed: pd.DataFrame, names: list[str], delimiter: str, options: Options, where: Callable[[int], str]
) -> None:
    """Two stray quotes in one column, such as ditto marks, make one cell of all the rows between them."""
    for place, name in enumerate(names):
        if parsed[place].dtype.kind != "O" or name in options.text or len(names) < 3:
            continue
        for row, cell in enumerate(parsed[place].tolist()):
            breaks = cell.count("\n") if isinstance(cell, str) else 0
            if breaks and cell.count(delimiter) == breaks * (len(names) - 1):
                raise DataError(
                    f"In column {name!r}, a quote in {where(row)} makes one cell of the next {breaks} row(s). Delete "
                    f"the quote, or give text=[{name!r}] if this is one cell."
                )


def _refuse_short_rows(rows: Iterator[tuple[int, list[str]]], named: int) -> None:
    """Between spaces an empty cell leaves no trace, and the cells after it would move to the left."""
    for line, cells in rows:
        if len(cells) < named and not cells[0].startswith("#"):
            raise DataError(
                f"Line {line} has {len(cells)} cells between spaces, but the header names {named}. Write NA for each "
                "missing value and put quotes around names that hold a space; or state delimiter= or header=."
            )


def _refuse_long_rows(rows: Iterator[tuple[int, list[str]]], named: int, width: int) -> None:
    for line, cells in rows:
        if any(cells[named:]) or len(cells) > width:
            raise DataError(
                f"Line {line} has {len(cells)} cells, but the header names {named}. Put quotes around any value that "
                "holds the delimiter, and give every column a name; or state delimiter= or header=."
            )
