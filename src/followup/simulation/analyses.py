"""The analysis of one simulated trial: a fit, a posterior, or a function of the user's."""

import inspect
import threading
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from followup.design import Inputs
from followup.design.factors import Column, Factor, as_factor
from followup.errors import OptionError, check_choice, check_level, listing
from followup.likelihood.intervals import ADJUSTMENTS, ALTERNATIVES, FAMILIES, t_columns
from followup.linalg import Array
from followup.simulation.fitter import Fitter
from followup.simulation.questions import Answer, Targets, row_keys
from followup.simulation.settings import number
from followup.simulation.source import Source

COLUMNS = ("estimate", "std_error", "df", "p_value", "lower", "upper", "success")
_OF_POSTERIOR = {"mean": "estimate", "sd": "std_error"}
_warnings_lock = threading.RLock()  # catch_warnings changes the whole process, and Dask workers may have threads


@dataclass(frozen=True)
class Rule:
    """What counts as a success: the interval at `level` lies beyond `margin`, on the side of `alternative`."""

    level: float = 0.95
    alternative: str = "two-sided"
    margin: float = 0.0

    def __post_init__(self) -> None:
        check_level(self.level)
        check_choice("alternative", self.alternative, ALTERNATIVES)
        number("margin", self.margin)

    def __str__(self) -> str:
        side = {"two-sided": "excludes", "less": "lies below", "greater": "lies above"}[self.alternative]
        kind = "two-sided" if self.alternative == "two-sided" else "one-sided"
        return f"the {kind} {100 * self.level:g}% interval {side} {self.margin:g}"

    def t_test(self, estimate: Array, std_error: Array, df: Array) -> dict[str, Array]:
        return self.decide(t_columns(estimate - self.margin, std_error, df, **self.options))

    @property
    def options(self) -> dict[str, Any]:
        return {"level": self.level, "alternative": self.alternative}

    def decide(self, tests: dict[str, Array]) -> dict[str, Array]:
        """From the t tests of the estimates less the margin."""
        restored = {name: tests[name] + self.margin for name in ("estimate", "lower", "upper")}
        return tests | restored | {"success": self.significant(tests["p_value"])}

    def significant(self, p_value: Array) -> Array:
        return np.where(np.isnan(p_value), np.nan, p_value < 1 - self.level)

    def beyond_margin(self, lower: Array, upper: Array) -> Array:
        return np.where(np.isnan(lower) | np.isnan(upper), np.nan, (lower > self.margin) | (upper < self.margin))


class Analysis(Protocol):
    def __call__(self, source: Source, columns: dict[str, Column], seed: Callable[[], int]) -> Answer: ...


def _with_warnings(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, str]:
    """The result, and the text of its warnings, which the study counts in place of showing thousands of them."""
    with _warnings_lock, warnings.catch_warnings(record=True, action="always") as caught:
        result = work(*arguments, **options)
    return result, " ".join(dict.fromkeys(str(warning.message) for warning in caught))


def _stack(results: Mapping[str, Array], rows: int, estimable: Array | None = None) -> Array:
    values = np.full((rows, len(COLUMNS)), np.nan)
    for index, name in enumerate(COLUMNS):
        if name in results:
            values[:, index] = results[name]
    if estimable is not None:
        values[~estimable] = np.nan
    return values


@dataclass(frozen=True, eq=False)
class ByFit:
    inputs: Inputs  # of any trial of this size; each replicate puts in its own columns, and so needs no table
    fitter: Fitter
    targets: Targets
    rule: Rule
    adjust: str | None = None
    family: str = "by"

    def __post_init__(self) -> None:
        check_choice("adjust", self.adjust or "none", ADJUSTMENTS)
        check_choice("family", self.family, FAMILIES)

    def __call__(self, source: Source, columns: dict[str, Column], seed: Callable[[], int]) -> Answer:
        fit = self.fitter.fit(self.fitter.model(_refill(self.inputs, columns)))
        rows = self.targets.rows_in(fit.design)
        if self.adjust in (None, "none"):
            results = self.rule.t_test(*fit.estimate(rows.L))
        else:
            table = fit.table(rows, self.rule.margin, adjust=self.adjust, family=self.family, **self.rule.options)
            results = self.rule.decide({name: table[name].to_numpy() for name in COLUMNS[:-1]})
        note = f"Used {fit.structure} in place of {fit.failures[0][0]}." if fit.failures else ""
        return Answer(row_keys(rows), _stack(results, len(rows.L), rows.estimable), note=note)


def _refill(inputs: Inputs, drawn: dict[str, Column]) -> Inputs:
    columns = dict(inputs.columns)
    for name in columns.keys() & drawn.keys():
        old, new = columns[name], drawn[name]
        if isinstance(old, Factor) and isinstance(new, Factor):
            new = Factor(new.with_levels(old.levels).codes, old.levels, old.ordered)
        columns[name] = new
    changes: dict[str, Any] = {"columns": columns}
    if (term := inputs.formula.covariance) is not None:
        visit = as_factor(columns[term.visit])
        if isinstance(columns[term.visit], Factor):
            visit = Factor(visit.with_levels(inputs.visit.levels).codes, inputs.visit.levels, inputs.visit.ordered)
        changes["visit"] = visit
        if term.group is not None:
            changes["group"] = as_factor(columns[term.group])
    if inputs.weights_name is not None:
        changes["weights"] = columns[inputs.weights_name]
    return replace(inputs, **changes)


@dataclass(frozen=True, eq=False)
class ByPosterior:
    formula: str
    options: Mapping[str, Any]  # of `sample`
    targets: Targets
    rule: Rule

    def __call__(self, source: Source, columns: dict[str, Column], seed: Callable[[], int]) -> Answer:
        from followup.bayes.effects import effect_draws
        from followup.bayes.sampling import sample
        from followup.bayes.summaries import convergence_notes, judge, locate

        options = {**self.options, "seed": seed(), "threads": 1, "progress": False}
        post, warned = _with_warnings(sample, self.formula, source.frame(columns), **options)
        rows = self.targets.rows_in(post.design)
        draws = effect_draws(post, rows, None)
        level, alternative = self.rule.level, self.rule.alternative
        # A one-sided limit is an end of the central interval with twice the tail.
        found = locate(draws, level if alternative == "two-sided" else 2 * level - 1)
        lower = np.full(len(draws), -np.inf) if alternative == "less" else found["lower"]
        upper = np.full(len(draws), np.inf) if alternative == "greater" else found["upper"]
        results = {"estimate": found["mean"], "std_error": found["sd"], "lower": lower, "upper": upper}
        results["success"] = self.rule.beyond_margin(lower, upper)
        doubts = convergence_notes([""] * len(draws), judge(draws), rows.estimable & (found["sd"] > 0))
        note = "R-hat was too high or the effective draws too few; ask for more draws." if doubts else warned
        return Answer(row_keys(rows), _stack(results, len(draws), rows.estimable), note=note)


@dataclass(frozen=True, eq=False)
class ByFunction:
    function: Callable[..., Any]
    rule: Rule

    @cached_property
    def _takes_seed(self) -> bool:
        return "seed" in inspect.signature(self.function).parameters

    def __call__(self, source: Source, columns: dict[str, Column], seed: Callable[[], int]) -> Answer:
        result, note = _with_warnings(
            self.function, source.frame(columns), **({"seed": seed()} if self._takes_seed else {})
        )
        table = _as_columns(result)
        first = next(index for index, name in enumerate(table) if name in COLUMNS)
        labels = tuple(table)[:first]
        given = {name: np.asarray(table[name], dtype=float) for name in COLUMNS if name in table}
        rows = len(next(iter(given.values())))
        keys = tuple(zip(*(table[name].tolist() for name in labels), strict=True)) if labels else ((),) * rows
        if len(set(keys)) < rows:
            raise OptionError("The analysis gives rows with the same labels. Put a column that names them first.")
        return Answer(keys, _stack(self._decide(given), rows), note=note, labels=labels)

    def _decide(self, given: dict[str, Array]) -> dict[str, Array]:
        rule = self.rule
        if not given.keys() & {"p_value", "lower", "upper", "success"}:
            if {"estimate", "std_error"} <= given.keys():
                return rule.t_test(given["estimate"], given["std_error"], given.get("df", np.array(np.inf)))
            return given
        if rule.alternative != "two-sided" or rule.margin:
            raise OptionError(
                "The analysis gives its own tests, so alternative and margin cannot apply. "
                "Use them inside the function, or return only estimate, std_error and df."
            )
        if "success" in given:
            if not np.isin(np.nan_to_num(given["success"]), (0, 1)).all():
                raise OptionError("The analysis must give success as True or False.")
            return given
        if "p_value" in given:
            return given | {"success": rule.significant(given["p_value"])}
        unlimited = np.array(np.inf)
        return given | {"success": rule.beyond_margin(given.get("lower", -unlimited), given.get("upper", unlimited))}


def _as_columns(result: Any) -> dict[str, Array]:
    if isinstance(result, bool | np.bool_):
        result = {"success": result}
    table = {}
    if isinstance(result, Mapping | pd.DataFrame | pd.Series):
        renamed = {} if "estimate" in result else _OF_POSTERIOR
        table = {renamed.get(str(name), str(name)): np.atleast_1d(values) for name, values in result.items()}
    if not table.keys() & {"estimate", "p_value", "success"}:
        found = f"the columns {listing(table)}" if table else f"a {type(result).__name__}"
        raise OptionError(f"The analysis must return a table or dict with estimate, p_value or success, not {found}.")
    return table
