"""What is asked of each of many fits, and how their answers are lined up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from followup.design import Design, Estimands, estimands
from followup.design.estimands import Names
from followup.design.factors import spelling
from followup.errors import OptionError
from followup.linalg import Array
from followup.simulation.settings import check_switch

NOT_ESTIMABLE = "Not estimable: the data lack a level, visit or cell that it needs."
Key = tuple[Any, ...]  # the labels of one row, such as ("active - placebo", "Week 4")


@dataclass(frozen=True)
class Question:
    """Contrasts or means, as a Fit defines them; with neither, the coefficients."""

    contrasts: Names | None = None
    means: Names | None = None
    by: Names | None = None
    reference: Any = None
    pairwise: bool = False
    at: Mapping[str, Any] | None = None
    weights: str = "equal"

    def __post_init__(self) -> None:
        check_switch("pairwise", self.pairwise)
        if self.means in ([], ()):
            raise OptionError('means needs a variable, as in means="arm".')
        if self.contrasts is not None and self.means is not None:
            raise OptionError("Ask for either contrasts or means, not both.")
        if self.contrasts is None and (self.reference is not None or self.pairwise):
            raise OptionError('reference and pairwise belong to contrasts. Name a variable, as in contrasts="arm".')
        if self.is_coefficients and (self.by is not None or self.at is not None or self.weights != "equal"):
            raise OptionError('by, at and mean_weights need contrasts or means, as in contrasts="arm".')

    @property
    def is_coefficients(self) -> bool:
        return self.contrasts is None and self.means is None

    def rows(self, design: Design, coding: "Coding | None" = None) -> Estimands:
        """With `coding`, a coefficient counts as estimable only if it means what it does under that coding."""
        grid: dict[str, Any] = {"by": self.by, "weights": self.weights, "at": self.at}
        if self.contrasts is not None:
            return estimands.contrasts(design, self.contrasts, reference=self.reference, pairwise=self.pairwise, **grid)
        if self.means is not None:
            return estimands.means(design, self.means, **grid)
        rows = estimands.coefficients(design)
        if coding is None or (own := Coding.of(design)) == coding:
            return rows
        return replace(rows, estimable=design.basis.estimable(rows.L) & ~own.moved(coding, design))


class Coding(NamedTuple):
    """What the meaning of a coefficient depends on, besides its name."""

    references: dict[str, Any]  # the first level of each factor
    aliased: tuple[str, ...]

    @classmethod
    def of(cls, design: Design) -> "Coding":
        factors = (feature for feature in design.model.features if feature.levels)
        return cls({factor.name: (factor.levels or ())[0] for factor in factors}, design.aliased)

    def moved(self, other: "Coding", design: Design) -> Array:
        """The coefficients that are measured from another reference level: those within a term that has the factor."""
        changed = {name for name, level in self.references.items() if level != other.references.get(name)}
        members = [{feature.name for feature in term.features} for term in design.model.terms]
        moved = np.zeros(design.model.size, dtype=bool)
        for term, own in zip(design.model.terms, members, strict=True):
            for block in term.blocks:
                moved[block.columns] = any(own <= names and names & changed for names in members)
        return moved


def label_names(rows: Estimands) -> tuple[str, ...]:
    return tuple(name for name, _ in rows.labels)


def row_keys(rows: Estimands) -> tuple[Key, ...]:
    return tuple(zip(*(values for _, values in rows.labels), strict=True))


def spelled(key: Key) -> Key:
    return tuple(map(spelling, key))


class Answer(NamedTuple):
    """The result of one fit, or the reason why there is none."""

    keys: tuple[Key, ...] = ()
    values: Array | None = None  # (keys, columns)
    reason: str = ""
    note: str = ""
    labels: tuple[str, ...] = ()  # the names of the labels, where only the answer knows them


def line_up(answers: Sequence[Answer], keys: Sequence[Key], width: int) -> Array:
    """(answers, keys, width), with NaN for rows that an answer lacks. Rows are matched by label, never by position."""
    position = {spelled(key): index for index, key in enumerate(keys)}
    places: dict[tuple[Key, ...], Array] = {}
    table = np.full((len(answers), len(keys) + 1, width), np.nan)  # the extra row takes keys that nobody asked for
    for index, answer in enumerate(answers):
        if answer.values is not None:
            if answer.keys not in places:
                places[answer.keys] = np.array([position.get(spelled(key), -1) for key in answer.keys], dtype=np.intp)
            table[index, places[answer.keys]] = answer.values
    return table[:, :-1]


def free_names(names: Sequence[str], taken: Sequence[str]) -> tuple[str, ...]:
    """A label that is named like a result gets a trailing underscore, as in the tables of a fit."""
    chosen: list[str] = []
    for name in names:
        while name in taken or name in chosen:
            name += "_"
        chosen.append(name)
    return tuple(chosen)
