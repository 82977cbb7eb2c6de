"""What a move in one feature of the formula, or its zero, means in the user's own variables."""

import ast
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from followup.design import Design
from followup.design.coding import Feature
from followup.design.expressions import CATEGORICAL
from followup.design.factors import Factor
from followup.errors import FollowupError
from followup.linalg import Array
from followup.present.numbers import joined, short
from followup.present.wording import Wording

TOLERANCE = 1e-9


@dataclass(frozen=True)
class Step:
    """A comparison along one feature, between two level codes or two values of the feature."""

    start: float
    end: float
    to: str  # "active", or the whole of a numeric move: "iop is 1 mmHg higher"
    origin: str | None = None  # "placebo"; None for a numeric move
    reason: str = ""  # why the move is not one unit of the feature


class Steps:
    """The words for the features of one model. The levels of `arm` and `visit` speak for themselves."""

    def __init__(self, design: Design, wording: Wording, arm: str | None, visit: str | None) -> None:
        self._design, self._wording, self._arm, self._visit = design, wording, arm, visit
        self._distinct: dict[str, Array] = {}
        # Each takes a pass over the data, and many coefficients share a feature.
        self.along, self.zero = cache(self._along), cache(self._zero)

    def level(self, feature: Feature, value: Any, *, held: bool = False) -> str:
        """A level that is `held` follows "at", where a bare one would read badly."""
        match feature.expression.tree:
            case ast.Name():
                pass
            case ast.Call(func=ast.Name(id=function), args=[ast.Name(), *_]) if function in CATEGORICAL:
                pass
            case _:
                return f"{feature.name} = {value}"
        column, wording = feature.expression.variables[0], self._wording
        if held and column != self._visit:
            return f"{wording.name(column)} = {wording.level(column, value)}"
        return self._setting(column, value)

    def _setting(self, column: str, value: Any) -> str:
        if column == self._visit:
            return self._wording.visit(column, value)
        return self._wording.setting(column, value, bare=column == self._arm)

    def between_levels(self, feature: Feature, value: Any) -> Step:
        levels = feature.levels or ()
        return Step(0, levels.index(value), self.level(feature, value), self.level(feature, levels[0]))

    def _along(self, feature: Feature) -> Step | None:
        """The plainest move of a numeric feature with one column; None if it is constant."""
        column, wording = self._sole_column(feature), self._wording
        opaque = Step(0, 1, f"{feature.name} is 1 higher")
        if column is None:
            return opaque
        values, name = self._values(column), wording.name(column)
        if len(values) < 2:
            return None
        if len(values) == 2:
            start, end = _at(feature, column, values)[:, 0]
            origin, to = (self._setting(column, value) for value in values)
            reason = f"the two values of {feature.name} are {short(start)} and {short(end)}"
            return Step(start, end, to, origin, reason) if start != end else None
        if feature.expression.is_column:
            return Step(0, 1, f"{name} is {wording.amount(column, '1')} higher")
        if line := _line(feature, column, values, logarithmic=False):
            size = wording.amount(column, short(1 / abs(line[1])))
            size = f"one standard deviation ({size})" if feature.expression.function == "scale" else size
            return Step(0, np.sign(line[1]), f"{name} is {size} higher", None, f"{feature.name} then falls by 1")
        if line := _line(feature, column, values, logarithmic=True):
            factor, words = (10, "ten times") if np.isclose(line[1] * np.log(10), 1) else (2, "twice")
            size = line[1] * np.log(factor)
            reason = f"that changes {feature.name} by {short(size)}"
            return Step(0, size, f"{name} is {words} as large", None, reason)
        return opaque

    def _zero(self, *features: Feature) -> str | None:
        """Where numeric features that share variables are all zero, or None if that is nowhere."""
        columns = {self._sole_column(feature) for feature in features}
        column = columns.pop() if len(columns) == 1 else None
        if column is not None:
            values = self._values(column)
            mean = float(np.mean(np.asarray(self._design.columns[column])))
            lines = [_line(features[0], column, values, logarithmic) for logarithmic in (False, True)]
            roots = [-line[0] / line[1] if line else np.nan for line in lines]
            with np.errstate(over="ignore"):
                candidates = [0.0, 1.0, mean, values[0], values[-1], roots[0], np.exp(roots[1])]
            for value in candidates:
                if np.isfinite(value) and all(_vanishes(feature, column, values, value) for feature in features):
                    remark = "its mean in the rows used" if value == mean != 0 else _place(value, values)
                    shown = round(float(value), 4 - int(np.floor(np.log10(np.ptp(values) or 1))))
                    return self._setting(column, shown) + (f" ({remark})" if remark else "")
        if len(features) > 1 or features[0].width > 1:
            return None
        remark = _place(0.0, np.unique(features[0].compute(self._design.columns)))
        return f"{features[0].name} = 0" + (f" ({remark})" if remark else "")

    def _sole_column(self, feature: Feature) -> str | None:
        variables = feature.expression.variables
        numeric = len(variables) == 1 and not isinstance(self._design.columns[variables[0]], Factor)
        return variables[0] if numeric else None

    def _values(self, column: str) -> Array:
        if column not in self._distinct:
            self._distinct[column] = np.unique(np.asarray(self._design.columns[column]))
        return self._distinct[column]


def _at(feature: Feature, column: str, values: Array) -> Array:
    try:
        return feature.compute({column: values})
    except FollowupError:  # undefined there, as log(0) is, or a spline beyond its knots
        return np.full((len(values), feature.width), np.nan)


def _vanishes(feature: Feature, column: str, values: Array, value: float) -> bool:
    size = np.abs(_at(feature, column, values)).max()
    return bool(np.abs(_at(feature, column, np.array([value]))).max() <= TOLERANCE * size)


def _line(feature: Feature, column: str, values: Array, logarithmic: bool) -> tuple[float, float] | None:
    """Intercept and slope, if the feature is linear in the column, or in its log, over the range of the data."""
    if feature.width > 1 or len(values) < 2 or (logarithmic and values[0] <= 0):
        return None
    x = np.union1d(values, np.linspace(values[0], values[-1], 17))
    y, x = _at(feature, column, x)[:, 0], np.log(x) if logarithmic else x
    slope = (y[-1] - y[0]) / (x[-1] - x[0])
    straight = slope != 0 and np.abs(y - y[0] - slope * (x - x[0])).max() <= TOLERANCE * abs(y[-1] - y[0])
    return (y[0] - slope * x[0], slope) if straight else None


def _place(value: float, observed: Array) -> str:
    """A warning that no row has the value at which a coefficient holds."""
    ends = [short(observed[0]), short(observed[-1])]
    if not observed[0] <= value <= observed[-1]:
        return f"outside the observed {ends[0]} to {ends[1]}"
    if len(observed) == 2 and value not in observed:
        return f"{'midway ' if value == observed.mean() else ''}between {joined(ends)}"
    return ""
