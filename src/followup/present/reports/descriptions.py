"""The sections of a report on a plain table of data."""

import pandas as pd

from followup.present.readings.descriptions import DataReader
from followup.present.reports.document import Content, Paragraph
from followup.present.reports.drawing import draw
from followup.present.reports.tabulating import narrow, tabulate

MOST_HISTOGRAMS = 8


def add_description(content: Content, reader: DataReader) -> str:
    data, wording = reader.data, reader.wording
    gaps = data.isna()
    complete = f" {int((~gaps.any(axis=1)).sum()):,} rows have a value in every column."
    content.finding.append(Paragraph(reader.size + complete, lead=True))
    distinct = [column.nunique() for _, column in data.items()]
    columns = pd.DataFrame(
        {
            "Column": [wording.title(name) for name in data.columns],
            "Holds": [
                "numbers" if dtype.kind in "iuf" else "labels" if dtype.kind in "Ob" else "times"
                for dtype in data.dtypes
            ],
            "Distinct values": distinct,
            "missing": gaps.sum().to_numpy(),
        }
    )
    content.data.append(tabulate("The columns.", columns, wording))
    names = reader.description["variable"]
    description = reader.description.assign(variable=[wording.title(name) for name in names])
    table = tabulate(
        "The numeric columns.", description, wording, labels=reader.groups, note="Q1 and Q3 are the quartiles."
    )
    content.data += narrow(table)
    drawn = list(dict.fromkeys(names[reader.description["mean"].notna()]))
    by = reader.groups[0] if reader.groups else None
    content.figures += [draw("histogram", wording, data, name, by=by) for name in drawn[:MOST_HISTOGRAMS]]
    if len(drawn) > MOST_HISTOGRAMS:
        content.figures.append(Paragraph(f"These are the first {MOST_HISTOGRAMS} of {len(drawn):,} numeric columns."))
    return "Description of the data"
