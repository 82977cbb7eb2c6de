"""Figures of one or two columns."""

from typing import Any

import numpy as np

from followup.errors import LimitError, OptionError, check_count
from followup.present.numbers import count
from followup.present.plot import marks, text
from followup.present.plot.sheet import Chart, Sheet
from followup.present.plot.sources import Source, numeric_predictor
from followup.present.plot.style import BLUE, PALE, styled
from followup.present.wording import Labels, Units

MAX_CHOSEN_BINS = 10_000


@styled
def histogram(
    source: Any,
    column: str | None = None,
    *,
    by: str | None = None,
    bins: int | None = None,
    labels: Labels = None,
    units: Units = None,
) -> Chart:
    """The distribution of a column, with a panel for each level of `by` on the same `bins`.

    `source` is a table, or a fit or posterior, whose outcome is then the default column.
    """
    data = Source.of(source, column, labels, units)
    column, words = data.outcome, data.words
    values = data.numbers(column)
    groups = data.groups(by, len(values))
    rows, left_out = data.usable(values, groups)
    values, groups = values[rows], groups[rows]
    if bins is not None:
        check_count("bins", bins)
        if bins > MAX_CHOSEN_BINS:
            raise LimitError(f"That is {bins:,} bins; the limit is {MAX_CHOSEN_BINS:,}.")
    edges = marks.bin_edges(values, len(groups.levels))
    if bins is not None:
        low, high = (values.min(), values.max()) if len(edges) > 2 else edges
        edges = np.linspace(low, high, bins + 1)
    panels = len(groups.levels)
    sheet = Sheet(panels, columns=1 if panels <= 3 else None, height=2.6 if panels == 1 else 1.3)
    for code, (axes, level) in enumerate(zip(sheet.panels, groups.levels, strict=True)):
        counts = np.histogram(values[groups.codes == code], edges)[0]
        axes.stairs(counts, edges, fill=True, facecolor=PALE, edgecolor=BLUE, linewidth=0.9)
        marks.count_axis(axes.yaxis)
        if by is not None:
            axes.set_title(text.with_size(words.heading(by, level), counts.sum()))
    sheet.share("xy")
    sheet.name_axes(words.axis(column), "Count")
    sheet.note(left_out)
    return sheet.finish(f"Distribution of {count(len(rows), 'value')} of {words.name(column)}{_by(data, by)}.")


@styled
def scatter(
    source: Any,
    x: str | None = None,
    y: str | None = None,
    *,
    by: str | None = None,
    labels: Labels = None,
    units: Units = None,
) -> Chart:
    """One column against another, with a marker for each level of `by`.

    `source` is a table, or a fit or posterior: then `y` is its outcome and `x` its one numeric predictor by default.
    """
    data = Source.of(source, y, labels, units)
    if x is None:
        if data.design is None:
            raise OptionError("Name the columns to draw as x and y.")
        x = numeric_predictor(data.design)
    y, words = data.outcome, data.words
    across, up = data.numbers(x), data.numbers(y)
    groups = data.groups(by, len(up))
    rows, left_out = data.usable(across, up, groups)
    kept, thinned = marks.thin_points(across[rows], up[rows])
    sheet, handles = Sheet(height=3.3), []
    for code in range(len(groups.levels)):
        own = rows[kept][groups.codes[rows[kept]] == code]
        handles.append(marks.cloud(sheet.axes, across[own], up[own], code, len(kept)))
    if by is not None:
        sheet.legend(handles, [words.level(by, level) for level in groups.levels], words.name(by))
    sheet.name_axes(words.axis(x), words.axis(y))
    sheet.note(left_out, thinned)
    return sheet.finish(
        f"Scatter plot of {words.name(y)} against {words.name(x)}{_by(data, by)}: {count(len(rows), 'row')}."
    )


def _by(data: Source, by: str | None) -> str:
    return "" if by is None else f", by {data.words.name(by)}"
