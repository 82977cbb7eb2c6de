"""Writes the .xls and .ods files beside it. Needs xlwt and odfpy, which the tests do not."""

from pathlib import Path

import pandas as pd
import xlwt

HERE = Path(__file__).parent
TRIAL = [["id", "arm", "week", "y"], ["007", "None", 1, 1.25], ["7", None, 4, None], ["8", "drug", 8, -3]]
MERGED = [["id", "week", "y"], [1, 1, 2.5], [2, 1, 3.5], [2, 4, 4.5]]

for name, rows in {"trial": TRIAL, "merged": MERGED}.items():
    book = xlwt.Workbook()
    sheet = book.add_sheet("data", cell_overwrite_ok=True)
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    frame = pd.DataFrame(rows[1:], columns=rows[0])
    if name == "merged":
        sheet.write_merge(2, 3, 0, 0, 2)
        frame = frame.set_index(["id", "week"])
    book.save(str(HERE / f"{name}.xls"))
    frame.to_excel(HERE / f"{name}.ods", index=name == "merged", engine="odf")
