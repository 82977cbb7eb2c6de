"""First-order ante-dependence: a correlation for each pair of neighbours, and their products further apart."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from followup.covariance.scaled import ScaledCorrelation
from followup.linalg import Array


class AnteDependence(ScaledCorrelation):
    name = "ad"
    description = "first-order ante-dependence"
    needs_order = True

    def count_correlations(self) -> int:
        return self.n_visits - 1

    def _upper(self, z: Array) -> Array:
        """The correlations on and above the diagonal, and zeros below."""
        into_visit = np.concatenate([np.ones((*z.shape[:-1], 1)), np.tanh(z)], axis=-1)
        later = self.times[:, None] < self.times
        return np.cumprod(np.where(later, into_visit[..., None, :], 1), axis=-1) * ~later.T

    def correlation(self, z: Array) -> Array:
        upper = self._upper(z)
        return upper + upper.mT - np.eye(self.n_visits)

    def correlation_jacobian(self, z: Array) -> Array:
        # Link k lies between visits a <= k and b > k, and the other links multiply to R[a, k] R[k + 1, b].
        upper = self._upper(z)
        spanning = upper.mT[..., :-1, :, None] * upper[..., 1:, None, :]
        return (spanning + spanning.mT) / np.cosh(z)[..., None, None] ** 2

    def start_correlation(self, correlation: Array) -> Array:
        return np.arctanh(correlation.diagonal(1))

    def correlation_parameters(self, z: Array, visits: Sequence[Any]) -> dict[str, Array]:
        return {f"rho[{a},{b}]": np.tanh(z[..., index]) for index, (a, b) in enumerate(pairwise(visits))}


class HeterogeneousAnteDependence(AnteDependence):
    name = "adh"
    description = "first-order ante-dependence, with a variance for each visit"
    heterogeneous = True
