"""First-order autoregression: the correlation at lag d is rho**d."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from followup.covariance.scaled import ScaledCorrelation, neighbour_correlation
from followup.linalg import Array


class Autoregressive(ScaledCorrelation):
    name = "ar1"
    description = "first-order autoregressive"
    needs_order = True

    def _powers(self, z: Array) -> Array:
        """rho**0, rho**1, ... by repeated products: complex powers of a negative number lose the derivative."""
        factors = np.repeat(np.tanh(z), self.lag.max() + 1, axis=-1)
        factors[..., 0] = 1
        return np.cumprod(factors, axis=-1)

    def correlation(self, z: Array) -> Array:
        return self._powers(z)[..., self.lag]

    def correlation_jacobian(self, z: Array) -> Array:
        by_rho = self.lag * self._powers(z)[..., None, np.maximum(self.lag - 1, 0)]
        return by_rho / np.cosh(z)[..., None, None] ** 2

    def start_correlation(self, correlation: Array) -> Array:
        rho = neighbour_correlation(correlation)
        gaps = self.lag.diagonal(1)
        return np.arctanh([rho ** (1 / gaps.mean()) if rho > 0 else rho])

    def correlation_parameters(self, z: Array, visits: Sequence[Any]) -> dict[str, Array]:
        return {"rho": np.tanh(z[..., 0])}


class HeterogeneousAutoregressive(Autoregressive):
    name = "ar1h"
    description = "first-order autoregressive, with a variance for each visit"
    heterogeneous = True
