"""An estimate with its interval, and the words for it on the scale of the outcome."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import e, isnan, log
from typing import Any

import numpy as np
import pandas as pd

from followup.design.expressions import Expression
from followup.display import shared_spreads
from followup.present import numbers
from followup.present.wording import Wording

_BASES = {"log": e, "log2": 2.0, "log10": 10.0, "log1p": e}


@dataclass(frozen=True)
class Quantity:
    """One row of a fit's or a posterior's table."""

    estimate: float
    spread: float  # sets the rounding
    lower: float
    upper: float
    level: float
    p_value: float | None = None
    median: float | None = None  # the rest is a posterior's
    below_zero: float | None = None
    draws: int = 0
    source: str = "posterior"
    qualifier: str = ""  # of its interval and p-value, such as "one-sided "

    @classmethod
    def of_row(cls, row: Mapping[Any, Any], level: float, draws: int = 0, source: str = "posterior") -> "Quantity":
        limits = row["lower"], row["upper"], level
        if not draws:
            return cls(row["estimate"], row["std_error"], *limits, p_value=row["p_value"])
        return cls(row["mean"], row["sd"], *limits, None, row["median"], row["prob_below"], draws, source)

    @classmethod
    def of_rows(
        cls, table: pd.DataFrame, level: float, draws: int = 0, source: str = "posterior", qualifier: str = ""
    ) -> "list[Quantity]":
        """Rounded alike, as the rows of the table are."""
        found = [cls.of_row(row, level, draws, source) for row in table.to_dict("records")]
        spreads = shared_spreads(each.spread for each in found)
        return [replace(each, spread=spread, qualifier=qualifier) for each, spread in zip(found, spreads, strict=True)]

    @property
    def known(self) -> bool:
        return not isnan(self.estimate)

    @property
    def verb(self) -> str:
        return "is an estimated" if self.source == "posterior" else "is a priori"

    @property
    def interval(self) -> str:
        kind = "confidence" if not self.draws else "credible" if self.source == "posterior" else "prior"
        return f"{self.qualifier}{numbers.percent(self.level)} {kind} interval"


@dataclass(frozen=True)
class Outcome:
    """What the model's mean is the mean of. With a `base` it is a logarithm, and is read as a geometric mean."""

    name: str
    unit: str = ""
    base: float | None = None

    @property
    def mean(self) -> str:
        return f"{'mean' if self.base is None else 'the geometric mean of'} {self.name}"

    def shown(self, quantity: Quantity) -> tuple[float, str, str]:
        """The value, its text and that of its interval, with a logarithm undone."""
        values = np.array([quantity.estimate, quantity.lower, quantity.upper])
        spread = quantity.spread
        if self.base is not None:
            # The median of a function of the draws is that function of their median; the mean is not.
            values[0] = values[0] if quantity.median is None else quantity.median
            with np.errstate(over="ignore"):
                values = self.base**values
            spread = min(values[0] * spread * log(self.base), values[1] or values[0])
        value, lower, upper = numbers.rounded(values, spread)
        return values[0], value, f"{lower} to {upper}"

    def level_of(self, quantity: Quantity) -> str:
        """As in "is an estimated 3.1 points (95% confidence interval 2.0 to 4.2)"."""
        _, value, limits = self.shown(quantity)
        return f"{quantity.verb} {f'{value} {self.unit}'.rstrip()} ({quantity.interval} {limits})"

    def comparison(self, quantity: Quantity, where: str, against: str | None = None) -> str:
        """As in "is an estimated 3.1 points lower for A than for B (difference -3.1; 95% ...)"."""
        estimate, value, limits = self.shown(quantity)
        if self.base is not None:
            size = f"{value} times as large {where}" + (f" as {against}" if against else "")
        else:
            amount = f"{value.removeprefix(numbers.MINUS)} {self.unit}".rstrip()
            size = f"{amount} {'lower' if estimate < 0 else 'higher'} {where}" + (f" than {against}" if against else "")
        kind, null = ("difference", 0) if self.base is None else ("ratio", 1)
        details = [f"{kind} {value}", f"{quantity.interval} {limits}"]
        if quantity.below_zero is not None:
            below = quantity.below_zero >= 0.5
            share = numbers.share_of_draws(max(quantity.below_zero, 1 - quantity.below_zero), quantity.draws)
            details.append(f"{quantity.source} probability {share} that it is {'below' if below else 'above'} {null}")
        elif quantity.p_value is not None and not isnan(quantity.p_value):
            details.append(quantity.qualifier + numbers.p_statement(quantity.p_value, 1 - quantity.level))
        if isnan(quantity.lower):
            details[1] = "no interval was computed"
        return f"{quantity.verb} {size} ({'; '.join(details)})"


def describe_outcome(outcome: Expression, wording: Wording) -> Outcome:
    match outcome.tree:
        case ast.Call(func=ast.Name(id=function), args=[inner, *rest], keywords=keywords) if function in _BASES:
            base = _base(function, [*rest, *(keyword.value for keyword in keywords)])
            plus = " + 1" if function == "log1p" else ""
            if base is not None and isinstance(inner, ast.Name):
                column = outcome.variables[0]
                name = f"({wording.name(column)}{plus})" if plus else wording.name(column)
                return Outcome(name, wording.units.get(column, ""), base)
            if base is not None and not rest and not keywords:
                inside = outcome.name[outcome.name.index("(") + 1 : outcome.name.rindex(")")]
                return Outcome(f"({inside}{plus})", "", base)
    # A unit belongs to the column: sqrt(y) has none unless one is given under that very name.
    return Outcome(wording.name(outcome.name), wording.units.get(outcome.name, ""))


def _base(function: str, stated: list[ast.expr]) -> float | None:
    match stated:
        case []:
            return _BASES[function]
        case [ast.Constant(value=int(base) | float(base))] if base > 1:
            return float(base)
    return None


def sentence(conditions: list[str], subject: str, predicate: str) -> str:
    """`subject` starts with a word of ours, so that no label of the user's gets a capital."""
    text = f"at {numbers.joined(conditions)}, {subject}" if conditions else subject
    return f"{text[0].upper()}{text[1:]} {predicate}."
