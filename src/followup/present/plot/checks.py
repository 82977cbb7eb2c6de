"""Checks of a fit's residuals."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from followup.errors import OptionError
from followup.linalg import Array
from followup.present.plot import estimates, marks
from followup.present.plot.sheet import Chart, Sheet
from followup.present.plot.sources import Source, design_of
from followup.present.plot.style import BLUE, GUIDE, INK, PALE, styled
from followup.present.wording import Labels, Units

NAME = "Normalized residual"


@styled
def residuals(fit: Any, *, labels: Labels = None, units: Units = None) -> Chart:
    """Normalized residuals against fitted values, against normal quantiles, as a histogram, and by visit.

    If the model holds they are independent and standard normal. Without visits, the last panel shows their size.
    """
    design, data = design_of(fit, "residuals"), Source.of(fit, None, labels, units)
    if estimates.is_posterior(fit):
        raise OptionError("residuals draws a fit. To check a posterior against its data, use plot.predictive_check.")
    layout, term, words = design.layout, design.formula.covariance, data.words
    z = fit.residuals("normalized").to_numpy()[layout.rows]
    fitted = (design.X @ fit.beta).ravel()[layout.cells]
    sheet = Sheet(4, height=1.75)
    against, quantiles, spread, last = sheet.panels
    kept, thinned = marks.thin_points(fitted, z)
    marks.cloud(against, fitted[kept], z[kept])
    _trend(against, fitted, z)
    against.axhline(0, **GUIDE)
    against.set(xlabel=f"Fitted {words.axis(data.outcome)}", ylabel=NAME, title="A. Against fitted values")
    _normal_quantiles(quantiles, z)
    _histogram(spread, z)
    if term is not None and len(layout.visits) > 1 and not layout.own_times:
        places = marks.visit_axis(last, layout.visits, [words.level(term.visit, visit) for visit in layout.visits])
        _boxes(last, places, layout.cells % len(places), z)
        last.set(xlabel=words.axis(term.visit), ylabel=NAME, title="D. By visit")
        sheet.note("A: the line joins the means of bins. D: boxes span the middle 50% and whiskers the middle 95%.")
    else:
        marks.cloud(last, fitted[kept], np.abs(z[kept]))
        _trend(last, fitted, np.abs(z))
        last.set(xlabel=against.get_xlabel(), ylabel=f"Absolute {NAME.lower()}", title="D. Size")
        sheet.note("A and D: the line joins the means of bins.")
    sheet.note(thinned, "B: points that others would cover are left out." * (len(z) > marks.MAX_VECTOR_POINTS))
    return sheet.finish(
        f"Checks of {len(z):,} normalized residuals. If the model holds, they scatter evenly around zero and follow "
        "the standard normal line and curve."
    )


def _trend(axes: Axes, x: Array, y: Array) -> None:
    axes.plot(*marks.means_of(marks.equal_bins(x), x, y), color=INK, gid="trend")


def _normal_quantiles(axes: Axes, z: Array) -> None:
    """The sorted points lie on a curve. Where thousands would cover each other, a few hundred trace it as well."""
    expected, ordered = ndtri((np.arange(len(z)) + 0.5) / len(z)), np.sort(z)
    kept = np.arange(len(z))
    if len(z) > marks.MAX_VECTOR_POINTS:
        distance = expected / np.ptp(expected) + ordered / (np.ptp(ordered) or 1)
        kept = np.union1d(np.unique(np.floor(200 * distance), return_index=True)[1], [len(z) - 1])
    axes.plot(expected[kept], ordered[kept], "o", color=BLUE, markersize=3, markeredgewidth=0, alpha=0.75)
    axes.plot(expected[[0, -1]], expected[[0, -1]], color=INK, linewidth=0.8)
    axes.set(xlabel="Standard normal quantile", ylabel=NAME, title="B. Against normal quantiles")


def _histogram(axes: Axes, z: Array) -> None:
    heights, edges = np.histogram(z, marks.bin_edges(z), density=True)
    axes.stairs(heights, edges, fill=True, facecolor=PALE, edgecolor=BLUE, linewidth=0.9)
    grid = np.linspace(-3.5, 3.5, 101)
    axes.plot(grid, np.exp(-(grid**2) / 2) / np.sqrt(2 * np.pi), color=INK, linewidth=1)
    axes.set(xlabel=NAME, ylabel="Density", title="C. Beside the standard normal")


def _boxes(axes: Axes, places: Array, visit: Array, z: Array) -> None:
    parts = np.split(z[np.argsort(visit, kind="stable")], np.cumsum(np.bincount(visit))[:-1])
    low, first, median, third, high = np.transpose(
        [np.quantile(part, [0.025, 0.25, 0.5, 0.75, 0.975]) for part in parts]
    )
    half = 0.28 * np.diff(np.sort(places)).min()
    axes.axhline(0, **GUIDE)
    marks.bars(axes, places, low, high, BLUE)
    axes.bar(places, third - first, 2 * half, first, facecolor=PALE, edgecolor=BLUE, linewidth=0.9, zorder=3)
    axes.hlines(median, places - half, places + half, color=INK, zorder=4)
