"""What every source of simulated trials shares: dropout, and the step from columns to a table."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from followup.design.factors import Column, Factor
from followup.errors import OptionError
from followup.linalg import Array
from followup.simulation.missingness import CALIBRATION_SUBJECTS, Mechanism, as_dropout, at_random, calibrate
from followup.simulation.settings import number


@dataclass(frozen=True, eq=False)
class Subjects:
    """One trial before noise and dropout. Its rows run through the K visits of each subject in turn."""

    columns: dict[str, Column]  # (n K,) each
    arm: Array  # (n,)
    expected: Array  # (n, K) mean outcome; NaN where the subject has no such visit
    factors: Array  # (groups, K, K) Cholesky factors of the covariance
    group: Array  # (n,)
    spread: Array | None = None  # (n, K) multiplies the errors, where rows have weights

    def take(self, chosen: Array) -> "Subjects":
        K = self.expected.shape[1]
        rows = (chosen[:, None] * K + np.arange(K)).ravel()
        columns = {name: column[rows] for name, column in self.columns.items()}
        spread = None if self.spread is None else self.spread[chosen]
        return Subjects(columns, self.arm[chosen], self.expected[chosen], self.factors, self.group[chosen], spread)


class Source(ABC):
    """Subclasses are frozen dataclasses with these fields and properties."""

    n: Any
    dropout: Any
    t_df: float | None

    @property
    @abstractmethod
    def arms(self) -> tuple[Any, ...]: ...

    @property
    @abstractmethod
    def sizes(self) -> Array:
        """The number of subjects in each arm."""

    @property
    @abstractmethod
    def names(self) -> tuple[str | None, str]:
        """The names of the subject and outcome columns."""

    @property
    @abstractmethod
    def arm_column(self) -> str | None: ...

    @property
    @abstractmethod
    def visit_columns(self) -> tuple[str, ...]:
        """The columns that depend on the visit alone."""

    @abstractmethod
    def enrol(self, rng: np.random.Generator, sizes: Array) -> Subjects:
        """Draw the subjects of one trial."""

    @abstractmethod
    def population(self, variables: Collection[str]) -> Subjects:
        """A large trial whose expected outcomes define the truth of an analysis that uses these columns."""

    def across_trials(self, rng: np.random.Generator, sizes: Array) -> Subjects:
        """Subjects as if each came from another trial, so that they share no chance effect."""
        return self.enrol(rng, sizes)

    @property
    @abstractmethod
    def n_visits(self) -> int: ...

    @cached_property
    def mechanism(self) -> Mechanism:
        dropout = as_dropout(self.dropout)
        if not dropout.selective:
            return at_random(dropout, self.arms, self.n_visits)
        rng = np.random.default_rng(0)
        sizes = np.ceil(CALIBRATION_SUBJECTS * self.sizes / self.sizes.sum()).astype(int)
        subjects = self.across_trials(rng, sizes)
        return calibrate(dropout, self.arms, subjects.expected + self.errors(rng, subjects), subjects.arm, rng)

    def check_errors_and_dropout(self) -> None:
        if self.t_df is not None and number("t_df", self.t_df) <= 2:
            raise OptionError(f"t_df must be above 2 for the errors to have a covariance, not {self.t_df!r}.")
        as_dropout(self.dropout).hazards(self.arms, self.n_visits)

    def describe_dropout(self) -> str:
        return "as in the data" if self.dropout is None else str(as_dropout(self.dropout))

    def errors(self, rng: np.random.Generator, subjects: Subjects) -> Array:
        noise = rng.standard_normal(subjects.expected.shape)
        if len(subjects.factors) == 1:
            noise = noise @ subjects.factors[0].T
        else:
            by_visit = (subjects.factors[subjects.group, visit] for visit in range(self.n_visits))
            noise = np.column_stack([(row * noise).sum(axis=1) for row in by_visit])
        if self.t_df is not None:
            noise *= np.sqrt((self.t_df - 2) / rng.chisquare(self.t_df, (len(noise), 1)))
        return noise if subjects.spread is None else noise * subjects.spread

    def to_outcome(self, y: Array) -> Array:
        """From the scale on which the errors are normal to that of the outcome column."""
        return y

    def draw(self, rng: np.random.Generator) -> dict[str, Column]:
        """The columns of one trial. Dropout is drawn last, so a seed gives the same outcomes with and without it."""
        subjects = self.enrol(rng, self.sizes)
        y = subjects.expected + self.errors(rng, subjects)
        if self.dropout is not None:
            y[~self.mechanism.observed(rng, y, subjects.arm)] = np.nan
        return subjects.columns | {self.names[1]: self.to_outcome(y).ravel()}

    def frame(self, columns: dict[str, Column]) -> pd.DataFrame:
        subject, outcome = self.names
        table: dict[str, Any] = {}
        if subject is not None:
            table[subject] = np.arange(len(columns[outcome])) // self.n_visits + 1
        for name, column in columns.items():
            if isinstance(column, Factor):
                table[name] = pd.Categorical.from_codes(column.codes, list(column.levels), ordered=column.ordered)
            else:
                table[name] = column
        return pd.DataFrame(table)
