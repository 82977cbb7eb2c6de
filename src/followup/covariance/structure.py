"""What a covariance structure provides. A subclass with a `name`, in any file of this folder, can be used at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from followup.linalg import Array

STRUCTURES: dict[str, type["Structure"]] = {}
_IMAGINARY_STEP = 1e-30


class Structure(ABC):
    """Sigma as a function of unconstrained parameters theta, for an outcome scaled to a variance near one.

    `matrix`, `jacobian` and `log_prior` broadcast over the leading axes of theta, and accept complex theta.
    The sampler also passes arrays of symbols to `matrix`, `log_prior` and `at`, so those may use arithmetic, abs,
    exp, log, sqrt, tanh, cosh and NumPy's indexing, sums and products, but may not branch on theta or the times.
    """

    name: ClassVar[str]
    description: ClassVar[str]
    needs_order: ClassVar[bool] = False
    continuous: ClassVar[bool] = False  # whether `times` are times; otherwise they are places in the schedule

    prior_text: ClassVar[str] = "uniform where Sigma is positive definite"  # `log_prior` in words

    size: int  # the length of theta
    n_scales: int = 1  # theta starts with log sds: adding x to them all scales Sigma by exp(2x), at a flat prior

    def __init__(self, times: Array) -> None:
        """`times` is (K,), or (B, K) for B different schedules of a continuous structure."""
        self.times = times
        self.n_visits = times.shape[-1]

    def __init_subclass__(cls) -> None:
        if "name" in cls.__dict__:
            STRUCTURES[cls.name] = cls

    def at(self, times: Array) -> "Structure":
        """The same structure, with the same meaning of theta, at other times."""
        return type(self)(times)

    @abstractmethod
    def matrix(self, theta: Array) -> Array:
        """Sigma: (..., K, K). It need not be positive definite for every theta."""

    @abstractmethod
    def jacobian(self, theta: Array) -> Array:
        """The derivative of Sigma by each parameter: (..., size, K, K)."""

    @abstractmethod
    def start(self, covariance: Array) -> Array:
        """A theta whose Sigma is positive definite and resembles this (K, K) estimate."""

    @abstractmethod
    def parameters(self, theta: Array, scale: float, visits: Sequence[Any]) -> dict[str, Array]:
        """The parameters as users know them, for an outcome `scale` times as large: name to (...,)."""

    def log_prior(self, theta: Array) -> Array:
        """The default prior density of theta, up to a constant. It must not depend on the outcome's units."""
        return np.zeros(theta.shape[:-1])

    def curvature(self, theta: Array, gradient: Array) -> Array:
        """The sum over entries of gradient * (second derivatives of Sigma): (size, size)."""
        return differentiate_again(self.jacobian, theta, gradient)


def differentiate_again(jacobian: Callable[[Array], Array], theta: Array, gradient: Array) -> Array:
    """The sum over entries of gradient * (the Jacobian's derivatives). An imaginary step gives them to rounding."""
    size = len(theta)
    result = np.empty((size, size))
    block = max(1, 2**20 // max(size * gradient.size, 1))
    steps = (theta + 1j * _IMAGINARY_STEP * np.eye(size)).reshape(size, *[1] * (gradient.ndim - 2), size)
    for start in range(0, size, block):
        second = np.moveaxis(jacobian(steps[start : start + block]).imag, -3, 1)
        result[start : start + block] = second.reshape(len(second), size, -1) @ gradient.ravel()
    return result / _IMAGINARY_STEP


def log_uniform_density(z: Array) -> Array:
    """The log density of z when tanh(z) is uniform, summed over the last axis."""
    return -2 * np.log(np.cosh(z)).sum(axis=-1)
