"""A random intercept and a random slope in continuous time, with independent noise."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from followup.covariance.structure import Structure, log_uniform_density
from followup.linalg import Array


class RandomSlope(Structure):
    """Sigma = s^2 (I + Z G Z') with Z = [1, t], for times t centred and scaled.

    theta holds log s, the logs of the intercept's and the slope's sd relative to s, and z, where tanh(z) is
    their correlation.
    """

    name = "rs"
    description = "random intercept and slope"
    continuous = True
    prior_text = "half-Cauchy on the intercept's and slope's sd over the noise's; uniform on their correlation"
    size = 4

    def __init__(self, times: Array, origin: tuple[float, float] | None = None) -> None:
        super().__init__(times)
        self.origin = origin or (float(times.mean()), float(times.std()) or 1.0)
        t = (times - self.origin[0]) / self.origin[1]
        self._sums, self._products = t[..., :, None] + t[..., None, :], t[..., :, None] * t[..., None, :]

    def at(self, times: Array) -> "RandomSlope":
        return type(self)(times, self.origin)

    def _parts(self, theta: Array) -> tuple[Array, ...]:
        """Sigma is noise + level + slope + tanh(z) * cross."""
        log_s, log_level, log_slope, z = (theta[..., index, None, None] for index in range(4))
        s, level, slope = np.exp(log_s), np.exp(log_s + log_level), np.exp(log_s + log_slope)
        return s**2 * np.eye(self.n_visits), level**2, slope**2 * self._products, level * slope * self._sums, z

    def matrix(self, theta: Array) -> Array:
        noise, level, slope, cross, z = self._parts(theta)
        return noise + level + slope + np.tanh(z) * cross

    def jacobian(self, theta: Array) -> Array:
        _, level, slope, cross, z = self._parts(theta)
        shared = np.tanh(z) * cross
        return np.stack([2 * self.matrix(theta), 2 * level + shared, 2 * slope + shared, cross / np.cosh(z) ** 2], -3)

    def start(self, covariance: Array) -> Array:
        variance = covariance.diagonal().mean()
        noise = np.clip(
            variance - covariance.diagonal(1).sum() / max(self.n_visits - 1, 1), variance / 100, variance / 2
        )
        relative = np.log(variance / noise - 1) / 2
        return np.array([np.log(noise) / 2, relative - 0.1, relative - 1, 0.1])

    def parameters(self, theta: Array, scale: float, visits: Sequence[Any]) -> dict[str, Array]:
        """The intercept is reported at time zero."""
        s, rho = scale * np.exp(theta[..., 0]), np.tanh(theta[..., 3])
        level, slope = s * np.exp(theta[..., 1]), s * np.exp(theta[..., 2]) / self.origin[1]
        shift = -self.origin[0] * slope
        intercept = np.sqrt(level**2 + 2 * rho * level * shift + shift**2)
        return {"sd_intercept": intercept, "sd_slope": slope, "rho": (rho * level + shift) / intercept, "sd_noise": s}

    def log_prior(self, theta: Array) -> Array:
        """Flat on log s, half-Cauchy on each sd relative to s, and uniform on their correlation."""
        return log_uniform_density(theta[..., 1:3]) / 2 + log_uniform_density(theta[..., 3:])
