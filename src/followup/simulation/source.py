"""What every source of simulated trials shares: dropout, and the step from columns to a table."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from followup.design.factors import Column, Factor
from followup.linalg import Array
from followup.simulation.missingness import CALIBRATION_SUBJECTS, Mechanism, as_dropout, at_random, calibrate


@dataclass(frozen=True, eq=False)
class Subjects:
    """One trial before noise and dropout. Its rows run through the K visits of each subject in turn."""

    columns: dict[str, Column]  # (n K,) each
    arm: Array  # (n,)
    expected: Array  # (n, K) mean outcome; NaN where the subject has no such visit
    factors: Array  # (groups, K, K) Cholesky factors of the covariance
    group: Array  # (n,)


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

    @abstractmethod
    def enrol(self, rng: np.random.Generator, sizes: Array) -> Subjects:
        """Draw the subjects of one trial."""

    @abstractmethod
    def population(self) -> Subjects:
        """A large trial whose expected outcomes define the true values of means and contrasts."""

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
        subjects = self.enrol(rng, sizes)
        return calibrate(dropout, self.arms, self._outcomes(rng, subjects), subjects.arm, rng)

    def _outcomes(self, rng: np.random.Generator, subjects: Subjects) -> Array:
        noise = rng.standard_normal(subjects.expected.shape)
        if len(subjects.factors) == 1:
            noise = noise @ subjects.factors[0].T
        else:
            for group, factor in enumerate(subjects.factors):
                members = subjects.group == group
                noise[members] = noise[members] @ factor.T
        if self.t_df is not None:
            noise *= np.sqrt((self.t_df - 2) / rng.chisquare(self.t_df, (len(noise), 1)))
        return subjects.expected + noise

    def draw(self, rng: np.random.Generator) -> dict[str, Column]:
        """The columns of one trial. Dropout is drawn last, so a seed gives the same outcomes with and without it."""
        subjects = self.enrol(rng, self.sizes)
        y = self._outcomes(rng, subjects)
        if self.dropout is not None:
            y[~self.mechanism.observed(rng, y, subjects.arm)] = np.nan
        return subjects.columns | {self.names[1]: y.ravel()}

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
