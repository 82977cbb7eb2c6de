"""The reference grid: rows of X at chosen values of some variables, averaged over the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from numbers import Real
from typing import Any

import numpy as np

from followup.design.coding import Term
from followup.design.design import Design
from followup.design.factors import Column, Factor, as_factor, codes_or_numbers, find_level, plain
from followup.design.patterns import sort_into_patterns
from followup.design.schedule import Ties, find_ties
from followup.errors import LimitError, OptionError, as_list, check_choice, suggestion
from followup.linalg import Array

WEIGHTS = ("equal", "proportional", "counterfactual")
MAX_NUMERIC_LEVELS = 50
MAX_GRID_CELLS = 100_000
CHUNK_ROWS = 1 << 18

Population = tuple[dict[str, Column], Array]  # values of some variables, and shares that sum to one


@dataclass(frozen=True, eq=False)
class Grid:
    values: Mapping[str, Column]  # the distinct values of each chosen variable; the first varies fastest
    L: Array  # (cells, p)

    def cells_of(self, names: Sequence[str]) -> int:
        return prod(len(self.values[name]) for name in names)

    def labels(self, name: str) -> list[Any]:
        column = _cross(self.values)[name]
        if isinstance(column, Factor):
            return [column.levels[code] for code in column.codes.tolist()]
        return [plain(value) for value in column.tolist()]


def reference_grid(design: Design, names: Sequence[str], weights: str, at: Mapping[str, Any] | None) -> Grid:
    check_choice("weights", weights, WEIGHTS)
    if not isinstance(at, Mapping | None):
        raise OptionError('at takes a mapping of columns to values, such as at={"baseline": 20}.')
    predictors = design.formula.predictors
    for name in [*names, *(at or {})]:
        if name not in predictors:
            raise OptionError(f"The mean does not depend on {name!r}. {suggestion(name, predictors)}")
    if len(set(names)) < len(names):
        raise OptionError("A variable cannot stand twice among the variables and `by`.")
    stated = _stated(design, weights, at)
    ties = find_ties(design, [*names, *(at or {})], stated)
    chosen = {name: stated[name] if name in stated else _focal_values(design, name) for name in names}
    size = prod(map(len, chosen.values()))
    if size > MAX_GRID_CELLS:
        raise LimitError(f"That is {size:,} means; the limit is {MAX_GRID_CELLS:,}. Choose fewer values with at=.")
    L = np.empty((size, design.model.size))
    cells = _cross(chosen)
    for member in design.model.terms:
        own = ties if ties and set(ties.followers) & set(member.variables) else None
        needed = (
            [name for name in dict.fromkeys([*member.variables, own.leader]) if name not in own.followers]
            if own
            else member.variables
        )
        population = _population(design, [name for name in needed if name not in chosen], weights, stated)
        _average(member, {name: cells[name] for name in needed if name in chosen}, population, own, L)
    return Grid(chosen, L)


def followers(design: Design, names: Sequence[str], weights: str, at: Mapping[str, Any] | None) -> list[str]:
    """The predictors that take their value from the visit in such a grid, and so are neither held nor averaged."""
    ties = find_ties(design, [*names, *(at or {})], _stated(design, weights, at))
    return ties.followers if ties else []


def _stated(design: Design, weights: str, at: Mapping[str, Any] | None) -> dict[str, Column]:
    """The variables whose values are listed and count alike: those of `at`, and the visit."""
    stated = {name: _stated_values(design, name, values) for name, values in (at or {}).items()}
    term = design.formula.covariance
    if term and term.visit in design.formula.predictors and weights != "proportional" and _is_schedule(design):
        stated.setdefault(term.visit, _distinct_values(design.columns[term.visit]))
    return stated


def _is_schedule(design: Design) -> bool:
    """Whether the visits are levels to average over, and not a time to hold at its mean."""
    term = design.formula.covariance
    return not design.continuous or (term is not None and term.visit in design.formula.labelled)


def _average(term: Term, cells: Mapping[str, Column], population: Population, ties: Ties | None, L: Array) -> None:
    """Fill the term's columns of L. A term depends only on its own variables, so no full grid is ever built."""
    people, share = population
    total = len(L) if cells else 1
    step = max(1, CHUNK_ROWS // len(share))
    for start in range(0, total, step):
        count = min(step, total - start)
        cell, person = np.divmod(np.arange(count * len(share)), len(share))
        table = {name: column[start + cell] for name, column in cells.items()}
        table |= {name: column[person] for name, column in people.items()}
        if ties is not None:
            table |= ties.follow(table[ties.leader])
        values = {feature: feature.compute(table) for feature in term.features}
        for block in term.blocks:
            matrix = block.matrix(values, len(cell))
            average = (matrix.reshape(count, len(share), matrix.shape[1]) * share[:, None]).sum(axis=1)
            L[slice(start, start + count) if cells else slice(None), block.columns] = average


def _population(design: Design, names: Sequence[str], weights: str, stated: Mapping[str, Column]) -> Population:
    """Some variables are crossed with equal weights; the others keep their joint frequencies in the data."""
    crossed: dict[str, Column] = {}
    sampled: dict[str, Column] = {}
    for name in names:
        column = design.columns[name]
        term = design.formula.covariance
        is_visit = term is not None and name == term.visit and _is_schedule(design)
        discrete = isinstance(column, Factor) or name in design.formula.labelled or is_visit
        if name in stated:
            crossed[name] = stated[name]
        elif weights == "counterfactual" or (weights == "proportional" and discrete):
            sampled[name] = column
        else:
            crossed[name] = _distinct_values(column) if discrete else np.asarray(column).mean(keepdims=True)
    share = np.ones(1)
    if sampled:
        share = np.ones(len(design.layout.rows))
        if weights == "counterfactual":  # a subject counts once, however many visits were observed
            observed = design.layout.observed
            share /= observed.sum(axis=1)[design.layout.cells // observed.shape[1]]
        order, bounds = sort_into_patterns(*map(codes_or_numbers, sampled.values()))
        sampled = {name: column[order[bounds[:-1]]] for name, column in sampled.items()}
        share = np.add.reduceat(share[order], bounds[:-1])
    size = prod(map(len, crossed.values()))
    outer, inner = np.divmod(np.arange(size * len(share)), len(share))
    table = {name: column[outer] for name, column in _cross(crossed).items()}
    table |= {name: column[inner] for name, column in sampled.items()}
    return table, share[inner] / (size * share.sum())


def _cross(values: Mapping[str, Column]) -> dict[str, Column]:
    index = np.arange(prod(map(len, values.values())))
    table = {}
    for name, column in values.items():
        index, position = np.divmod(index, len(column))
        table[name] = column[position]
    return table


def _distinct_values(column: Column) -> Column:
    if isinstance(column, Factor):
        return Factor(np.flatnonzero(np.bincount(column.codes)), column.levels)
    return np.unique(column)


def _focal_values(design: Design, name: str) -> Column:
    values = _distinct_values(design.columns[name])
    if not isinstance(values, Factor) and name not in design.formula.labelled and len(values) > MAX_NUMERIC_LEVELS:
        raise OptionError(
            f"{name} has {len(values):,} different values. Choose some, as in at={{{name!r}: [{values[0]:g}, "
            f"{values[-1]:g}]}} (--at on the command line)."
        )
    return values


def _stated_values(design: Design, name: str, values: Any) -> Column:
    column = design.columns[name]
    listed = as_list(values)
    if not listed:
        raise OptionError(f"at gives no value for {name}.")
    if isinstance(column, Factor) or name in design.formula.labelled:
        known = _distinct_values(column)
        levels = as_factor(known).used_levels()
        return known[np.array([find_level(value, levels, name) for value in listed])]
    try:
        numbers = np.array([float(value) for value in listed if isinstance(value, Real | str)])
    except ValueError:
        numbers = np.array([])
    if len(numbers) < len(listed) or not np.isfinite(numbers).all():
        raise OptionError(f"{name} is numeric, so at must give finite numbers for it, not {values!r}.")
    return numbers
