"""Tipping points: how the test of one contrast changes as imputed outcomes are shifted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from followup.design.factors import find_level
from followup.dropout.delta import read_deltas
from followup.dropout.printing import Printed
from followup.errors import DataError, LimitError, OptionError, listing
from followup.likelihood.intervals import t_columns
from followup.linalg import Array, read_only

if TYPE_CHECKING:
    from followup.dropout.analysis import Analysis

Surface = Callable[[Array, Array], Array]  # the shifts of the arm and the reference, (g,) each, to moments (4, g)
STEPS, STEPS_BY_REFITTING = 41, 5
MAX_POINTS, MAX_POINTS_BY_REFITTING = 1_000_000, 2_500
DOUBLINGS = 12
NO_CHANGE = 1e-6  # in standard errors: a refit moves an estimate this far by rounding alone


@dataclass(frozen=True, eq=False, repr=False)
class TippingPoint(Printed):
    """`delta` is the shift in `arm`, with the reference unshifted, at which the p-value reaches 1 - level.

    It is NaN if the contrast is not significant to begin with, and infinite if no shift changes that.
    """

    analysis: "Analysis"
    arm: Any
    reference: Any
    visit: Any
    level: float
    alternative: str
    delta: float
    estimate: float  # before any shift
    p_value: float
    options: Mapping[str, Any]  # the keyword arguments of `tipping_point` that were given
    _curve: dict[str, Array]
    _grid: dict[str, Array]

    @property
    def significant(self) -> bool:
        """Whether the contrast is significant before any shift."""
        return self.p_value < 1 - self.level

    @property
    def curve(self) -> pd.DataFrame:
        """The test at each delta, with the reference unshifted. The columns are those of `grid`."""
        return pd.DataFrame(self._curve, copy=True)

    @property
    def grid(self) -> pd.DataFrame:
        """delta, reference_delta, estimate, std_error, df, statistic, p_value, lower, upper, significant."""
        return pd.DataFrame(self._grid, copy=True)

    @property
    def notes(self) -> tuple[str, ...]:
        return self.analysis.notes

    @property
    def facts(self) -> list[tuple[str, str]]:
        """Pairs of heading and text: those of the analysis, the contrast and the tipping point."""
        alpha = f"{1 - self.level:g}"
        if np.isnan(self.delta):
            verdict = f"none, because p is not below {alpha} to begin with"
        elif np.isinf(self.delta):
            verdict = f"none, because no shift of the imputed outcomes in {self.arm} brings p to {alpha}"
        else:
            verdict = f"p reaches {alpha} when the imputed outcomes in {self.arm} shift by {self.delta:+.4g}"
        contrast = f"{self.arm} minus {self.reference} at {self.analysis.imputed.visit} {self.visit}"
        start = f"{self.estimate:.4g} (p = {self.p_value:.3g})"
        shown = start if self.analysis.kind == "function" else f"{contrast}: {start}"
        return [*self.analysis.facts, ("Contrast", shown), ("Tipping point", verdict)]

    def _shown(self) -> pd.DataFrame:
        curve = self.curve.drop(columns="reference_delta")
        return curve.iloc[:: max(1, (len(curve) - 1) // 10)]


def find_tipping_point(
    analysis: "Analysis", visit: Any, arm: Any, deltas: Any, reference_deltas: Any, level: float, alternative: str
) -> TippingPoint:
    trial, linear = analysis.imputed.trial, analysis.analyzer.linear
    trial.require_reference("A tipping point")
    others = [label for place, label in enumerate(trial.arms) if place != trial.reference]
    if arm is None and len(others) > 1:
        raise OptionError(f"A tipping point compares one arm with the reference. Give arm= one of: {listing(others)}.")
    shifted = find_level(others[0] if arm is None else arm, trial.arms, trial.arm_name)
    if shifted == trial.reference:
        raise OptionError(
            f"arm cannot be the reference, which reference_deltas shifts. Choose from: {listing(others)}."
        )
    place = find_level(trial.visits[-1] if visit is None else visit, trial.visits, trial.visit_name)
    along = None if deltas is None else read_deltas("deltas", deltas)
    across = None if reference_deltas is None else read_deltas("reference_deltas", reference_deltas)
    steps, most = (STEPS, MAX_POINTS) if linear else (STEPS_BY_REFITTING, MAX_POINTS_BY_REFITTING)
    if (size := (steps if along is None else len(along)) * (steps if across is None else len(across))) > most:
        raise LimitError(f"The grid has {size:,} points; the limit for this analysis is {most:,}. Use fewer deltas.")

    options = {"visit": visit, "arm": arm, "level": level, "alternative": alternative}
    options |= {"deltas": along, "reference_deltas": across}
    stated = {name: np.asarray(value).tolist() for name, value in options.items() if value is not None}

    def analyzed(delta: Array, reference_delta: Array) -> Array:
        shifts = np.zeros((len(delta), *analysis.shifts.shape))
        shifts[:, shifted], shifts[:, trial.reference] = delta[:, None], reference_delta[:, None]
        return analysis.shifted_effects(shifted, place, list(shifts)).T

    if np.isnan(origin := analysis.effect(shifted, place)).any():
        raise DataError("The contrast is not estimable, so it has no tipping point. Use fewer terms in the analysis.")
    unit = float(np.nanstd(trial.y))
    surface = _quadratic(analyzed, origin, unit) if linear else _point_by_point(analyzed, origin)

    def tests(along: Array, across: Array) -> dict[str, Array]:
        delta, reference_delta = (axis.ravel() for axis in np.meshgrid(along, across, indexing="ij"))
        pooled = analysis.pooling.combine(surface(delta, reference_delta))
        columns = t_columns(*pooled, level=level, alternative=alternative)
        table = {"delta": delta, "reference_delta": reference_delta, **columns}
        return {name: read_only(v) for name, v in (table | {"significant": columns["p_value"] < 1 - level}).items()}

    zero = np.zeros(1)
    start = {name: column[0] for name, column in tests(zero, zero).items()}
    change = surface(np.array([unit]), zero)[0, 0] - start["estimate"]
    moves = abs(change) > NO_CHANGE * start["std_error"]
    to_null = -start["estimate"] * unit / change if moves else np.copysign(np.inf, -start["estimate"])
    point = np.nan
    if start["significant"]:
        tail = (1 - level) / (2 if alternative == "two-sided" else 1)

        def margin(delta: float) -> float:
            """Signed, so that an effect which has become significant the other way counts as lost."""
            test = tests(np.array([delta]), zero)
            return float(np.sign(start["statistic"]) * test["statistic"][0] + stdtrit(test["df"][0], tail))

        point = _crossing(margin, to_null, unit * (1e-10 if linear else 1e-3))
    span = _round_up(1.5 * abs(point) if np.isfinite(point) else unit)
    both_ways = span * np.arange(-(steps // 2), steps // 2 + 1) / (steps // 2)
    if along is None:
        along = both_ways if np.isnan(point) else np.sort(np.copysign(span, point) * np.arange(steps) / (steps - 1)) + 0
    if across is None:
        across = both_ways if linear else zero
    return TippingPoint(
        analysis, trial.arms[shifted], trial.arms[trial.reference], trial.visits[place], level, alternative,
        float(point), float(start["estimate"]), float(start["p_value"]), stated, tests(along, zero),
        tests(along, across),
    )  # fmt: skip


def _point_by_point(analyzed: Surface, origin: Array) -> Surface:
    @cache
    def moments(delta: float, reference_delta: float) -> Array:
        return analyzed(np.array([delta]), np.array([reference_delta]))[:, 0] if delta or reference_delta else origin

    return lambda delta, reference_delta: np.array(list(map(moments, delta, reference_delta))).T


def _quadratic(analyzed: Surface, origin: Array, unit: float) -> Surface:
    """ANCOVA estimates are linear in the shifts and their variances quadratic, so six analyses give every point."""

    def powers(a: Array, b: Array) -> Array:
        return np.array([a, b, a * a, a * b, b * b])

    nodes = np.array([[1.0, -1, 0, 0, 1], [0, 0, 1, -1, 1]])
    changes = analyzed(*(unit * nodes)).T[:, :3] - origin[:3]
    coefficients = np.zeros((4, 5))
    coefficients[:3] = np.linalg.solve(powers(*nodes).T, changes).T
    coefficients[0, 2:] = 0

    def surface(delta: Array, reference_delta: Array) -> Array:
        values = origin[:, None] + coefficients @ powers(delta / unit, reference_delta / unit)
        values[1:3] = np.maximum(values[1:3], 0)
        return values

    return surface


def _crossing(margin: Callable[[float], float], guess: float, tolerance: float) -> float:
    """Where the margin falls to zero, on the side of `guess`, the shift at which the estimate should vanish."""
    from scipy.optimize import brentq

    for far in guess * 2.0 ** np.arange(DOUBLINGS if np.isfinite(guess) else 0):
        if margin(far) <= 0:
            return float(brentq(margin, 0.0, far, xtol=tolerance))
    return float(np.copysign(np.inf, guess))


def _round_up(span: float) -> float:
    power = 10.0 ** np.floor(np.log10(span))
    return float(next(digit * power for digit in (1, 2, 4, 6, 8, 10, 20) if digit * power >= span))
