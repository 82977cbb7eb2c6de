"""Who was measured when: the grid of subjects by visits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from followup.design.inputs import Inputs
from followup.errors import DataError, LimitError, listing
from followup.linalg import Array

MAX_VISITS = 200


@dataclass(frozen=True, eq=False)
class Layout:
    subjects: pd.Index  # (n,) labels
    visits: tuple[Any, ...]  # (K,) labels of the visits that somebody attended; 1, 2, ... with own times
    positions: Array  # (K,) places among the declared visits, so that lags span those that nobody attended
    order_known: bool
    times: Array | None  # (K,) for numeric visits, or (n, K) where subjects have their own times
    groups: tuple[Any, ...]  # labels of the covariance groups; one group if the formula names none
    group: Array  # (n,) positions in groups
    observed: Array  # (n, K) bool
    rows: Array  # (N,) positions in the input of the rows used
    cells: Array  # (N,) where each of them lies in the flattened (n, K) grid

    @property
    def own_times(self) -> bool:
        return self.times is not None and self.times.ndim == 2

    def to_grid(self, values: Array) -> Array:
        """Spread values of the rows used over (n, K), with zeros where nothing was observed."""
        grid = np.zeros(self.observed.size, dtype=values.dtype)
        grid[self.cells] = values
        return grid.reshape(self.observed.shape)

    def require_order(self, needed_by: str) -> None:
        if not self.order_known:
            raise DataError(
                f"{needed_by} depends on the order of the visits, which their labels do not give: "
                f"{listing(self.visits, most=12)}. State it with visit_order=[...] (--visit-order on the command "
                "line), or make the column an ordered categorical."
            )


def has_own_times(inputs: Inputs) -> bool:
    """Whether continuous times are too varied to be treated as one schedule with missed visits."""
    most_rows = np.bincount(inputs.subject + 1)[1:].max(initial=0)
    return len(inputs.visit.levels) > min(2 * most_rows, MAX_VISITS)


def _renumber(codes: Array, size: int) -> tuple[Array, Array]:
    """The codes that occur, and each entry's position among them."""
    present = np.bincount(codes, minlength=size) > 0
    return np.flatnonzero(present), (np.cumsum(present) - 1)[codes]


def slots_in_time_order(subject: Array, times: Array) -> Array:
    """Number each subject's rows 0, 1, ... from the earliest."""
    slot, counts = np.empty(len(subject), dtype=np.intp), np.bincount(subject)
    slot[np.lexsort((times, subject))] = np.arange(len(subject)) - np.repeat(np.cumsum(counts) - counts, counts)
    return slot


def lay_out(inputs: Inputs, rows: Array, own_times: bool) -> Layout:
    used_subjects, subject = _renumber(inputs.subject[rows], len(inputs.subjects))
    positions, slot = _renumber(inputs.visit.codes[rows], len(inputs.visit.levels))
    used_groups, row_group = _renumber(inputs.group.codes[rows], len(inputs.group.levels))
    visits = tuple(inputs.visit.levels[position] for position in positions.tolist())
    times = np.array(visits, dtype=float) if all(isinstance(visit, int | float) for visit in visits) else None
    n = len(used_subjects)
    row_times = None
    if own_times and times is not None:
        row_times = times[slot]
        slot = slots_in_time_order(subject, row_times)
        positions = np.arange(slot.max() + 1)
        visits = tuple(range(1, len(positions) + 1))
    if len(visits) > MAX_VISITS:
        raise LimitError(
            f"There are {len(visits):,} visits; the limit is {MAX_VISITS}. If times differ by subject, use a "
            "structure for continuous time such as sp_exp(time | subject), or group the times into visits."
        )
    cells = subject * len(visits) + slot
    observed = np.zeros((n, len(visits)), dtype=bool)
    observed.ravel()[cells] = True
    if row_times is not None:
        times = np.zeros(observed.shape)
        times.ravel()[cells] = row_times
        # Empty slots repeat the subject's last time: they are masked, but must stay finite.
        times = np.take_along_axis(times, np.cumsum(observed, axis=1) - 1, axis=1)
    group = np.zeros(n, dtype=np.intp)
    group[subject] = row_group
    groups = tuple(inputs.group.levels[code] for code in used_groups.tolist())
    subjects = inputs.subjects if n == len(inputs.subjects) else inputs.subjects.take(used_subjects)
    return Layout(subjects, visits, positions, inputs.visit.ordered, times, groups, group, observed, rows, cells)
