"""One variable of a formula, such as `age`, `log(dose)` or `C(week)`, and the functions that it may call."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from formulaic import transforms

from followup.design.arithmetic import MATH, evaluate
from followup.design.factors import Column, Factor, as_factor, find_level
from followup.errors import FormulaError

MAX_SPLINE_COLUMNS = 100


def _categorical(x: Column, ref: Any = None) -> Factor:
    factor = as_factor(x)
    if ref is None:
        return factor
    first = factor.levels[find_level(ref, factor.levels, "The factor")]
    return factor.with_levels([first, *(level for level in factor.levels if level != first)])


def _whole(value: Any, name: str) -> int:
    if not 1 <= value <= MAX_SPLINE_COLUMNS or value != int(value):
        raise ValueError(f"{name} must be a whole number from 1 to {MAX_SPLINE_COLUMNS}")
    return int(value)


def _scale(state: dict[str, Any], x: Any, center: bool = True, scale: bool = True) -> Any:
    return transforms.scale(x + 0.0, center=center, scale=scale, _state=state)


def _poly(state: dict[str, Any], x: Any, degree: Any = 1, raw: bool = False) -> Any:
    return np.asarray(transforms.poly(x + 0.0, degree=_whole(degree, "degree"), raw=raw, _state=state))


def _b_spline(state: dict[str, Any], x: Any, df: Any = None, degree: Any = 3) -> Any:
    degree = _whole(degree, "degree")
    df = degree if df is None else _whole(df, "df")
    return np.column_stack(list(transforms.basis_spline(x + 0.0, df=df, degree=degree, _state=state).values()))


def _natural_spline(state: dict[str, Any], x: Any, df: Any) -> Any:
    """Knots at quantiles of x, as R's ns places them; the first basis function gives way to the intercept."""
    if _whole(df, "df") == 1:
        return _scale(state, x)
    inner = np.quantile(x + 0.0, np.linspace(0, 1, int(df) + 1)[1:-1])
    return np.column_stack(list(transforms.natural_cubic_spline(x, knots=inner, _state=state).values())[1:])


CATEGORICAL = dict.fromkeys(["C", "factor", "as_factor", "relevel"], _categorical)
# These learn from the rows of the fit (a mean, knots), and reuse what they learned on new data.
LEARNING: dict[str, Callable[..., Any]] = {
    "scale": _scale,
    "center": partial(_scale, scale=False),
    "poly": _poly,
    "bs": _b_spline,
    "ns": _natural_spline,
}
FIXED: dict[str, Callable[..., Any]] = {
    **MATH,
    **CATEGORICAL,
    "I": lambda x: x,
    "Treatment": lambda reference: reference,
    "contr_treatment": lambda base: base,
}

# For turning a transformed outcome back into its column.
INVERSES: dict[str | None, Callable[..., Any]] = {
    "log": np.exp,
    "log1p": np.expm1,
    "log2": np.exp2,
    "log10": partial(np.power, 10.0),
}


@dataclass(frozen=True)
class Text:
    """A quoted string in a formula, as opposed to the name of a column."""

    value: str


@dataclass(frozen=True, eq=False)
class Expression:
    name: str  # as the user wrote it
    tree: ast.expr
    symbols: tuple[str | Text, ...]  # what the placeholders v0, v1, ... stand for

    @cached_property
    def variables(self) -> tuple[str, ...]:
        symbols = (self._symbol(node) for node in ast.walk(self.tree))
        return tuple(dict.fromkeys(symbol for symbol in symbols if isinstance(symbol, str)))

    @cached_property
    def labelled(self) -> frozenset[str]:
        """The columns that this declares categorical."""
        calls = (node for node in ast.walk(self.tree) if _called(node) in CATEGORICAL)
        symbols = (self._symbol(call.args[0]) for call in calls if isinstance(call, ast.Call) and call.args)
        return frozenset(symbol for symbol in symbols if isinstance(symbol, str))

    @property
    def is_column(self) -> bool:
        return isinstance(self._symbol(self.tree), str)

    @property
    def function(self) -> str | None:
        """The function applied to one bare column, such as "log" in log(y); otherwise None."""
        match self.tree:
            case ast.Call(args=[ast.Name()], keywords=[]):
                return _called(self.tree)
        return None

    def _symbol(self, node: ast.AST) -> str | Text | None:
        if isinstance(node, ast.Name) and node.id[0] == "v" and node.id[1:].isdigit():
            return self.symbols[int(node.id[1:])]
        return None

    def compute(self, columns: Mapping[str, Column], learned: list[dict[str, Any]]) -> Column:
        """A factor, or floats of shape (rows,) or (rows, width). `learned` is filled by the first call."""
        if self.is_column:
            return columns[self.variables[0]]
        calls = 0

        def learning(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
            nonlocal calls
            calls += 1
            if calls > len(learned):
                learned.append({})
            return function(learned[calls - 1], *args, **options)

        def value_of(index: int) -> Any:
            symbol = self.symbols[index]
            if isinstance(symbol, Text):
                return symbol.value
            column = columns[symbol]
            if isinstance(column, Factor) and all(isinstance(level, bool) for level in column.levels):
                return np.array(column.levels)[column.codes]
            return column

        functions = FIXED | {name: partial(learning, function) for name, function in LEARNING.items()}
        value = evaluate(self.tree, value_of, self.name, functions)
        if isinstance(value, Factor):
            return value
        if not self.variables or np.ndim(value) not in (1, 2) or len(value) != len(columns[self.variables[0]]):
            raise FormulaError(f"{self.name!r} does not give a value for each row. Use a column of the data in it.")
        value = np.asarray(value)
        return as_factor(value) if value.dtype == bool and value.ndim == 1 else value.astype(float)


def _called(node: ast.AST) -> str | None:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None
