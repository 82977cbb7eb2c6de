"""Finding the table in a text file or a sheet: its header, its rows, and what stands around them."""

import re
import warnings
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median_high
from typing import Any

import numpy as np
import pandas as pd

from followup.errors import DataError, FollowupWarning, OptionError
from followup.tables.cells import MISSING, is_number, is_word
from followup.tables.columns import Column, decimal_mark, typed
from followup.tables.frames import require_columns
from followup.tables.options import Options

HEAD_ROWS = 200  # the header is looked for in these
_MOST_DETAILS = 12
_MOST_SUMMARIES = 6  # rows such as Mean, SD, Min and Max below a table
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$)")  # but not a spreadsheet's #REF!
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)


def find_header(head: Sequence[Sequence[Any]], stated: int | None) -> int:
    """The place of the row that names the columns, below any title, export details or headings over groups."""
    filled = [[cell for cell in row if cell != ""] for row in head]
    if not any(filled):
        raise DataError("The file is empty.")
    if stated is not None:
        if stated > len(head) or not filled[stated - 1]:
            raise OptionError(f"header={stated} points at no column names. Count the rows of the file from 1.")
        return stated - 1
    usual = median_high(len(cells) for cells in filled if cells)
    if sum(len(cells) > 1 for cells in filled) > 1:
        usual = max(usual, 2)  # however many rows hold an id alone
    used = [place for place, cells in enumerate(filled) if cells]
    header = next(place for place in used if 2 * len(filled[place]) > usual)
    for place, following in pairwise(used[used.index(header) + 1 :]):
        cells = filled[place]
        above_data = sum(map(is_word, filled[following])) < len(cells)
        names = above_data and all(map(is_word, cells)) and len(set(cells)) == len(cells)
        above = (row for row in filled[:place] if row and not str(row[0]).startswith("# "))
        fuller = len(cells) > max((len(set(row)) for row in above), default=0)
        # Above a table of two columns, export details such as "Rows, 139" are as wide as the header.
        set_apart = len(cells) == usual == 2 and not filled[place - 1] and place < _MOST_DETAILS
        if names and (fuller or set_apart):
            header = place
        elif len(cells) >= max(usual, 3) or not any(map(is_word, cells)):
            break  # the data have begun
    if all(map(is_number, filled[header])):
        raise DataError(
            f"Row {header + 1} holds numbers where the column names should be. Add a row of names above it, or give "
            f"header={header + 1} if these are the names."
        )
    return header


def assemble(
    names: list[str],
    columns: list[Column | np.ndarray],
    options: Options,
    where: Callable[[int], str],
    *,
    marks: frozenset[str] = frozenset(),
    semicolons: bool = False,
    written: Callable[[], np.ndarray] | None = None,
) -> pd.DataFrame:
    """The table without its empty rows and columns.

    An array is a column that was already read as numbers, with a decimal mark from `marks`. In it NA and an empty
    cell look alike, so `written` tells, when asked, which rows have anything written in them.
    """
    require_columns(pd.DataFrame(columns=names), options.text)
    blank = [column.blank[column.codes] if isinstance(column, Column) else np.isnan(column) for column in columns]
    filled = len(columns) - np.sum(blank, axis=0)
    if written is not None and not filled.all():
        filled = np.maximum(filled, written())
    rows = np.flatnonzero(filled)
    if options.rows is None and len(rows):
        rows = _without_notes(columns, rows, filled, where)
    rows = _without_comments(columns[0], rows, filled, where)[: options.rows]
    if options.rows is None and len(rows):
        _refuse_total(columns, rows, where)
    if not len(rows):
        raise DataError("The table has column names but no rows of data.")
    if len(rows) < len(filled):
        columns = [column.keep(rows) if isinstance(column, Column) else column[rows] for column in columns]

    numeric = [column for column in columns if isinstance(column, Column) and column.mostly_numbers()]
    in_file = set(marks).union(*(column.proofs() for column in numeric))
    table, headings = {}, []
    for place, (name, column) in enumerate(zip(names, columns, strict=True)):
        if not name and blank[place][rows].all():
            continue
        headings.append(name or f"column{place + 1}")
        if isinstance(column, Column):
            decimal = options.decimal or "."
            if options.decimal is None and column in numeric:
                decimal = decimal_mark(column, in_file, semicolons, lambda row: where(rows[row]))
            column = typed(column, decimal)
        table[place] = column
    return pd.DataFrame(table, copy=False).set_axis(headings, axis=1)


def _cells_of(columns: list[Column | np.ndarray], row: int) -> list[Any]:
    """The cells of one row, with None for those that are missing."""
    cells = [column.cells[column.codes[row]] if isinstance(column, Column) else column[row] for column in columns]
    return [None if pd.isna(cell) or cell in MISSING else cell for cell in cells]


def _without_notes(
    columns: list[Column | np.ndarray], rows: np.ndarray, filled: np.ndarray, where: Callable[[int], str]
) -> np.ndarray:
    """Leave out footnotes: last rows that hold nothing but a phrase in the first column."""
    end = len(rows)
    top = _cells_of(columns, rows[0])
    first = next((place for place, cell in enumerate(top) if cell is not None), 0)
    while end > 1 and filled[rows[end - 1]] == 1 < filled[rows[0]]:
        cell = _cells_of(columns, rows[end - 1])[first]
        if not is_word(cell):
            break
        full = rows[filled[rows] > 1][:HEAD_ROWS]
        labels = [str(_cells_of([columns[first]], row)[0]) for row in full]
        wordier = cell.count(" ") > max(label.count(" ") for label in labels) + 1
        marked = cell[0] in "*#`" and not any(label[0] == cell[0] for label in labels)
        if not (wordier or marked):
            break
        end -= 1
    if end < len(rows):
        message = f"Left out {len(rows) - end} row(s) of notes below the table, from {where(rows[end])}."
        warnings.warn(message, FollowupWarning, stacklevel=5)
    return rows[:end]


def _without_comments(
    first: Column | np.ndarray, rows: np.ndarray, filled: np.ndarray, where: Callable[[int], str]
) -> np.ndarray:
    """Leave out lines that start with #, unless most do, as with the ids #1 and #2."""
    if not isinstance(first, Column) or first.values is not None or first.verbatim:
        return rows
    marked = np.array([isinstance(cell, str) and bool(_COMMENT.match(cell)) for cell in first.cells], dtype=bool)
    comment = marked[first.codes[rows]]
    if not 0 < 2 * comment.sum() < len(rows):
        return rows
    for row in rows[comment]:
        cell = first.cells[first.codes[row]]
        if filled[row] > 1 and 2 * filled[row] > filled.max():
            raise DataError(
                f"The row that starts with {cell!r} ({where(row)}) could be data or a comment. Delete the row or "
                f"its #, or give text=[{first.name!r}] to keep it as it is."
            )
    message = f"Left out {comment.sum()} comment line(s) among the data, from {where(rows[comment][0])}."
    warnings.warn(message, FollowupWarning, stacklevel=5)
    return rows[~comment]


def _refuse_total(columns: list[Column | np.ndarray], rows: np.ndarray, where: Callable[[int], str]) -> None:
    for place in range(max(2, len(rows) - _MOST_SUMMARIES), len(rows)):
        row = rows[place]
        for column, cell in zip(columns, _cells_of(columns, row), strict=True):
            if not (isinstance(column, Column) and isinstance(cell, str) and _TOTAL.fullmatch(cell)):
                continue
            if np.count_nonzero(column.codes == column.codes[row]) == 1:
                raise DataError(
                    f"A row at the end ({where(row)}) says {cell!r} and would be analysed as data. Delete it, or "
                    f"give rows={place} to stop above it or rows={len(rows)} to keep it."
                )
