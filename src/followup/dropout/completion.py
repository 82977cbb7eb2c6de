"""Find a column's value at visits that have no row, where the other rows leave no doubt about it."""

from dataclasses import dataclass, replace

import numpy as np

from followup.design.factors import Column, as_factor
from followup.linalg import Array


@dataclass(frozen=True, eq=False)
class Rows:
    """Where the rows of the user's table lie in the grid of subjects by visits. -1 is nowhere."""

    subject: Array  # (rows,)
    visit: Array  # (rows,)
    arm: Array  # (n,)
    n_visits: int

    def of_cell(self) -> Array:
        """The row of each cell: (n, K)."""
        placed = np.flatnonzero((self.subject >= 0) & (self.visit >= 0))
        rows = np.full((len(self.arm), self.n_visits), -1)
        rows[self.subject[placed], self.visit[placed]] = placed
        return rows

    def keeping(self, kept: Array) -> "Rows":
        renumbered = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
        return replace(self, subject=renumbered[self.subject], arm=self.arm[kept])

    def sources(self, codes: Array) -> tuple[Array, bool]:
        """For each cell, a row that holds its value, or -1; and whether the column has one value a subject.

        A column is carried over if it follows from the visit, from the subject, or from the arm and the visit.
        `codes` number its distinct values, with -1 for missing.
        """
        n, K = len(self.arm), self.n_visits
        visit = np.where(self.subject >= 0, self.visit, -1)
        by_visit = one_row_a_key(codes, visit, K)
        if by_visit is not None and (by_visit >= 0).all() and np.ptp(codes[by_visit]) > 0:
            return np.broadcast_to(by_visit, (n, K)), False
        if (by_subject := one_row_a_key(codes, self.subject, n)) is None:
            # A row outside the grid, such as a baseline with no dose yet, may differ. It then speaks for nobody.
            on_grid = one_row_a_key(codes, np.where(visit >= 0, self.subject, -1), n)
            by_subject = on_grid if on_grid is not None and (on_grid >= 0).all() else None
        if by_subject is not None:
            return np.broadcast_to(by_subject[:, None], (n, K)), True
        cell = np.where(visit >= 0, self.arm[self.subject] * K + visit, -1)
        if (by_cell := one_row_a_key(codes, cell, (self.arm.max() + 1) * K)) is not None:
            return by_cell.reshape(-1, K)[self.arm], False
        own = self.of_cell()
        return np.where((own >= 0) & (codes[own] >= 0), own, -1), False


def one_row_a_key(codes: Array, keys: Array, size: int) -> Array | None:
    """A row with a value for each key, or -1. None if two rows with one key have different values."""
    rows = np.flatnonzero((codes >= 0) & (keys >= 0))
    chosen = np.full(size, -1)
    chosen[keys[rows]] = rows
    return chosen if (codes[chosen[keys[rows]]] == codes[rows]).all() else None


def codes_of(column: Column) -> Array:
    return as_factor(column).codes
