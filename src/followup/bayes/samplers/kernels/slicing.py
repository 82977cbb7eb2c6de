"""Slice sampling along one line, and the prior density of a standard deviation."""

import math
from collections.abc import Callable
from typing import Any

from numpy.random import Generator

from followup.bayes.samplers.kernels.compiling import kernel
from followup.bayes.samplers.parts import ScaleDensity

MOST_SHRINKS = 200  # by then the interval has closed on the current point


def slice_sampler(log_density: Callable[[float, Any], float]) -> Callable[..., tuple[float, float]]:
    """A kernel that moves away from step 0, where `log_density(step, given)` is `current`.

    It places an interval at random and shrinks it. That is exact for any width, and a width too large by a
    factor costs only that factor's logarithm. It returns the step and its density, which was evaluated last.
    """

    def move(rng: Generator, current: float, width: float, given: Any) -> tuple[float, float]:
        level = current + math.log(1.0 - rng.random())
        left = -width * rng.random()
        right, shrinks = left + width, 0
        while True:
            step = left + (right - left) * rng.random() if shrinks < MOST_SHRINKS else 0.0
            density = log_density(step, given)
            if density > level or step == 0.0:
                return step, density
            left, right = (step, right) if step < 0 else (left, step)
            shrinks += 1

    move.__qualname__ = f"slice_{log_density.__name__}"
    return kernel(move)


@kernel
def log_scale_prior(log_sd: float, density: ScaleDensity) -> float:
    a, b, c, d, e = density
    if a == 0.0 and b == 0.0:
        return 0.0
    variance = math.exp(2.0 * log_sd)
    return a * log_sd - b / variance - c * variance - d * math.log1p(e * variance)
