"""Compound symmetry: one correlation for every pair of visits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from followup.covariance.scaled import ScaledCorrelation
from followup.linalg import Array


class CompoundSymmetry(ScaledCorrelation):
    """tanh(z) is stretched over all that keeps Sigma positive definite: -1/(K - 1) < rho < 1."""

    name = "cs"
    description = "compound symmetry"

    @property
    def _half_range(self) -> float:
        return (1 + 1 / max(self.n_visits - 1, 1)) / 2

    def _rho(self, z: Array) -> Array:
        return 1 + self._half_range * (np.tanh(z) - 1)

    def correlation(self, z: Array) -> Array:
        return np.where(self.lag > 0, self._rho(z)[..., None], 1)

    def correlation_jacobian(self, z: Array) -> Array:
        return (self.lag > 0) * (self._half_range / np.cosh(z) ** 2)[..., None, None]

    def start_correlation(self, correlation: Array) -> Array:
        rho = correlation[self.lag > 0].mean(keepdims=True) if self.n_visits > 1 else np.zeros(1)
        return np.arctanh(np.maximum(1 + (rho - 1) / self._half_range, -0.99))

    def correlation_parameters(self, z: Array, visits: Sequence[Any]) -> dict[str, Array]:
        return {"rho": self._rho(z)[..., 0]}


class HeterogeneousCompoundSymmetry(CompoundSymmetry):
    name = "csh"
    description = "compound symmetry, with a variance for each visit"
    heterogeneous = True
