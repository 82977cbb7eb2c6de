"""Things that several figures draw: clouds of points, intervals, an axis of visits, rows of estimates."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.patches import StepPatch
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from followup.linalg import Array
from followup.present.plot.style import series_style

MAX_POINTS = 5_000
EXTREMES = 10
MAX_VECTOR_POINTS = 500  # more are stored as a picture inside SVG and PDF files, to keep those small
MAX_BINS = 60
DENSITY_BINS = 200


def some_of(count: int, most: int) -> Array:
    """At most `most` of `count` positions, at random but the same at every call."""
    return np.arange(count) if count <= most else np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def thin_points(*coordinates: Array) -> tuple[Array, str]:
    """The points to draw, and the sentence that says so. Outliers are what one looks for, so the extremes stay."""
    count = len(coordinates[0])
    if count <= 2 * MAX_POINTS:
        return np.arange(count), ""
    ends = [np.argpartition(sign * values, EXTREMES)[:EXTREMES] for values in coordinates for sign in (1, -1)]
    note = f"Of {count:,} points, a random {MAX_POINTS:,} and the {EXTREMES} most extreme on each side are drawn."
    return np.unique(np.concatenate([some_of(count, MAX_POINTS), *ends])), note


def cloud(axes: Axes, x: Array, y: Array, series: int = 0, total: int | None = None) -> Line2D:
    """Points that get smaller and fainter as the panel's `total` grows. Returns a full-size one for the legend."""
    total = total or len(x)
    size, alpha = (4.0, 0.75) if total <= 500 else (2.8, 0.5) if total <= 2_500 else (2.0, 0.35)
    style = series_style(series, linestyle="none", fillstyle="none" if series % 2 else "full")
    edge = 0.7 if series % 2 else 0
    axes.plot(x, y, **style, markersize=size, markeredgewidth=edge, alpha=alpha, rasterized=total > MAX_VECTOR_POINTS)
    return Line2D([], [], **style)


def bin_edges(values: Array, panels: int = 1) -> Array:
    """Bins of a round width, near Freedman and Diaconis's. Each holds as many whole numbers as the next."""
    low, first, third, high = np.quantile(values, [0, 0.25, 0.75, 1])
    if high - low <= 1e-12 * abs(high):
        return np.array([low, high]) + np.array([-1, 1]) * max(0.5, 1e-3 * abs(high))
    size = max(1, len(values) / panels)
    wanted = (high - low) * size ** (1 / 3) / (2 * max(third - first, 1e-9 * (high - low))) if third > first else 0
    count = int(np.clip(1.4 * wanted, np.log2(size) + 2, MAX_BINS))
    whole = bool((values == np.round(values)).all())
    edges = np.array(MaxNLocator(count, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high + whole))
    if whole:
        return edges - 0.5
    edges[0], edges[-1] = min(edges[0], low), max(edges[-1], high)  # against rounding in the round numbers
    return edges


def steps(heights: Array, edges: Array, base: float, **style: Any) -> StepPatch:
    """A histogram to add with `add_artist`. `Axes.stairs` measures each of its segments, which is slow."""
    return StepPatch(heights, edges, baseline=base, fill=True, **style)


def smooth_density(values: Array, low: float, high: float) -> tuple[Array, Array]:
    """A binned Gaussian kernel density on [low, high], with Silverman's bandwidth.

    It is reflected at the ends, so none leaks past a bound such as zero. Values outside count in the total only.
    """
    counts, edges = np.histogram(values, DENSITY_BINS, range=(low, high))
    centres, step = (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0]
    shares = np.cumsum(counts) / max(counts.sum(), 1)
    first, third = np.searchsorted(shares, [0.25, 0.75])
    width = max(0.9 * (third - first) / 1.34 * max(counts.sum(), 1) ** -0.2, 1)  # in bins
    reach = min(int(4 * width) + 1, DENSITY_BINS)
    kernel = np.exp(-((np.arange(-reach, reach + 1) / width) ** 2) / 2)
    smooth = np.convolve(np.pad(counts, reach, mode="symmetric"), kernel / kernel.sum(), mode="valid")
    return centres, smooth / (len(values) * step)


def means_of(slot: Array, x: Array, y: Array) -> list[Array]:
    """The means of x and of y in each slot that has any."""
    counts = np.bincount(slot)
    return [np.bincount(slot, values)[counts > 0] / counts[counts > 0] for values in (x, y)]


def equal_bins(x: Array) -> Array:
    """Sort values into a few bins of about equal size. Equal values share a bin."""
    bins = int(np.clip(len(x) // 40, 3, 10))
    return np.searchsorted(np.quantile(x, np.arange(1, bins) / bins), x)


def count_axis(axis: Axis, bins: int = 4) -> None:
    axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10], integer=True))
    axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def are_numbers(levels: Sequence[Any]) -> bool:
    return all(isinstance(level, Real) and not isinstance(level, bool) for level in levels)


def visit_axis(axes: Axes, visits: Sequence[Any], labels: Sequence[str]) -> Array:
    """Mark the visits on the x axis, and return their places: true to scale for numbers, evenly spaced for names."""
    numeric = are_numbers(visits)
    places = np.array(visits, dtype=float) if numeric else np.arange(len(visits), dtype=float)
    span = np.ptp(places) or 1.0
    step = np.diff(np.sort(places)).min(initial=span)
    named = not numeric or any(letter.isalpha() for letter in "".join(labels))
    if named or step / span > 0.018 * (1 + max(map(len, labels))):
        axes.set_xticks(places, labels)
    margin = max(0.4 * step, 0.03 * span)
    axes.set_xlim(places.min() - margin, places.max() + margin)
    return places


def bars(axes: Axes, places: Array, lower: Array, upper: Array, colour: str, *, upright: bool = True) -> None:
    """Intervals. Infinite ends stay so until `close_open_ends` knows where the panel ends."""
    along = np.column_stack([lower, upper, np.full(len(places), np.nan)]).ravel()
    across = np.repeat(places, 3)
    axes.plot(*((across, along) if upright else (along, across)), color=colour, linewidth=1, gid="intervals")


def make_room_for_open_ends(axes: Axes, values: Array, which: str) -> None:
    """`values` is (..., 3): estimate, lower, upper. Widen the panel on the side of any infinite end."""
    low, high = getattr(axes, f"get_{which}lim")()
    below, above = 0.15 * (high - low) * np.isinf(values[..., 1:]).reshape(-1, 2).any(axis=0)
    axes.set(**{f"{which}lim": (low - below, high + above)})


def close_open_ends(axes: Axes) -> None:
    """Run one-sided intervals to the edge of the panel, and end them in an arrowhead."""
    lines = [line for line in axes.lines if line.get_gid() == "intervals"]
    limits = axes.get_xlim(), axes.get_ylim()
    for line in lines:
        points = np.array(line.get_xydata())
        for dimension, heads in enumerate(("<>", "v^")):
            for end, edge, head in zip((-np.inf, np.inf), limits[dimension], heads, strict=True):
                if (open_ended := points[:, dimension] == end).any():
                    points[open_ended, dimension] = edge
                    axes.plot(*points[open_ended].T, head, color=line.get_color(), markersize=4, clip_on=False)
        line.set_data(*points.T)
    axes.set(xlim=limits[0], ylim=limits[1])
