"""Fill in the missing outcomes, a block of data sets at a time, so that they need not all fit in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from followup.design import Basis
from followup.dropout.laws import REMEDY, Law
from followup.dropout.parameters import Parameters
from followup.dropout.trial import Trial
from followup.errors import DataError
from followup.linalg import Array

BLOCK_CELLS = 1 << 19
KEPT_VALUES = 1 << 23  # past this many imputed values, they are made again when needed


@dataclass(frozen=True, eq=False)
class Filler:
    """Data set r comes from row r of the parameters. Its noise depends on the seed alone, not on the strategy."""

    trial: Trial
    laws: list[Law]
    parameters: Parameters
    seed: int | None  # None for conditional means
    _kept: dict[int, Array] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.parameters.beta)

    @property
    def block_size(self) -> int:
        return max(1, BLOCK_CELLS // self.trial.y.size)

    @cached_property
    def _cells(self) -> Array:
        return np.flatnonzero(self.trial.missing)

    @cached_property
    def _slots(self) -> list[Array]:
        """For each law, where its outcomes lie among the missing ones: (m, drawn)."""
        slot = (np.cumsum(self.trial.missing) - 1).reshape(self.trial.y.shape)
        return [slot[law.subjects][:, law.drawn] for law in self.laws]

    def _imputed(self, start: int) -> Array:
        if start in self._kept:
            return self._kept[start]
        part = slice(start, start + self.block_size)
        beta, covariance = self.parameters.beta[part], self.parameters.covariance[part]
        values, noise = np.empty((len(beta), len(self._cells))), None
        if self.seed is not None:
            noise = np.random.default_rng([self.seed, 1, start]).standard_normal(values.shape)
        for law, slots in zip(self.laws, self._slots, strict=True):
            values[:, slots] = law.values(self.trial.y, beta, covariance, None if noise is None else noise[:, slots])
        if (start + len(values)) * len(self._cells) <= KEPT_VALUES:
            self._kept[start] = values
        return values

    def _complete(self, imputed: Array, shift: Array) -> Array:
        completed = np.tile(self.trial.y.ravel(), (len(imputed), 1))
        completed[:, self._cells] = imputed + shift.ravel()[self._cells]
        return completed.reshape(len(imputed), *self.trial.y.shape)

    def blocks(self, shift: Array) -> Iterator[tuple[slice, Array]]:
        """The completed outcomes (B, n, K), with `shift` (n, K) added to the imputed ones."""
        for start in range(0, self.size, self.block_size):
            imputed = self._imputed(start)
            yield slice(start, start + len(imputed)), self._complete(imputed, shift)

    def one(self, index: int, shift: Array) -> Array:
        within = index % self.block_size
        return self._complete(self._imputed(index - within)[within : within + 1], shift)[0]

    def each(self, shift: Array) -> Iterator[Array]:
        return (completed for _, block in self.blocks(shift) for completed in block)

    def require_estimable(self) -> None:
        """Aliased coefficients are set to zero, which must not decide any imputed value."""
        parameters, everyone = self.parameters, np.ones(len(self.trial.subjects), dtype=bool)
        if cell := self._undetermined(parameters.model.design.basis, everyone):
            raise DataError(f"The outcomes that the imputation model may use do not determine {cell}. {REMEDY}")
        if (resamples := parameters.resamples) is not None:
            for index, basis in parameters.reduced.items():
                if cell := self._undetermined(basis, resamples.counts(slice(index, index + 1))[0] > 0):
                    raise DataError(
                        f"{resamples.describe(index, self.trial)}, the other outcomes do not determine {cell}. "
                        f'{REMEDY} Or use method="bayes".'
                    )

    def _undetermined(self, basis: Basis, present: Array) -> str | None:
        for law in self.laws if basis.null.size else ():
            estimable = basis.estimable(law.X.reshape(-1, law.X.shape[2])).reshape(law.X.shape[:2])
            if len(unknown := np.argwhere(~estimable & present[law.subjects, None] & (law.given | law.drawn))):
                return f"the mean assumed for {self.trial.cell(law.subjects[unknown[0, 0]], unknown[0, 1])}"
        return None
