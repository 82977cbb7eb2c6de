"""Estimates with their intervals, one to a row, with the numbers beside them."""

from collections.abc import Sequence

import numpy as np
from matplotlib.collections import PolyCollection

from followup.linalg import Array
from followup.present.plot import marks, text
from followup.present.plot.sheet import Sheet
from followup.present.plot.style import GUIDE, series_style

MAX_ROWS = 80


def forest(rows: Sequence[str], values: Array, series: Sequence[str], name: str, *, zero: bool = True) -> Sheet:
    """`values` is (series, row, 3): estimate, lower, upper. Several series share each row, and get a legend."""
    total, values = len(rows), values[:, :MAX_ROWS]
    labels = [text.wrap(row, 2.5) for row in rows[:MAX_ROWS]]
    line = 0.26 if len(labels) * len(series) <= 12 else 0.15
    room = np.array(
        [
            max(text.height(label) + 0.08 * ("\n" in label), line, 0.15 * len(series) + 0.1 * (len(series) > 1))
            for label in labels
        ]
    )
    centres = np.cumsum(room) - room / 2 + 0.05  # in inches from the top
    sheet = Sheet(height=room.sum() + 0.1)
    axes, handles = sheet.axes, []
    printed = np.reshape(text.intervals(values.reshape(-1, 3)), values.shape[:2]).tolist()
    if len(labels) > 12:  # stripes lead the eye from a name to its interval
        stripes = [(centre - tall / 2, tall) for centre, tall in zip(centres[::2], room[::2], strict=True)]
        corners = [[(0, top), (1, top), (1, top + tall), (0, top + tall)] for top, tall in stripes]
        shading = PolyCollection(corners, transform=axes.get_yaxis_transform(), color="#F2F2F2", linewidth=0, zorder=0)
        axes.add_collection(shading, autolim=False)
    if zero:
        axes.axvline(0, **GUIDE)
    for index, table in enumerate(values):
        style = series_style(index, linestyle="none")
        places = centres + 0.15 * (index - (len(values) - 1) / 2)
        marks.bars(axes, places, table[:, 1], table[:, 2], style["color"], upright=False)
        handles += axes.plot(table[:, 0], places, **style, gid="estimates")
        for place, shown in zip(places, printed[index], strict=True):
            axes.text(1.03, place, shown, transform=axes.get_yaxis_transform(), va="center_baseline")
            sheet.right = max(sheet.right, text.width(shown) + 0.15)
    axes.set_yticks(centres, labels)
    axes.tick_params(axis="y", length=0, pad=6)
    axes.spines["left"].set_visible(False)
    axes.set(ylim=(sheet.height, 0), xlabel=name)
    marks.make_room_for_open_ends(axes, values, "x")
    marks.close_open_ends(axes)
    if len(series) > 1:
        sheet.legend(handles, series)
    if total > MAX_ROWS:
        sheet.note(f"The first {MAX_ROWS} of {total:,} rows are drawn.")
    return sheet
