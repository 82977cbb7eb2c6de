"""Result tables as a journal sets them: headings in words, one column for an interval, true minus signs."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd

from followup.display import format_table, shared_spreads
from followup.present import numbers
from followup.present.reports.document import Table
from followup.present.wording import Wording

MOST_ROWS = 200
MOST_COLUMNS = 12
MOST_LETTERS = 115  # in a row that a page still shows in legible type
_ON_ONE_SCALE = ("estimate", "std_error", "mean", "sd", "lower", "upper")
_HEADINGS = {
    "std_error": "SE",
    "sd": "SD",
    "df": "df",
    "df_num": "Numerator df",
    "p_value": "p",
    "q_value": "FDR",
    "prob_below": "P(below)",
    "prob_above": "P(above)",
    "mcse": "MCSE",
    "mcse_p_value": "MCSE of p",
    "rhat": "R-hat",
    "ess_bulk": "Bulk ESS",
    "ess_tail": "Tail ESS",
    "fmi": "FMI",
    "n": "n",
    "q1": "Q1",
    "q3": "Q3",
    "aic": "AIC",
    "aicc": "AICc",
    "bic": "BIC",
    "loglik": "Log-likelihood",
}
_WORDS = "term contrast estimate statistic lower upper mean median min max missing variable parameter strategy outcome"
_HEADINGS |= {word: word.capitalize() for word in _WORDS.split()}


def tabulate(
    caption: str,
    frame: pd.DataFrame,
    wording: Wording,
    *,
    labels: Collection[str] = (),
    interval: str | None = None,
    draws: int = 0,
    note: str = "",
) -> Table:
    """`labels` names the columns that hold the user's levels, and `interval` heads lower and upper together."""
    shown = frame.head(MOST_ROWS)
    text = format_table(shown)
    spread = next((name for name in ("std_error", "sd") if interval and name in shown.columns), None)
    spreads = [] if spread is None else shared_spreads(shown[spread])  # as in the sentences
    columns: list[tuple[str, list[str], bool]] = []
    for place, (name, values) in enumerate(shown.items()):
        name, cells = str(name), text.iloc[:, place].tolist()
        if name in labels:
            column = name if name in wording.columns else name.removesuffix("_")
            cells = ["" if pd.isna(value) else wording.level(column, value) for value in values]
            columns.append((wording.name(column), cells, False))
            continue
        if numeric := values.dtype.kind in "iuf":
            if name in _ON_ONE_SCALE and spreads:
                cells = [numbers.rounded([value], spread)[0] for value, spread in zip(values, spreads, strict=True)]
            elif name in ("p_value", "q_value"):
                cells = [numbers.p_value(value) for value in values]
            elif name in ("prob_below", "prob_above") and draws:
                cells = [numbers.share_of_draws(value, draws) for value in values]
            cells = [numbers.signed(cell) or numbers.EMPTY for cell in cells]
        if name == "upper" and interval:
            limits = zip(columns.pop()[1], cells, strict=True)
            columns.append((interval, [a if a == numbers.EMPTY else f"{a} to {b}" for a, b in limits], True))
        else:
            columns.append((_HEADINGS.get(name, name), cells, numeric))
    if len(frame) > MOST_ROWS:
        note = f"The first {MOST_ROWS} of {len(frame):,} rows. {note}".strip()
    header, cells_by_column, kinds = zip(*columns, strict=True)
    return Table(caption, header, list(zip(*cells_by_column, strict=True)), kinds, note)


def rename(table: Table, **headings: str) -> Table:
    """By the names of the result columns."""
    new = {_HEADINGS.get(name, name): text for name, text in headings.items()}
    header = [new.get(old, old) if numeric else old for old, numeric in zip(table.header, table.numeric, strict=True)]
    return replace(table, header=header)


def select(table: Table, places: Sequence[int]) -> Table:
    return replace(
        table,
        header=[table.header[place] for place in places],
        rows=[[row[place] for place in places] for row in table.rows],
        numeric=[table.numeric[place] for place in places],
    )


def narrow(table: Table) -> list[Table]:
    """A table too wide for a page, in parts that each repeat its leading labels."""
    width = len(table.header)
    if width <= MOST_COLUMNS:
        return [table]
    lead = min(max([*table.numeric, True].index(True), 1), 3)
    parts = -((lead - width) // (MOST_COLUMNS - lead))
    step = -((lead - width) // parts)
    return [
        replace(
            select(table, [*range(lead), *range(start, min(start + step, width))]),
            caption=f"{table.caption} Part {part} of {parts}.",
        )
        for part, start in enumerate(range(lead, width, step), start=1)
    ]


def side_by_side(tables: Sequence[Table], names: Sequence[str]) -> list[Table]:
    """Two tables of the same rows become one, if that fits on a page."""
    several = len(tables) > 1
    apart = [replace(t, caption=f"{n}. " * several + t.caption) for t, n in zip(tables, names, strict=True)]
    leads = [select(table, [p for p, numeric in enumerate(table.numeric) if not numeric]) for table in tables]
    if len(tables) != 2 or any(getattr(leads[0], part) != getattr(leads[1], part) for part in ("rows", "caption")):
        return apart
    parts = [
        select(table, [p for p, numeric in enumerate(table.numeric) if numeric and table.header[p] != "df"])
        for table in tables
    ]
    everything = [leads[0], *parts]
    if sum(max(map(len, cells)) for part in everything for cells in zip(*part.rows, strict=True)) > MOST_LETTERS:
        return apart
    notes = (sentence.rstrip(".") + "." for table in tables for sentence in table.note.split(". ") if sentence)
    return [
        Table(
            tables[0].caption,
            [heading for part in everything for heading in part.header],
            [[cell for row in rows for cell in row] for rows in zip(*(part.rows for part in everything), strict=True)],
            [numeric for part in everything for numeric in part.numeric],
            " ".join(dict.fromkeys(notes)),
            [(name, len(part.header)) for name, part in zip(["", *names], everything, strict=True)],
        )
    ]
