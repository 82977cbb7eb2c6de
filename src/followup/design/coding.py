"""The mean model: how the terms of a formula become the columns of X."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations, product
from math import prod
from typing import Any

import numpy as np

from followup.design.expressions import Expression
from followup.design.factors import Column, Factor, unseen_level
from followup.design.formula import Formula
from followup.errors import DataError, LimitError
from followup.linalg import Array

MAX_COEFFICIENTS = 1_000


@dataclass(frozen=True, eq=False)
class Feature:
    """An expression with what it learned from the rows of the fit."""

    expression: Expression
    levels: tuple[Any, ...] | None  # None if numeric; the first is the reference
    width: int  # columns if numeric, levels if categorical
    learned: list[dict[str, Any]]

    @property
    def name(self) -> str:
        return self.expression.name

    def compute(self, columns: Mapping[str, Column]) -> Array:
        """Level codes (rows,), or numbers (rows, width)."""
        return self.encode(self.expression.compute(columns, self.learned))

    def encode(self, value: Column) -> Array:
        if isinstance(value, Factor):
            codes = value.with_levels(self.levels or ()).codes
            if (codes < 0).any():
                raise unseen_level(self.name, value[codes < 0].used_levels(), self.levels or ())
            return codes
        if not np.isfinite(value).all():
            raise DataError(
                f"{self.name} is infinite or undefined in {np.count_nonzero(~np.isfinite(value))} rows, as the log of "
                "zero is. Change the term or leave those rows out."
            )
        return value.reshape(len(value), self.width)


@dataclass(frozen=True, eq=False)
class Block:
    """Adjacent columns of X: products of features, the first varying fastest."""

    features: tuple[Feature, ...]
    reduced: tuple[bool, ...]  # whether each feature leaves out its reference level
    start: int

    @cached_property
    def columns(self) -> slice:
        width = prod(feature.width - reduced for feature, reduced in zip(self.features, self.reduced, strict=True))
        return slice(self.start, self.start + width)

    def entries(self) -> Iterator[tuple[Any, ...]]:
        """For each column, the level of each factor, or the column number of each numeric feature."""
        options = [
            range(1, feature.width + 1) if feature.levels is None else feature.levels[reduced:]
            for feature, reduced in zip(self.features, self.reduced, strict=True)
        ]
        return (entry[::-1] for entry in product(*options[::-1]))

    def names(self) -> Iterator[str]:
        for entry in self.entries():
            pieces = [
                feature.name + ("" if feature.levels is None and feature.width == 1 else f"[{'T.' * reduced}{item}]")
                for feature, reduced, item in zip(self.features, self.reduced, entry, strict=True)
            ]
            yield "`Intercept`" if pieces == ["Intercept"] else ":".join(pieces) or "Intercept"

    def matrix(self, values: Mapping[Feature, Array], rows: int) -> Array:
        result = None
        for feature, reduced in zip(self.features, self.reduced, strict=True):
            value = values[feature]
            if feature.levels is not None:
                value = np.eye(feature.width)[:, int(reduced) :].take(value, axis=0)
            if result is not None:
                value = (value[:, :, None] * result[:, None, :]).reshape(rows, value.shape[1] * result.shape[1])
            result = value
        return np.ones((rows, 1)) if result is None else result


@dataclass(frozen=True, eq=False)
class Term:
    features: tuple[Feature, ...]
    blocks: tuple[Block, ...]
    effects: tuple[frozenset[Feature], ...]  # the sets of factors whose joint effect no earlier term holds

    @property
    def name(self) -> str:
        return ":".join(feature.name for feature in self.features) or "Intercept"

    @property
    def numeric(self) -> frozenset[Feature]:
        return frozenset(feature for feature in self.features if feature.levels is None)

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for feature in self.features for name in feature.expression.variables))


@dataclass(frozen=True, eq=False)
class MeanModel:
    features: tuple[Feature, ...]
    terms: tuple[Term, ...]

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        return tuple(block for term in self.terms for block in term.blocks)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name for block in self.blocks for name in block.names())

    @property
    def size(self) -> int:
        return self.blocks[-1].columns.stop

    def matrix(self, columns: Mapping[str, Column], rows: int) -> Array:
        """X for columns without missing values: (rows, p)."""
        values = {feature: feature.compute(columns) for feature in self.features}
        return np.hstack([block.matrix(values, rows) for block in self.blocks])


def learn_mean_model(formula: Formula, columns: Mapping[str, Column]) -> tuple[MeanModel, dict[Feature, Array]]:
    """Fix the levels and transformations on the rows of the fit. Also returns each feature's values there."""
    features, values = {}, {}
    for expression in formula.expressions:
        learned: list[dict[str, Any]] = []
        value = expression.compute(columns, learned)
        if isinstance(value, Factor):
            levels = value.used_levels()
            feature = Feature(expression, levels, len(levels), learned)
        else:
            feature = Feature(expression, None, value[0].size, learned)
        features[expression], values[feature] = feature, feature.encode(value)
    categorical = frozenset(expression for expression, feature in features.items() if feature.levels is not None)
    terms, start = [], 0
    for members, (effects, codings) in zip(formula.terms, _plan(formula, categorical), strict=True):
        blocks = []
        for coding in codings:
            blocks.append(Block(tuple(features[member] for member in coding), tuple(coding.values()), start))
            start = blocks[-1].columns.stop
        owned = tuple(frozenset(features[member] for member in effect) for effect in effects)
        terms.append(Term(tuple(features[member] for member in members), tuple(blocks), owned))
    if start > MAX_COEFFICIENTS:
        widest = max(features.values(), key=lambda feature: feature.width)
        raise LimitError(
            f"The model has {start:,} coefficients; the limit is {MAX_COEFFICIENTS:,}. "
            f"{widest.name} has {widest.width:,} levels: is it meant to be a number, or left out?"
        )
    return MeanModel(tuple(features.values()), tuple(terms)), values


Coding = dict[Expression, bool]  # each member, and whether it leaves out its reference level


@lru_cache(maxsize=256)
def _plan(formula: Formula, categorical: frozenset[Expression]) -> list[tuple[list[Any], list[Coding]]]:
    """Give each term just the columns that earlier terms do not span, so that X has full rank by construction."""
    taken: set[tuple[frozenset[Expression], frozenset[Expression]]] = set()
    plan = []
    for term in formula.terms:
        factors = [member for member in term if member in categorical]
        numeric = frozenset(term) - categorical
        subsets = (subset for size in range(len(factors) + 1) for subset in combinations(factors, size))
        effects = [subset for subset in subsets if (numeric, frozenset(subset)) not in taken]
        taken.update((numeric, frozenset(effect)) for effect in effects)
        merged = [coding | dict.fromkeys(numeric, False) for coding in _merge(effects)]
        plan.append((effects, [{member: coding[member] for member in term if member in coding} for coding in merged]))
    return plan


def _merge(effects: Sequence[tuple[Expression, ...]]) -> list[Coding]:
    """An effect, and the same times a factor's contrasts, together are that effect at each of the factor's levels."""
    done: list[Coding] = []
    for effect in effects:
        coding = dict.fromkeys(effect, True)
        while shorter := [old for old in done if _one_contrast_longer(coding, old)]:
            done.remove(shorter[0])
            coding = dict.fromkeys(coding, False) | shorter[0]
        done.append(coding)
    return done


def _one_contrast_longer(long: Coding, short: Coding) -> bool:
    extra = long.items() - short.items()
    return len(long) == len(short) + 1 and len(extra) == 1 and all(reduced for _, reduced in extra)
