"""Each coefficient as a comparison of the model's predictions.

A sentence is given only if the comparison that it describes, worked out through the model matrix, is a multiple
of that coefficient and of no other.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np

from followup.design import Design
from followup.design.coding import Block, Feature, MeanModel
from followup.linalg import Array
from followup.present.numbers import MINUS, joined, short
from followup.present.readings.explanation import Reading
from followup.present.readings.quantities import Outcome, Quantity, sentence
from followup.present.readings.steps import TOLERANCE, Step, Steps

TOPIC = "Coefficients"
MOST_OF_A_TERM = 24
_ADVICE = "Compare means or predictions instead."


class _Unreadable(Exception):
    """Why a coefficient is no plain comparison."""


@dataclass(frozen=True)
class Meaning:
    steps: Sequence[Step]
    conditions: list[str]
    multiple: float  # the comparison is this times the coefficient


def read_coefficients(
    design: Design, words: Steps, outcome: Outcome, estimate: Callable[[Array], list[Quantity]]
) -> list[Reading]:
    """`estimate` gives the quantities for rows of L."""
    model, names = design.model, design.terms
    identity, aliased = np.eye(model.size), set(design.aliased)
    determined = design.basis.estimable(identity)
    found: list[tuple[str, str | tuple[int, Meaning]]] = []
    for term in model.terms:
        members = [member for block in term.blocks for member in _members(block)]
        if curve := next((feature for feature in term.numeric if feature.width > 1), None):
            reason = f"The coefficients cannot be read one by one: the columns of {curve.name} together draw one curve."
            found.append((term.name, f"{reason} {_ADVICE}"))
            continue
        for index, block, entry in members if len(members) <= MOST_OF_A_TERM else members[:3]:
            try:
                if not determined[index] and names[index] not in aliased:
                    raise _Unreadable("it also takes up the effect of terms that could not be estimated")
                meaning = None if names[index] in aliased else _meaning(model, words, index, block, entry)
            except _Unreadable as reason:
                found.append((names[index], f"This coefficient cannot be read on its own: {reason}. {_ADVICE}"))
            else:
                text = "Not estimated, because the data cannot tell it from earlier terms."
                found.append((names[index], text if meaning is None else (index, meaning)))
        if len(members) > MOST_OF_A_TERM:
            found.append((term.name, f"Its other {len(members) - 3:,} coefficients are not read one by one."))
    readable = [each for _, each in found if not isinstance(each, str)]
    L = np.array([meaning.multiple * identity[index] for index, meaning in readable])
    quantities = iter(estimate(L) if readable else [])
    readings = [
        Reading(TOPIC, each if isinstance(each, str) else _say(each[1], outcome, next(quantities)), name)
        for name, each in found
    ]
    if len(design.formula.predictors) > 1 and any(meaning.steps for _, meaning in readable):
        readings.append(Reading(TOPIC, "Each comparison keeps the model's other variables the same."))
    return readings


def _members(block: Block) -> Iterator[tuple[int, Block, tuple[Any, ...]]]:
    return ((index, block, entry) for index, entry in enumerate(block.entries(), start=block.start))


def _meaning(model: MeanModel, words: Steps, index: int, block: Block, entry: tuple[Any, ...]) -> Meaning:
    steps: dict[Feature, Step] = {}
    held: dict[Feature, int] = {}  # a level's code, or zero for a number
    for feature, reduced, item in zip(block.features, block.reduced, entry, strict=True):
        if feature.levels is not None and not reduced:
            held[feature] = feature.levels.index(item)
            continue
        if tied := [other.name for other in model.features if other is not feature and _overlap(feature, [other])]:
            raise _Unreadable(f"{feature.name} cannot change while {joined(tied)} stays the same")
        step = words.along(feature) if feature.levels is None else words.between_levels(feature, item)
        if step is None:
            raise _Unreadable(f"{feature.name} has one value in all rows")
        steps[feature] = step
    # A term drops out of the comparison unless it holds every feature that moves.
    involved = [other for other in model.blocks if steps.keys() <= set(other.features)]
    others = {feature for other in involved for feature in other.features} - steps.keys()
    held = {feature: held.get(feature, 0) for feature in model.features if feature in others}
    row = _comparison(model.size, involved, steps, held)
    if row[index] == 0 or np.abs(np.delete(row, index)).max(initial=0) > TOLERANCE * abs(row[index]):
        raise _Unreadable("under this coding no plain comparison of means equals it")
    ordered = sorted(steps.values(), key=lambda step: step.origin is None)  # groups first, then slopes
    return Meaning(ordered, _conditions(words, held), row[index])


def _overlap(feature: Feature, others: Sequence[Feature]) -> bool:
    return any(set(feature.expression.variables) & set(other.expression.variables) for other in others)


def _comparison(
    size: int, blocks: Sequence[Block], steps: Mapping[Feature, Step], held: Mapping[Feature, int]
) -> Array:
    """The difference of differences of rows of X, over the corners that the steps span."""
    corners = np.array(list(product((False, True), repeat=len(steps))), dtype=bool)
    values = {feature: np.full(len(corners), value) for feature, value in held.items()}
    for (feature, step), moved in zip(steps.items(), corners.T, strict=True):
        values[feature] = np.where(moved, step.end, step.start)
    for feature, value in values.items():
        values[feature] = np.outer(value, np.ones(feature.width)) if feature.levels is None else value.astype(int)
    signs = np.array([prod(1 if moved else -1 for moved in corner) for corner in corners])
    row = np.zeros(size)
    for block in blocks:
        row[block.columns] = signs @ block.matrix(values, len(corners))
    return row


def _conditions(words: Steps, held: Mapping[Feature, int]) -> list[str]:
    groups: list[list[Feature]] = []  # features that share a variable cannot be set one by one
    for feature in held:
        linked = [group for group in groups if _overlap(feature, group)]
        groups = [*(group for group in groups if group not in linked), [*(f for g in linked for f in g), feature]]
    conditions = []
    for group in groups:
        first = group[0]
        if len(group) == 1 and first.levels is not None:
            conditions += [words.level(first, first.levels[held[first]], held=True)] * (first.width > 1)
        elif all(feature.levels is None for feature in group) and (zero := words.zero(*group)):
            conditions.append(zero)
        else:
            columns = joined([feature.name for feature in group])
            raise _Unreadable(f"it holds where all columns of {columns} are zero, which no plain value gives")
    return conditions


def _say(meaning: Meaning, outcome: Outcome, quantity: Quantity) -> str:
    subject = outcome.mean
    if not meaning.steps:
        return sentence(meaning.conditions, subject, outcome.level_of(quantity))
    *inner, last = meaning.steps
    kind, link, of = ("difference", "minus", "in") if outcome.base is None else ("ratio", "over", "of")
    for step in inner:
        which = f"where {step.to}" if step.origin is None else f"{step.to} {link} {step.origin}"
        subject = f"the {kind} ({which}) {of} {subject}"
    where = (f"where {last.to}", None) if last.origin is None else (f"for {last.to}", f"for {last.origin}")
    text = sentence(meaning.conditions, subject, outcome.comparison(quantity, *where))
    if np.isclose(meaning.multiple, 1, rtol=TOLERANCE):
        return text
    times = {"2": "twice", f"{MINUS}1": "minus"}.get(short(meaning.multiple), f"{short(meaning.multiple)} times")
    reasons = [step.reason for step in meaning.steps if step.reason and not np.isclose(step.end - step.start, 1)]
    this = "This difference" if outcome.base is None else "On the log scale this"
    return f"{text} {this} is {times} the coefficient, because {joined(reasons)}."
