"""Structures that are a correlation matrix times standard deviations."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from followup.covariance.structure import Structure, differentiate_again, log_uniform_density
from followup.linalg import Array, to_correlation

MOST_CORRELATED = 0.995  # starting values stay this far inside


class ScaledCorrelation(Structure):
    """theta holds the log standard deviations (one, or one a visit) and then z, which sets the correlations."""

    heterogeneous: ClassVar[bool] = False

    def __init__(self, times: Array) -> None:
        super().__init__(times)
        self.n_scales = self.n_visits if self.heterogeneous else 1
        self.lag = np.abs(times[..., :, None] - times[..., None, :])
        self.size = self.n_scales + self.count_correlations()

    def count_correlations(self) -> int:
        return 1

    @abstractmethod
    def correlation(self, z: Array) -> Array:
        """(..., K, K)"""

    @abstractmethod
    def correlation_jacobian(self, z: Array) -> Array:
        """(..., len(z), K, K)"""

    @abstractmethod
    def start_correlation(self, correlation: Array) -> Array:
        """z for a correlation matrix like this one."""

    @abstractmethod
    def correlation_parameters(self, z: Array, visits: Sequence[Any]) -> dict[str, Array]:
        """z as users know it."""

    def _sd_products(self, theta: Array) -> Array:
        sd = np.exp(theta[..., : self.n_scales])
        return sd[..., :, None] * sd[..., None, :]

    def matrix(self, theta: Array) -> Array:
        return self._sd_products(theta) * self.correlation(theta[..., self.n_scales :])

    def jacobian(self, theta: Array) -> Array:
        own = np.eye(self.n_scales)
        by_scale = (own[:, :, None] + own[:, None, :]) * self.matrix(theta)[..., None, :, :]
        by_z = self._sd_products(theta)[..., None, :, :] * self.correlation_jacobian(theta[..., self.n_scales :])
        return np.concatenate([by_scale, by_z], axis=-3)

    def curvature(self, theta: Array, gradient: Array) -> Array:
        """A log sd multiplies its own row and column of every derivative, so only z needs second derivatives."""
        n = self.n_scales
        rows = np.moveaxis((self.jacobian(theta) * gradient[..., None, :, :]).sum(axis=-1), -2, 0)
        result = np.empty((self.size, self.size))
        result[:, :n] = 2 * rows.reshape(self.size, -1, n).sum(axis=1)
        result[:n, n:] = result[n:, :n].T
        result[n:, n:] = differentiate_again(self.correlation_jacobian, theta[n:], gradient * self._sd_products(theta))
        return result

    def start(self, covariance: Array) -> Array:
        variance = covariance.diagonal() if self.heterogeneous else covariance.diagonal().mean(keepdims=True)
        correlation = to_correlation(covariance).clip(-MOST_CORRELATED, MOST_CORRELATED)
        return np.concatenate([np.log(variance) / 2, self.start_correlation(correlation)])

    def parameters(self, theta: Array, scale: float, visits: Sequence[Any]) -> dict[str, Array]:
        names = [f"sd[{visit}]" for visit in visits] if self.heterogeneous else ["sd"]
        sds = {name: scale * np.exp(theta[..., index]) for index, name in enumerate(names)}
        return sds | self.correlation_parameters(theta[..., self.n_scales :], visits)

    def log_prior(self, theta: Array) -> Array:
        """Flat on the log standard deviations and uniform on each correlation."""
        return log_uniform_density(theta[..., self.n_scales :])


def neighbour_correlation(correlation: Array) -> float:
    return float(correlation.diagonal(1).mean()) if len(correlation) > 1 else 0.0
