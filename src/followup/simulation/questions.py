"""What is asked of each of many fits, and how their answers are lined up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from followup.design import Design, Estimands, estimands
from followup.design.estimands import Names
from followup.design.factors import spelling
from followup.errors import OptionError, as_list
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
        if self.means is not None and not as_list(self.means):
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

    def rows(self, design: Design) -> Estimands:
        grid: dict[str, Any] = {"by": self.by, "weights": self.weights, "at": self.at}
        if self.contrasts is not None:
            return estimands.contrasts(design, self.contrasts, reference=self.reference, pairwise=self.pairwise, **grid)
        if self.means is not None:
            return estimands.means(design, self.means, **grid)
        return estimands.coefficients(design)

    def depends_on_levels_alone(self, design: Design) -> bool:
        """Terms without the contrasted variable cancel, so covariates matter only if they interact with it."""
        if self.contrasts is None or self.weights != "equal":
            return False
        focal = set(as_list(self.contrasts))
        names = focal.union(as_list(self.by), *(t.variables for t in design.model.terms if focal & {*t.variables}))
        return all(
            feature.expression.is_column and feature.levels is not None
            for feature in design.model.features
            if names & {*feature.expression.variables}
        )


@dataclass(frozen=True, eq=False)
class Targets:
    """A question as put to one design, by which the answers of many similar designs are lined up."""

    question: Question
    rows: Estimands
    columns: tuple[Any, ...]  # of that design: see _columns_of
    aliased: tuple[str, ...]
    fixed: bool  # whether every design with those columns has these rows of L

    @classmethod
    def of(cls, question: Question, design: Design) -> "Targets":
        fixed = question.depends_on_levels_alone(design)
        return cls(question, question.rows(design), _columns_of(design), design.aliased, fixed)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.rows.labels)

    @property
    def keys(self) -> tuple[Key, ...]:
        return row_keys(self.rows)

    def rows_in(self, design: Design) -> Estimands:
        """A coefficient counts as estimable only if it means what it does in the first design."""
        same_columns = _columns_of(design) == self.columns
        if self.fixed and same_columns:
            return replace(self.rows, estimable=design.basis.estimable(self.rows.L))
        rows = self.question.rows(design)
        if not self.question.is_coefficients or (same_columns and design.aliased == self.aliased):
            return rows
        unaliased = rows.estimable if design.aliased == self.aliased else design.basis.estimable(rows.L)
        return replace(rows, estimable=unaliased & ~self._moved(design))

    def _moved(self, design: Design) -> Array:
        """The coefficients that are measured from another reference level: those within a term that has the factor."""
        pairs = zip(design.model.features, self.columns, strict=True)
        changed = {feature for feature, levels in pairs if feature.levels and feature.levels[0] != levels[0]}
        members = [set(term.features) for term in design.model.terms]
        moved = np.zeros(design.model.size, dtype=bool)
        for term, own in zip(design.model.terms, members, strict=True):
            for block in term.blocks:
                moved[block.columns] = any(own <= others and others & changed for others in members)
        return moved


def _columns_of(design: Design) -> tuple[Any, ...]:
    """The levels of each factor and the width of each other feature, which together fix the columns of X."""
    return tuple(feature.levels or feature.width for feature in design.model.features)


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
