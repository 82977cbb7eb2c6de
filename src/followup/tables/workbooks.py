"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from datetime import datetime, time
from typing import Any

import numpy as np
import pandas as pd

from followup.errors import DataError, LimitError
from followup.tables.cells import is_number, tidy
from followup.tables.columns import Column
from followup.tables.layout import HEAD_ROWS, assemble, find_header
from followup.tables.options import Options, choose

_MOST_CELLS = 100_000_000
_MERGED_DOWN = re.compile(rb'number-rows-spanned="(?!1")')


def read_workbook(content: bytes, options: Options) -> pd.DataFrame:
    from python_calamine import CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    likely = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if options.sheet is None and len(likely) > 1:
        opened = ((name, book.get_sheet_by_name(name, load_merged_cells=False)) for name in likely)
        likely = [name for name, sheet in opened if _holds_numbers(sheet)] or likely
    name = choose("sheet", options.sheet, [sheet.name for sheet in sheets], likely)
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges or []
    except MergedCellsNotSupported:  # in OpenDocument files, where a merged id would be lost from its later rows
        if _MERGED_DOWN.search(zipfile.ZipFile(io.BytesIO(content)).read("content.xml")):
            raise DataError("Cells that are merged down several rows cannot be read here. Save it as .xlsx.") from None
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    rows = _rows(sheet)
    header = find_header(rows[: HEAD_ROWS + (options.header or 0)], options.header)
    # A label merged down several rows, such as a subject's id, belongs to each of them.
    for (top, left), (bottom, right) in merged:
        if left == right < len(rows[0]) and top < len(rows) and (top > header or bottom == header):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]

    names = [str(cell) for cell in rows[header]]
    columns: list[Any] = []
    for place, heading in enumerate(names):
        codes, cells = pd.factorize(np.array([row[place] for row in rows[header + 1 :]], dtype=object))
        columns.append(Column(heading, cells.tolist(), codes, options))
    return assemble(names, columns, options, lambda row: f"row {header + 2 + row} of sheet {name!r}")


def _rows(sheet: Any, most: int | None = None) -> list[list[Any]]:
    """The cells from A1 on, so that rows have the numbers that the spreadsheet shows."""
    if sheet.end is not None and (cells := (sheet.end[0] + 1) * (sheet.end[1] + 1)) > _MOST_CELLS:
        raise LimitError(f"Sheet {sheet.name!r} spans {cells:,} cells; the limit is {_MOST_CELLS:,}. Save it as CSV.")
    rows = sheet.to_python(skip_empty_area=False, nrows=most, preserve_errors=True)
    return [[_plain(cell) for cell in row] for row in rows]


def _plain(cell: Any) -> Any:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) <= 2**53 else cell
    if isinstance(cell, str):
        return tidy(cell)
    if isinstance(cell, bool):
        return str(cell).upper()  # as the sheet shows it, and as it would stand in a CSV file
    if hasattr(cell, "value"):
        return cell.value  # an error such as #DIV/0!, which must not pass for a missed visit
    return cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell


def _holds_numbers(sheet: Any) -> bool:
    """Whether a sheet could be the data, and is not empty, a cover or a page of notes."""
    rows = [[cell for cell in row if cell != ""] for row in _rows(sheet, HEAD_ROWS)]
    return sum(len(cells) > 1 and any(map(is_number, cells)) for cells in rows) > 1
