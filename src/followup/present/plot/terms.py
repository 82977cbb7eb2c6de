"""The terms of the mean: coefficients, and the fitted line of one predictor."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from followup.design import Design
from followup.design.grid import followers
from followup.errors import OptionError, as_list, check_level, listing, suggestion
from followup.linalg import Array
from followup.present.focus import is_averaged
from followup.present.plot import estimates, marks
from followup.present.plot.forest import forest
from followup.present.plot.sheet import Chart, Sheet
from followup.present.plot.sources import Source, design_of, numeric_predictor
from followup.present.plot.style import INK, line_style, styled
from followup.present.wording import Labels, Units

INTERCEPT = "Intercept"
LINE_POINTS = 41


@styled
def coefficients(
    result: Any,
    terms: str | Sequence[str] | None = None,
    *,
    level: float = 0.95,
    labels: Labels = None,
    units: Units = None,
) -> Chart:
    """Coefficients with their intervals, of one fit or posterior or of a list of them side by side.

    By default every term but the intercept, which would set the scale for all.
    """
    check_level(level)
    results = list(result) if isinstance(result, list | tuple) and result else [result]
    known = list(dict.fromkeys(term for each in results for term in design_of(each, "coefficients").terms))
    chosen = ([term for term in known if term != INTERCEPT] or known) if terms is None else as_list(terms)
    for term in chosen or [""]:
        if term not in known:
            raise OptionError(f"There is no term {term!r}. {suggestion(term, known)}")
    values = np.stack([_coefficients(each, chosen, level) for each in results])
    intervals = [estimates.interval_name(each, level) for each in results]
    series = [f"{_method(each)}, {interval}" for each, interval in zip(results, intervals, strict=True)]
    if len(set(series)) < len(series):
        series = [f"Model {number}: {name}" for number, name in enumerate(series, start=1)]
    sheet = forest(chosen, values, series, f"Coefficient, with {intervals[0]}" if len(results) == 1 else "Coefficient")
    if terms is None and len(chosen) < len(known):
        sheet.note("The intercept is not drawn.")
    for each in results:
        estimates.note_convergence(sheet, each)
    data = Source.of(results[0], None, labels, units)
    return sheet.finish(
        f"Coefficients of the model for {data.words.axis(data.outcome)}, each in the units of its own term, with "
        f"{' and '.join(f'{interval}s' for interval in dict.fromkeys(intervals))}."
    )


def _method(result: Any) -> str:
    is_drawn = estimates.is_posterior(result)
    return f"{estimates.draws_name(result).capitalize()} mean" if is_drawn else f"{result.method.upper()} estimate"


def _coefficients(result: Any, terms: Sequence[str], level: float) -> Array:
    """(term, 3), with NaN for a term that this model does not estimate."""
    own = result.design.terms
    table = result.summary(own, level=level) if estimates.is_posterior(result) else result.coefficients(level=level)
    values = dict(zip(own, estimates.numbers(result, table), strict=True))
    return np.array([values.get(term, np.full(3, np.nan)) for term in terms])


@styled
def regression(
    result: Any,
    x: str | None = None,
    *,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    labels: Labels = None,
    units: Units = None,
) -> Chart:
    """The fitted mean over a numeric predictor `x` with its band, on the data, with a line for each level of `by`.

    Other predictors are averaged as in `means`, unless `at` fixes them. Each line spans its own group's data.
    """
    design, data = design_of(result, "regression"), Source.of(result, None, labels, units)
    words = data.words
    x = numeric_predictor(design) if x is None else x
    across, up = data.numbers(x), data.numbers(data.outcome)
    if x in design.formula.labelled:
        raise OptionError(f"The model takes {x} as categorical, so it has no line. Draw its means instead.")
    if fixed := {x, by} & set(at or {}):
        raise OptionError(f"at fixes other predictors, not {listing(fixed)}, which the figure varies.")
    groups = data.groups(by, len(up))
    rows, left_out = data.usable(across, up, groups)
    kept, thinned = marks.thin_points(across[rows], up[rows])
    sheet, interval = Sheet(height=3.3), estimates.interval_name(result, level)
    handles: list[Any] = []
    names = []
    for code in np.unique(groups.codes[rows]):
        own = rows[groups.codes[rows] == code]
        grid = np.unique(np.linspace(across[own].min(), across[own].max(), LINE_POINTS))
        stated = {**(at or {}), x: grid} | ({} if by is None else {by: groups.levels[code]})
        estimate, lower, upper = estimates.numbers(result, result.means(x, at=stated, level=level)).T
        shown = np.intersect1d(own, rows[kept], assume_unique=True)
        point = marks.cloud(sheet.axes, across[shown], up[shown], code, len(kept))
        style: dict[str, Any] = {"color": INK} if by is None else line_style(code)
        band = sheet.axes.fill_between(grid, lower, upper, color=style["color"], alpha=0.2, linewidth=0, zorder=2.5)
        (line,) = sheet.axes.plot(grid, estimate, **style, linewidth=1.6, zorder=3, gid="estimates")
        handles += [point, (band, line)] if by is None else [(band, line, point)]
        names += ["Observed", f"Fitted mean, with {interval}"] if by is None else [words.level(by, groups.levels[code])]
        if np.isnan(estimate).any():
            sheet.note("Where a line is missing, the mean is not estimable.")
    sheet.legend(handles, names, "" if by is None else words.name(by))
    sheet.name_axes(words.axis(x), words.axis(data.outcome))
    sheet.key("" if by is None else f"Bands are {interval}s of the mean.")
    sheet.note(_held(design, {x, by}, at or {}))
    sheet.note(left_out, thinned)
    estimates.note_convergence(sheet, result)
    return sheet.finish(
        f"Observed {words.name(data.outcome)} against {words.name(x)}, with the fitted mean and its pointwise "
        f"{interval}. The band is for the mean, not for single outcomes."
    )


def _held(design: Design, varied: set[Any], at: Mapping[str, Any]) -> str:
    """What the line assumes of the other predictors."""
    parts = [f"at {name} = {listing(as_list(value))}" for name, value in at.items()]
    others = [name for name in design.formula.predictors if name not in varied and name not in at]
    tied = followers(design, list(varied), "equal", at)
    if held := [name for name in others if name not in tied and not is_averaged(design, name)]:
        parts.append(f"at the mean of {listing(held)}")
    if averaged := [name for name in others if name not in held]:
        parts.append(f"averaged over {listing(averaged)}")
    return f"The fitted mean is {', '.join(parts)}. The points are as observed, not adjusted." if parts else ""
