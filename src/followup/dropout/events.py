"""Each subject's intercurrent event: the first visit that it affects, and the strategy that follows it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from followup.design.columns import read_column, read_labels
from followup.design.factors import as_factor, by_number, find_level, spelling
from followup.dropout.strategies import AT_RANDOM, LAST_MEAN, NAMES, find_strategy, is_strategy, uses_reference
from followup.dropout.trial import Trial
from followup.errors import DataError, listing
from followup.linalg import Array
from followup.tables import as_frame, require_columns


@dataclass(frozen=True, eq=False)
class Events:
    visit: Array  # (n,) the first visit affected; K where there is no event
    stated: Array  # (n,) the strategy that the table of events gives, or -1
    default: int  # the strategy of the other events
    n_visits: int

    @property
    def happened(self) -> Array:
        return self.visit < self.n_visits

    @property
    def strategy(self) -> Array:
        return np.where(self.happened, np.where(self.stated < 0, self.default, self.stated), AT_RANDOM)

    @property
    def after(self) -> Array:
        """The cells from the event on: (n, K)."""
        return np.arange(self.n_visits) >= self.visit[:, None]

    @property
    def hidden(self) -> Array:
        """The cells that say nothing of the course without an event, and so stay out of the imputation model."""
        return self.after & (self.strategy != AT_RANDOM)[:, None]

    @property
    def name(self) -> str:
        used = np.unique(self.strategy[self.happened]).tolist() or [self.default]
        return NAMES[used[0]] if len(used) == 1 else "by-subject"

    def all_under(self, strategy: Any) -> "Events":
        return replace(self, stated=np.full_like(self.stated, -1), default=find_strategy(strategy))

    def without_last_mean(self, trial: Trial) -> Array:
        """The subjects who need a last mean and have none."""
        return (self.strategy == LAST_MEAN) & (self.visit == 0) & trial.missing.any(axis=1)

    def check(self, trial: Trial) -> None:
        if (referring := uses_reference(self.strategy)).any():
            trial.require_reference(NAMES[self.strategy[referring][0]])
        if (early := self.without_last_mean(trial)).any():
            raise DataError(
                f"last-mean needs a visit before the event, but subject {listing(map(spelling, trial.subjects[early]))}"
                f" had the event at the first one, {trial.visit_name} {trial.visits[0]}. Give them another strategy "
                "in a table of events, or choose another strategy for all."
            )


def read_events(trial: Trial, strategy: Any, table: Any) -> Events:
    """Without a table, the event is at the start of a subject's final run of missing outcomes."""
    n, K = trial.y.shape
    dropout = (~trial.missing * np.arange(1, K + 1)).max(axis=1)
    events = Events(dropout, np.full(n, -1), find_strategy(strategy), K)
    if table is None:
        return events
    frame = as_frame(table)
    try:
        return _from_table(trial, frame, events)
    except DataError as error:
        raise DataError(f"In the table of events: {error}") from None


def _from_table(trial: Trial, frame: pd.DataFrame, dropouts: Events) -> Events:
    """Subjects who are not listed have no event. An empty or absent visit stands for the subject's dropout."""
    frame = _with_headings(trial, frame)

    def numbered(name: str, number: Any) -> Array:
        if name not in frame.columns:
            return np.full(len(frame), -1)
        codes, labels = read_labels(frame[name])
        used = set(codes.tolist())
        return np.array([*(number(label) if code in used else -1 for code, label in enumerate(labels)), -1])[codes]

    known = {spelling(label): place for place, label in enumerate(trial.given.subjects.tolist())}

    def subject_number(label: Any) -> int:
        if spelling(label) not in known:
            raise DataError(
                f"{trial.subject_name} {spelling(label)!r} is not in the data, which has {listing(known, most=3)}. "
                "Spell the ids alike, and give a subject without outcomes a row in the data."
            )
        return known[spelling(label)]

    listed = numbered(trial.subject_name, subject_number)
    if (listed < 0).any():
        raise DataError(f"Row {np.argmax(listed < 0) + 1} has no {trial.subject_name}. Fill it in or remove the row.")
    if len(twice := np.flatnonzero(np.bincount(listed) > 1)):
        raise DataError(
            f"Subject {listing(map(spelling, trial.given.subjects[twice]))} has several rows. "
            "Keep the first event that changes how the subject is imputed."
        )
    visit = numbered(trial.visit_name, partial(_first_affected, trial))
    strategy = numbered("strategy", find_strategy)
    subject = trial.subjects.get_indexer(trial.given.subjects[listed])
    visit, strategy, subject = (column[subject >= 0] for column in (visit, strategy, subject))
    first, stated = np.full_like(dropouts.visit, dropouts.n_visits), dropouts.stated.copy()
    first[subject], stated[subject] = np.where(visit < 0, dropouts.visit[subject], visit), strategy
    return replace(dropouts, visit=first, stated=stated)


def _first_affected(trial: Trial, label: Any) -> int:
    """An event at a visit without outcomes takes effect at the next visit that has some."""
    name, declared = trial.visit_name, trial.given.visit.levels
    visit = declared[place := find_level(label, declared, name)]
    if not (
        visit in trial.visits
        or trial.given.visit_order
        or by_number([*trial.visits, visit])
        or as_factor(read_column(trial.frame[name], "label")).ordered
    ):
        raise DataError(
            f"{name} {visit!r} has no outcomes, and its label does not place it among {listing(trial.visits)}. "
            "Name the first of those that the event affects, or state visit_order."
        )
    return sum(declared.index(attended) < place for attended in trial.visits)


def _with_headings(trial: Trial, frame: pd.DataFrame) -> pd.DataFrame:
    """A column under another heading must not pass for one that was left out on purpose."""
    frame = frame.rename(columns=lambda name: "strategy" if str(name).casefold() == "strategy" else name)
    names = (trial.subject_name, trial.visit_name, "strategy")
    require_columns(frame, [trial.subject_name, *(name for name in names if name in frame.columns)])
    others = {name: column for name, column in frame.items() if name not in (*names, trial.arm_name)}
    if others and trial.visit_name not in frame.columns:
        raise DataError(
            f"There is no column {trial.visit_name!r}, but there is {listing(map(repr, others))}. Name the first "
            "visit affected as in the data; or, to place each event at the subject's dropout, remove those columns."
        )
    for name, column in others.items() if "strategy" not in frame.columns else ():
        if any(map(is_strategy, column.tolist())):
            raise DataError(f"There is no column 'strategy', but there is {name!r}, which holds strategies. Rename it.")
    return frame
