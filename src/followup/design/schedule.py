"""Columns that follow from the visit, such as the week beside the visit's label."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from followup.design.design import Design
from followup.design.factors import Column, codes_or_numbers
from followup.linalg import Array


def follows(design: Design, name: str, key: Array) -> bool:
    """Whether the rows used that share a value of `key` also share one of this column."""
    values = codes_or_numbers(design.columns[name])
    seen = np.empty(key.max() + 1, dtype=values.dtype)
    seen[key] = values
    return bool((seen[key] == values).all())


def time_variables(design: Design) -> list[str]:
    """The predictors that are the visit or follow from it, the visit first."""
    term, layout = design.formula.covariance, design.layout
    if term is None or len(layout.visits) < 2:
        return []
    visit = layout.cells % len(layout.visits)
    found = [
        name
        for name in design.formula.predictors
        if name == term.visit or (follows(design, name, visit) and np.ptp(codes_or_numbers(design.columns[name])) > 0)
    ]
    return sorted(found, key=lambda name: name != term.visit)


@dataclass(frozen=True, eq=False)
class Ties:
    """In a mean at week 8's visit, the week is 8 and not its mean over all visits."""

    leader: str
    by_visit: Mapping[str, Column]  # (K,) values of the leader and of each follower

    @property
    def followers(self) -> list[str]:
        return [name for name in self.by_visit if name != self.leader]

    def follow(self, leading: Column) -> dict[str, Column]:
        """The followers' values at the visits that these values of the leader mark."""
        marks = codes_or_numbers(self.by_visit[self.leader])
        order = np.argsort(marks)
        visits = order[np.searchsorted(marks[order], codes_or_numbers(leading))]
        return {name: self.by_visit[name][visits] for name in self.followers}


def find_ties(design: Design, named: Collection[str], stated: Mapping[str, Column]) -> Ties | None:
    """The first `named` variable that tells the visits apart, or else the visit, leads those that are not named."""
    term, layout = design.formula.covariance, design.layout
    if term is None or layout.own_times or len(times := time_variables(design)) < 2:
        return None
    row_at = np.empty(len(layout.visits), dtype=np.intp)
    row_at[layout.cells % len(row_at)] = np.arange(len(layout.cells))
    by_visit = {name: design.columns[name][row_at] for name in times}
    for leader in [name for name in named if name in times] or [term.visit] * (term.visit in stated):
        marks = codes_or_numbers(by_visit[leader])
        on_schedule = leader not in stated or np.isin(codes_or_numbers(stated[leader]), marks).all()
        if on_schedule and len(np.unique(marks)) == len(marks):
            return Ties(leader, {name: by_visit[name] for name in times if name == leader or name not in named})
    return None
