"""Read back what a figure draws."""

from itertools import combinations

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg


def drawn(axes, gid):
    """The points of each line with this id."""
    return [line.get_xydata() for line in axes.lines if line.get_gid() == gid]


def interval_ends(axes, dimension=1):
    """For each series, (row, 2): the lower and upper end of its bars."""
    return [points[:, dimension].reshape(-1, 3)[:, :2] for points in drawn(axes, "intervals")]


def legend_texts(figure):
    return [text.get_text().replace("\u00a0", " ") for legend in figure.legends for text in legend.get_texts()]


def notes(figure):
    return figure.get_supxlabel().replace("\n", " ")


def visible_texts(figure):
    texts = list(figure.texts)
    for legend in figure.legends:
        texts += [legend.get_title(), *legend.get_texts()]
    for axes in [*figure.axes, *(child for parent in figure.axes for child in parent.child_axes)]:
        texts += [axes.title, *axes.texts]
        for axis in (axes.xaxis, axes.yaxis):
            low, high = np.sort(axis.get_view_interval())
            slack = 1e-9 * (high - low)
            ticks = [tick for tick in axis.get_major_ticks() if low - slack <= tick.get_loc() <= high + slack]
            texts += [axis.label, axis.offsetText, *(label for tick in ticks for label in (tick.label1, tick.label2))]
    return [text for text in texts if text.get_visible() and text.get_text().strip()]


def layout_faults(figure):
    """Texts that leave the figure or overlap each other, as Matplotlib's renderer measures them."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    texts = visible_texts(figure)
    boxes = [text.get_window_extent(canvas.get_renderer()).padded(-1.5) for text in texts]
    faults = [
        f"outside: {text.get_text()}"
        for text, box in zip(texts, boxes, strict=True)
        if (box.min < 0).any() or (box.max > figure.bbox.max).any()
    ]
    upright = [(text, box.extents) for text, box in zip(texts, boxes, strict=True) if text.get_rotation() % 90 == 0]
    for (one, a), (other, b) in combinations(upright, 2):
        if a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]:
            faults.append(f"overlap: {one.get_text()} | {other.get_text()}")
    return faults
