"""Series of estimates with their intervals, along an axis such as time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from followup.linalg import Array
from followup.present.plot import marks
from followup.present.plot.forest import forest
from followup.present.plot.sheet import Sheet
from followup.present.plot.style import GUIDE, series_style

MAX_OVERLAID = 6
MAX_OVERLAID_POINTS = 100


@dataclass(frozen=True, eq=False)
class Effects:
    """Estimates, each with the series, the place on the x axis and the panel that it belongs to."""

    values: Array  # (row, 3): estimate, lower, upper
    series: Sequence[str]
    series_title: str
    x: Sequence[Any] | None  # None gives each estimate a row
    x_labels: Sequence[str] = ()
    x_title: str = ""
    joined: bool = True  # whether x has an order, so that lines may join its points
    panel: Sequence[str] | None = None


def draw_effects(effects: Effects, name: str, interval: str, *, zero: bool) -> Sheet:
    if effects.x is None:
        rows = [": ".join(filter(None, (effects.series_title, label))) for label in effects.series]
        return forest(rows, effects.values[None], [""], f"{name}, with {interval}", zero=zero)
    series, names = pd.factorize(np.array(effects.series, dtype=object))
    slot, visits = pd.factorize(np.array(effects.x, dtype=object))
    label_of = dict(zip(effects.x, effects.x_labels, strict=True))
    titles = list(effects.panel or [""] * len(series))
    overlaid = len(names) <= 2 or (len(names) <= MAX_OVERLAID and len(names) * len(visits) <= MAX_OVERLAID_POINTS)
    if not overlaid:
        titles = [", ".join(filter(None, pair)) for pair in zip(effects.series, titles, strict=True)]
    panel, panel_titles = pd.factorize(np.array(titles, dtype=object))
    sheet, handles = Sheet(len(panel_titles)), {}
    for index, axes in enumerate(sheet.panels):
        places = marks.visit_axis(axes, list(visits), [label_of[visit] for visit in visits])
        step = np.diff(np.sort(places)).min(initial=np.ptp(places) or 1.0)
        shift = min(0.6 * step / len(names), 0.016 * sheet.columns * np.ptp(axes.get_xlim())) if overlaid else 0
        if zero:
            axes.axhline(0, **GUIDE)
        for code in np.unique(series[panel == index]):
            own = np.flatnonzero((panel == index) & (series == code))
            own = own[np.argsort(places[slot[own]])]
            x, (estimate, lower, upper) = (
                places[slot[own]] + shift * (code - (len(names) - 1) / 2),
                effects.values[own].T,
            )
            style = series_style(code if overlaid else 0, **({} if effects.joined else {"linestyle": "none"}))
            marks.bars(axes, x, lower, upper, style["color"])
            size = 5 if len(visits) * sheet.columns <= 15 else 3
            (handles[code],) = axes.plot(x, estimate, **style, markersize=size, zorder=3, gid="estimates")
        axes.set_title(panel_titles[index])
    sheet.share("xy")
    for axes in sheet.panels:
        marks.make_room_for_open_ends(axes, effects.values, "y")
        marks.close_open_ends(axes)
    if overlaid and any(names):
        sheet.legend([handles[code] for code in range(len(names))], list(names), effects.series_title)
    sheet.name_axes(effects.x_title, name)
    sheet.key(f"Bars are {interval}s.")
    if lost := int(np.isnan(effects.values[:, 0]).sum()):
        sheet.note(f"Not estimable, and so not drawn: {lost} of {len(series)} points.")
    return sheet
