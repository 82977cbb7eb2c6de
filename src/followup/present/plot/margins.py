"""Make room for the text around a grid of panels, in inches.

Matplotlib's layout engines draw the whole figure again at each save. Adding up the widths of letters costs far less.
"""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from followup.linalg import Array
from followup.present.numbers import signed
from followup.present.plot.fonts import families_for
from followup.present.plot.text import SIZE, SMALL, height, width, wrap

WIDTH = 6.5
EDGE = 0.06
TICK = 6 / 72  # a tick and its pad
GAP = 0.07
SLANT = np.sqrt(0.5)  # sine and cosine of 45 degrees


def arrange(
    figure: Figure, panels: Sequence[Axes], columns: int, tall: float, legend: float, notes: str, right: float
) -> None:
    """Set the figure's height and margins so that each panel is `tall`, and no text overlaps or is cut off."""
    rows = -(-len(panels) // columns)
    for axis in (axis for axes in panels for axis in (axes.xaxis, axes.yaxis)):
        _spell_out(axis)
    beside = [_fit_y_axis(axes, tall) for axes in panels]
    left = EDGE + max(0.25, *beside[::columns])
    numbers = [label for axes in panels if _is_numeric(axes.xaxis) for label in _ticks(axes.xaxis)[1][-1:]]
    overhang = max(map(width, numbers), default=0) / 2
    left, right = max(left, EDGE + overhang), EDGE + max(right, 0.18, overhang)
    across = max(0.2, overhang + GAP) + max((room for at, room in enumerate(beside) if at % columns), default=0)
    wide = (WIDTH - left - right - (columns - 1) * across) / columns
    below = [_fit_x_axis(axes, wide, left) for axes in panels]
    above = [_fit_title(axes, wide) for axes in panels]
    last_row = (rows - 1) * columns
    # A panel over an empty place may hang its labels into that place.
    between = 0.1 + max(below[:-columns], default=0) + max(above[columns:], default=0)
    top = EDGE + legend + max(0.1, *above[:columns]) + GAP * bool(legend)
    bottom = EDGE + max(below[last_row:]) + (height(notes) + GAP if notes else 0)
    total = top + rows * tall + (rows - 1) * between + bottom
    figure.set_size_inches(WIDTH, total)
    figure.subplots_adjust(
        left / WIDTH, bottom / total, 1 - right / WIDTH, 1 - top / total, wspace=across / wide, hspace=between / tall
    )
    if notes:
        # Placed afterwards, so that a layout engine that the user turns on still makes room for it.
        figure.supxlabel(notes, x=EDGE / WIDTH, ha="left", fontsize=SMALL - 0.5, color="#444444").set_y(EDGE / total)
    for artist in figure.findobj(Text):
        if not artist.get_text().isascii():
            artist.set_fontfamily(families_for(artist.get_text()))


def _ticks(axis: Axis) -> tuple[Array, list[str]]:
    """The labelled ticks in view, with their places as shares of the axis."""
    places = np.asarray(axis.get_majorticklocs(), dtype=float)
    if not len(places) or not axis.majorTicks[0].label1.get_visible():
        return np.empty(0), []
    labels = axis.get_major_formatter().format_ticks(places.tolist())
    low, high = axis.get_view_interval()
    shares = (places - low) / (high - low)
    seen = np.flatnonzero((shares > -1e-9) & (shares < 1 + 1e-9))
    return shares[seen], [labels[place] for place in seen]


def _is_numeric(axis: Axis) -> bool:
    return isinstance(axis.get_major_locator(), MaxNLocator)


def _spell_out(axis: Axis) -> None:
    """Write very large or small numbers in full at each tick. A common factor in the corner is easily missed."""
    if _is_numeric(axis) and not 1e-5 < np.abs(axis.get_view_interval()).max() < 1e9:
        axis.set_major_formatter(_in_full)


def _in_full(value: float, _place: float) -> str:
    return signed(f"{value:.13g}")


def _fit_name(axis: Axis, room: float, offset: float) -> float:
    """Wrap the axis's name and fix it `offset` away from the panel. Returns the room that both take."""
    axis.label.set_text(wrap(axis.label.get_text(), room, SIZE))
    return offset + (GAP + height(axis.label.get_text(), SIZE) if axis.label.get_text() else 0)


def _fit_y_axis(axes: Axes, tall: float) -> float:
    labels = _ticks(axes.yaxis)[1]
    return _fit_name(axes.yaxis, tall + 0.15, TICK + max(map(width, labels)) if labels else 0)


def _fit_x_axis(axes: Axes, wide: float, left: float) -> float:
    """Crowded numbers get fewer ticks. Crowded names are wrapped, slanted or set upright, and at last thinned."""
    axis, locator = axes.xaxis, axes.xaxis.get_major_locator()
    shares, labels = _ticks(axis)

    def step() -> float:
        return wide * float(np.diff(shares).min(initial=1))

    if isinstance(locator, MaxNLocator):
        for bins in (4, 3, 2, 1):
            if labels and max(map(width, labels)) + GAP > step():
                locator.set_params(nbins=bins)
                shares, labels = _ticks(axis)
        if labels and max(map(width, labels)) + GAP > step():
            axis.set_ticks(np.interp(shares[:: max(2, len(shares) - 1)], [0, 1], axis.get_view_interval()))
    elif labels and max(map(width, labels)) + GAP > min(step(), 2 * (wide * (1 - shares[-1]) + 0.2)):
        return _fit_name(axis, wide + 0.15, TICK + _fit_names(axes, labels, step(), left + wide * shares[0]))
    return _fit_name(axis, wide + 0.15, TICK + max(map(height, labels)) if labels else 0)


def _fit_names(axes: Axes, labels: list[str], step: float, before: float) -> float:
    places = axes.get_xticks()
    words = [word for label in labels for word in label.split()]
    wrapped = [wrap(label, step - GAP) for label in labels]
    if max(map(width, words), default=0) + GAP <= step and max(label.count("\n") for label in wrapped) < 4:
        axes.set_xticks(places, wrapped)
        return max(map(height, wrapped))
    wrapped = [wrap(label, 1.6) for label in labels]
    longest, thickest = max(map(width, wrapped)), max(map(height, wrapped))
    if thickest <= SLANT * step and SLANT * longest < before:
        axes.set_xticks(places, wrapped, rotation=45, ha="right", va="top", rotation_mode="anchor")
        return SLANT * (longest + thickest)
    every = int(np.ceil(0.85 * thickest / step))
    axes.set_xticks(places[::every], wrapped[::every], rotation=90, multialignment="right")
    return longest


def _fit_title(axes: Axes, wide: float) -> float:
    size = float(axes.title.get_fontsize())
    axes.title.set(text=wrap(axes.get_title(), wide + 0.04, size), x=0, horizontalalignment="left")
    return height(axes.get_title(), size) + 4 / 72 if axes.get_title() else 0
