"""Whether dropouts change the answer: strategies side by side, and the map of a tipping point."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from followup.design.factors import find_level, spelling
from followup.dropout.analysis import Analysis
from followup.dropout.export import side_by_side
from followup.dropout.imputed import Imputed
from followup.dropout.tipping import TippingPoint
from followup.errors import OptionError
from followup.linalg import Array
from followup.present.comparison import qualifier
from followup.present.numbers import percent, short
from followup.present.plot import text
from followup.present.plot.forest import forest
from followup.present.plot.sheet import Chart, Sheet
from followup.present.plot.style import BLUE, COLOURS, GREY, GUIDE, INK, PALE, styled
from followup.present.plot.words import Words
from followup.present.wording import Labels, Units, Wording

P_VALUES = (0.0001, 0.001, 0.01, 0.05, 0.2, 0.5)
STEEP = 10  # across more standard errors than this, further contours would crowd each other
MAP_INCHES = np.array([5.5, 3.5])
LABEL_INCHES = 0.45  # from the middle of a contour's name to just past its end
START: dict[str, Any] = {"marker": "o", "color": INK, "markerfacecolor": "white", "markersize": 6}
TIP: dict[str, Any] = {"marker": "D", "color": COLOURS[1], "markeredgecolor": INK, "markersize": 6}


@styled
def strategies(
    source: Any,
    *,
    visit: Any = None,
    level: float | None = None,
    labels: Labels = None,
    units: Units = None,
    **options: Any,
) -> Chart:
    """The contrasts at one `visit`, by default the last, under each strategy for dropouts.

    `source` is the result of `impute`, the table from its `compare`, or a list of analyses. `level` is by default
    0.95; for a table, it only names the intervals that the table holds. Other options, such as `adjust`, go to the
    `contrasts` of a list of analyses.
    """
    analyses = [source] if isinstance(source, Analysis) else source
    outcome: str | None
    if options and isinstance(source, Imputed | pd.DataFrame):
        raise OptionError(f"{next(iter(options))} needs a list of analyses, such as [imputed.analyze()].")
    options |= {} if level is None else {"level": level}
    if isinstance(source, Imputed):
        imputed, table, outcome = source, source.compare(**options), source.inputs.formula.outcome.name
    elif isinstance(analyses, list | tuple) and analyses and all(isinstance(each, Analysis) for each in analyses):
        imputed, outcome = analyses[0].imputed, _outcome(analyses[0])
        table = side_by_side(_names(analyses), [each.contrasts(**options) for each in analyses])
    elif isinstance(source, pd.DataFrame) and {"strategy", "estimate", "lower", "upper"} <= set(source.columns):
        if labels or units:
            raise OptionError("labels and units need the model. Pass the result of impute, or a list of analyses.")
        imputed, table, outcome = None, source, None
    else:
        raise OptionError("strategies draws the result of impute, the table from its compare, or a list of analyses.")
    words = Words.of_model(imputed.inputs, labels, units) if imputed else Words(Wording())
    keys, when = list(table.columns[1 : list(table.columns).index("estimate")]), ""
    if len(keys) > 1:
        visits = list(dict.fromkeys(table[name := keys.pop()]))
        chosen = visits[-1 if visit is None else find_level(visit, visits, name)]
        table, when = table[table[name] == chosen], f" at {words.wording.visit(name, chosen)}"
    elif visit is not None:
        raise OptionError("These estimates are not by visit. Leave visit out.")
    row, rows = pd.factorize(table["strategy"])
    line, lines = pd.factorize(
        np.array([", ".join(map(spelling, key)) for key in table[keys].to_numpy()], dtype=object)
    )
    values = np.full((len(lines), len(rows), 3), np.nan)
    values[line, row] = table[["estimate", "lower", "upper"]].to_numpy(dtype=float)
    series = [words.contrast(imputed.arm if imputed else "", label) for label in lines]
    interval = qualifier(options) + (
        "confidence interval" if level is None and not imputed else f"{percent(level or 0.95)} confidence interval"
    )
    what = f"Difference in {words.axis(outcome)}" if outcome else "Estimate"
    which = f" ({series[0]})" if len(series) == 1 and series[0] not in ("", "estimate") else ""
    axis = f"{what}{when}{which}, with {interval}"
    sheet = forest([str(name).replace("-", " ").capitalize() for name in rows], values, series, axis)
    return sheet.finish(f"{what}{when} under each assumption about the outcomes after dropout, with {interval}s.")


def _outcome(analysis: Analysis) -> str | None:
    return analysis.results[0].design.formula.outcome.name if isinstance(analysis.results, list) else None


def _names(analyses: Any) -> list[str]:
    """Each strategy, with what tells it from others of its kind."""
    names = [each.imputed.strategy + (", shifted" if each.shifts.any() else "") for each in analyses]
    return [name if names.count(name) == 1 else f"{name} (analysis {at + 1})" for at, name in enumerate(names)]


@styled
def tipping_point(tipping: Any, *, labels: Labels = None, units: Units = None) -> Chart:
    """The map of shifts in two arms' imputed outcomes under which the contrast stays significant.

    Where only one arm's shift varies, it is the estimate with its interval along that shift.
    """
    if not isinstance(tipping, TippingPoint):
        raise OptionError(f"tipping_point draws the result of that method, not {type(tipping).__name__}.")
    imputed = tipping.analysis.imputed
    words, outcome = Words.of_model(imputed.inputs, labels, units), imputed.inputs.formula.outcome.name
    arms = [words.wording.setting(imputed.arm, arm, bare=True) for arm in (tipping.arm, tipping.reference)]
    shifts = [f"Shift in imputed {words.axis(outcome)}, {arm}" for arm in arms]
    grid = tipping.grid.drop_duplicates(["delta", "reference_delta"]).sort_values(["reference_delta", "delta"])
    along, across = np.unique(grid["delta"]), np.unique(grid["reference_delta"])
    sheet, alpha = Sheet(height=3.5 if min(len(along), len(across)) > 1 else 2.8), round(1 - tipping.level, 12)
    axes, contrast = sheet.axes, f"{arms[0]} minus {arms[1]}"
    if min(len(along), len(across)) > 1:
        entries = _map(axes, along, across, grid, alpha, tipping.delta)
        sheet.name_axes(*shifts)
        points = {"No shift": ((0, 0), START), f"Tipping point: {short(tipping.delta, 3)}": ((tipping.delta, 0), TIP)}
        if tipping.delta and len(along) * len(across) < 100:
            sheet.note(f"The lines are interpolated between {len(along)} by {len(across)} analyses.")
    else:
        varies = int(len(across) > 1)
        x, held = (along, across)[varies], (across, along)[varies][0]
        entries = _curve(axes, x, grid, f"{percent(tipping.level)} confidence interval")
        sheet.name_axes(shifts[varies], "Estimate" if tipping.analysis.kind == "function" else contrast)
        sheet.note(f"The shift in {arms[1 - varies]} is {short(held)}." if held else "")
        points = {} if varies or held else {f"Tipping point: {short(tipping.delta, 3)}": ((tipping.delta, 0), TIP)}
    for name, ((x0, y0), style) in points.items():
        if along[0] <= x0 <= along[-1] and across[0] <= y0 <= across[-1]:
            (entries[name],) = axes.plot(x0, y0, **style, linestyle="none", clip_on=False, zorder=5)
    sheet.legend(list(entries.values()), list(entries))
    when = words.wording.visit(imputed.visit, tipping.visit)
    side = "" if tipping.alternative == "two-sided" else "one-sided "
    return sheet.finish(
        f"Tipping-point analysis of {contrast} at {when}: the {side}test at the {percent(alpha)} level as the outcomes "
        f"imputed under {imputed.strategy.replace('-', ' ')} are shifted."
    )


def _map(axes: Axes, along: Array, across: Array, grid: pd.DataFrame, alpha: float, tip: float) -> dict[str, Any]:
    """Contours are interpolated in the signed normal score of p, which is nearly linear in the shifts."""
    from scipy.special import ndtri

    p, estimate = (grid[name].to_numpy().reshape(len(across), len(along)) for name in ("p_value", "estimate"))
    two_sided = bool(np.isfinite(grid[["lower", "upper"]].to_numpy()).all(axis=1).any())

    def score(value: Any) -> Any:
        return -ndtri(np.clip(value, 1e-300, 1 - 1e-16) / (1 + two_sided))

    z = np.ma.masked_invalid(score(p) * (np.sign(estimate) if two_sided else 1))
    entries: dict[str, Any] = {}
    signs = [sign for sign in ((-1, 1) if two_sided else (1,)) if (sign * z > score(alpha)).any()]
    for sign, hatch in zip(signs, (None, "/"), strict=False):
        axes.contourf(along, across, sign * z, [score(alpha), np.inf], colors=[PALE], hatches=[hatch])
        direction = f", estimate {'below' if sign < 0 else 'above'} zero" if len(signs) > 1 else ""
        entries[f"p < {alpha:g}{direction}"] = Patch(facecolor=PALE, edgecolor=INK, linewidth=0.4, hatch=hatch)
    entries[f"p \u2265 {alpha:g}"] = Patch(facecolor="white", edgecolor=INK, linewidth=0.4)
    marked = {*P_VALUES, alpha} if np.ptp(z) < STEEP else {alpha}
    levels = {sign * score(value): value for value in marked for sign in ((-1, 1) if two_sided else (1,))}
    if crossed := sorted(at for at in levels if z.min() < at < z.max()):
        colours, widths = zip(*((INK, 1.5) if levels[at] == alpha else (GREY, 0.6) for at in crossed), strict=True)
        lines = axes.contour(along, across, z, crossed, colors=colours, linewidths=widths, linestyles="solid")
        names = {at: f"p = {levels[at]:g}" for at in sorted(crossed, key=lambda at: levels[at] != alpha)}
        _label(lines, names, np.array([along[[0, -1]], across[[0, -1]]]).T, np.array([[0, 0], [tip, 0]]))
    axes.set(xlim=along[[0, -1]], ylim=across[[0, -1]])
    axes.spines[:].set_visible(True)
    return entries


def _label(lines: Any, names: dict[float, str], corners: Array, markers: Array) -> None:
    """Name each contour where it is farthest from the markers, the edges and the names so far, if there is room."""
    taken = (markers[np.isfinite(markers).all(axis=1)] - corners[0]) / np.ptp(corners, axis=0) * MAP_INCHES
    for at in names:
        pieces = lines.allsegs[list(lines.levels).index(at)]
        points = np.concatenate([np.linspace(piece[:-1], piece[1:], 8).reshape(-1, 2) for piece in pieces])
        places = (points - corners[0]) / np.ptp(corners, axis=0) * MAP_INCHES
        to_edge = np.minimum(places, MAP_INCHES - places).min(axis=1) + LABEL_INCHES / 2
        room = np.minimum(to_edge, np.linalg.norm(places[:, None] - taken, axis=2).min(axis=1))
        if room.max(initial=0) > LABEL_INCHES:
            lines.clabel([at], fmt=names, fontsize=text.SMALL - 1, colors=INK, manual=[tuple(points[room.argmax()])])
            taken = np.vstack([taken, places[room.argmax()]])


def _curve(axes: Axes, x: Array, grid: pd.DataFrame, interval: str) -> dict[str, Any]:
    axes.axhline(0, **GUIDE)
    estimate, lower, upper = grid[["estimate", "lower", "upper"]].to_numpy().T
    (line,) = axes.plot(x, estimate, color=BLUE, marker="o" if len(x) < 12 else None, gid="estimates")
    ends = np.concatenate([estimate, lower, upper, [0]])
    low, high = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
    low, high = low - 0.05 * (high - low), high + 0.05 * (high - low)
    band = axes.fill_between(x, np.maximum(lower, low), np.minimum(upper, high), color=PALE, zorder=0)
    axes.set_ylim(low, high)
    return {f"Estimate, with {interval}": (band, line)}
