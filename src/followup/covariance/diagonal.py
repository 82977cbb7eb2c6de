"""Independent visits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from followup.covariance.scaled import ScaledCorrelation
from followup.linalg import Array


class Diagonal(ScaledCorrelation):
    name = "diag"
    description = "independent, with a variance for each visit"
    heterogeneous = True

    def count_correlations(self) -> int:
        return 0

    def correlation(self, z: Array) -> Array:
        return np.eye(self.n_visits)

    def correlation_jacobian(self, z: Array) -> Array:
        return np.zeros((0, self.n_visits, self.n_visits))

    def start_correlation(self, correlation: Array) -> Array:
        return np.zeros(0)

    def correlation_parameters(self, z: Array, visits: Sequence[Any]) -> dict[str, Array]:
        return {}
