"""The predictive check: the data beside data sets drawn from the model."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from followup.errors import OptionError
from followup.linalg import Array
from followup.present.plot import estimates, marks
from followup.present.plot.sheet import Chart, Sheet
from followup.present.plot.sources import Source
from followup.present.plot.style import GUIDE, INK, styled
from followup.present.wording import Labels, Units

REPLICATES, CURVES = 200, 30
MAX_VALUES = 20_000_000  # rows x replicates
REPLICATED = "#56B4E9"
PERCENTILES = (0.1, 0.5, 0.9)
BAND = (0.025, 0.975)


@styled
def predictive_check(
    post: Any, *, by: str | None = None, seed: int | None = None, labels: Labels = None, units: Units = None
) -> Chart:
    """The observed outcomes beside replicates drawn from the model, with a row of panels for each level of `by`.

    The left panel has their densities, the right their percentiles, by visit if there are visits. On the result of
    `sample_prior`, this is the prior predictive check.
    """
    if not estimates.is_posterior(post):
        raise OptionError(f"predictive_check draws the result of sample, not {type(post).__name__}.")
    data, layout, term = Source.of(post, None, labels, units), post.design.layout, post.design.formula.covariance
    words, y = data.words, data.numbers(data.outcome)
    groups, y = data.groups(by, len(y))[layout.rows], y[layout.rows]
    chains, length = post.beta.shape[:2]
    each = int(np.clip(min(REPLICATES, MAX_VALUES // len(y)) // chains, 1, length))
    replicates = post.predict(draws=each, seed=seed).draws.reshape(chains * each, len(y))
    codes = np.unique(groups.codes)
    by_visit = term is not None and len(layout.visits) > 1 and not layout.own_times
    sheet, outcome = Sheet(2 * len(codes), columns=2), words.axis(data.outcome)
    for code, left, right in zip(codes, sheet.panels[::2], sheet.panels[1::2], strict=True):
        own = slice(None) if by is None else groups.codes == code
        _densities(left, y[own], replicates[:, own])
        left.set(
            xlabel=outcome,
            ylabel="Density",
            title="Distribution" if by is None else words.heading(by, groups.levels[code]),
        )
        if by_visit:
            places = marks.visit_axis(right, layout.visits, [words.level(term.visit, visit) for visit in layout.visits])
            _percentiles_by_visit(right, places, (layout.cells % len(places))[own], y[own], replicates[:, own])
            right.set(xlabel=words.axis(term.visit), ylabel=outcome, title="10th, 50th and 90th percentiles")
        else:
            _percentiles(right, y[own], replicates[:, own])
            right.set(xlabel="Replicated percentile (median)", ylabel=outcome, title="Percentiles 1 to 99")
    handles = [Line2D([], [], color=INK, marker="o", markersize=3.5), Line2D([], [], color=REPLICATED, linewidth=3)]
    kind = estimates.draws_name(post)
    sheet.legend(handles, ["Observed", f"Replicated from the {kind}"])
    sheet.note(
        f"Left: {min(CURVES, len(replicates))} replicates. Right: the middle 95% of {len(replicates)} replicates."
    )
    if by_visit and not layout.observed.all():
        sheet.note(
            "If who is missing depends on earlier outcomes, the observed can differ even when the model is right."
        )
    estimates.note_convergence(sheet, post)
    return sheet.finish(
        f"{kind.capitalize()} predictive check: observed {words.name(data.outcome)} beside data sets drawn from the "
        "model for the same covariates and visits."
    )


def _densities(axes: Axes, y: Array, replicates: Array) -> None:
    shown = replicates[np.linspace(0, len(replicates) - 1, min(CURVES, len(replicates))).astype(int)]
    ends = np.median(np.quantile(shown, [0.001, 0.999], axis=1), axis=1)  # a prior may give a few wild replicates
    low, high = min(y.min(), ends[0]), max(y.max(), ends[1])
    low, high = low - 0.05 * (high - low), high + 0.05 * (high - low)
    curves = [np.column_stack(marks.smooth_density(values, low, high)) for values in shown]
    axes.add_collection(LineCollection(curves, colors=REPLICATED, linewidths=0.6, alpha=0.6))
    axes.plot(*marks.smooth_density(y, low, high), color=INK, linewidth=1.5)
    axes.set(xlim=(low, high), ylim=(0, None))


def _percentiles_by_visit(axes: Axes, places: Array, visit: Array, y: Array, replicates: Array) -> None:
    seen = np.unique(visit)
    observed = np.array([np.quantile(y[visit == at], PERCENTILES) for at in seen])
    bands = np.array(
        [np.quantile(np.quantile(replicates[:, visit == at], PERCENTILES, axis=1), BAND, axis=1) for at in seen]
    )
    size = np.clip(60 / len(places), 2, 7)
    for index in range(len(PERCENTILES)):
        axes.vlines(places[seen], *bands[:, :, index].T, color=REPLICATED, linewidth=size)
        axes.plot(places[seen], observed[:, index], "o-", color=INK, markersize=size / 2, linewidth=0.6)


def _percentiles(axes: Axes, y: Array, replicates: Array) -> None:
    shares = np.array([1, 2.5, *range(5, 100, 5), 97.5, 99]) / 100
    lower, middle, upper = np.quantile(np.quantile(replicates, shares, axis=1), [BAND[0], 0.5, BAND[1]], axis=1)
    axes.fill_between(middle, lower, upper, color=REPLICATED, alpha=0.6, linewidth=0)
    axes.plot(middle, middle, **GUIDE)
    axes.plot(middle, np.quantile(y, shares), "o", color=INK, markersize=3.5)
