"""Toeplitz: one correlation for each lag."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from followup.covariance.scaled import ScaledCorrelation, neighbour_correlation
from followup.linalg import Array


class Toeplitz(ScaledCorrelation):
    name = "toep"
    description = "Toeplitz"
    needs_order = True

    @cached_property
    def _lags(self) -> Array:
        return np.unique(self.lag)[1:]

    @cached_property
    def _bands(self) -> Array:
        return self.lag == self._lags[:, None, None]

    def count_correlations(self) -> int:
        return len(self._lags)

    def correlation(self, z: Array) -> Array:
        by_lag = np.concatenate([np.ones((*z.shape[:-1], 1)), np.tanh(z)], axis=-1)
        return by_lag[..., np.searchsorted(self._lags, self.lag, side="right")]

    def correlation_jacobian(self, z: Array) -> Array:
        return self._bands / np.cosh(z)[..., None, None] ** 2

    def start_correlation(self, correlation: Array) -> Array:
        """Band averages, drawn towards an autoregression as far as it takes to be positive definite."""
        averages = np.array([correlation[band].mean() for band in self._bands])
        safe = neighbour_correlation(correlation) ** self._lags
        floor = np.linalg.eigvalsh(self.correlation(np.arctanh(safe)))[0] / 4
        mixtures = (np.arctanh(share * averages + (1 - share) * safe) for share in (1, 0.8, 0.5, 0))
        return next(z for z in mixtures if np.linalg.eigvalsh(self.correlation(z))[0] > floor)

    def correlation_parameters(self, z: Array, visits: Sequence[Any]) -> dict[str, Array]:
        return {f"rho[{lag}]": np.tanh(z[..., index]) for index, lag in enumerate(self._lags)}


class HeterogeneousToeplitz(Toeplitz):
    name = "toeph"
    description = "Toeplitz, with a variance for each visit"
    heterogeneous = True
