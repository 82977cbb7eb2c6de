"""Correlation that decays with the distance between continuous times."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from followup.covariance.scaled import ScaledCorrelation, neighbour_correlation
from followup.linalg import Array


class SpatialExponential(ScaledCorrelation):
    """The correlation is exp(-(d / range)**power), with range = unit * exp(z).

    The unit is the median gap between a subject's times, so z does not depend on how time is measured.
    """

    name = "sp_exp"
    description = "exponential decay in continuous time"
    continuous = True
    prior_text = "uniform on the correlation at the median gap between times"
    power: ClassVar[int] = 1

    def __init__(self, times: Array, unit: float | None = None) -> None:
        super().__init__(times)
        gaps = np.abs(np.diff(times))
        self.unit = unit or (float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0)
        self._distance = (self.lag / self.unit) ** self.power

    def at(self, times: Array) -> "SpatialExponential":
        return type(self)(times, self.unit)

    def _exponent(self, z: Array) -> Array:
        return self._distance * np.exp(-self.power * z)[..., None]

    def correlation(self, z: Array) -> Array:
        return np.exp(-self._exponent(z))

    def correlation_jacobian(self, z: Array) -> Array:
        exponent = self._exponent(z)
        return (self.power * exponent * np.exp(-exponent))[..., None, :, :]

    def start_correlation(self, correlation: Array) -> Array:
        rho = np.clip(neighbour_correlation(correlation), 0.1, 0.9 if self.power == 1 else 0.5)
        return np.array([-np.log(-np.log(rho)) / self.power])

    def correlation_parameters(self, z: Array, visits: Sequence[Any]) -> dict[str, Array]:
        return {"range": self.unit * np.exp(z[..., 0])}

    def log_prior(self, theta: Array) -> Array:
        """Flat on the log standard deviation and uniform on the correlation at the median gap."""
        log_exponent = -self.power * theta[..., 1]
        return log_exponent - np.exp(log_exponent)


class SpatialGaussian(SpatialExponential):
    name = "sp_gau"
    description = "Gaussian decay in continuous time"
    power = 2
