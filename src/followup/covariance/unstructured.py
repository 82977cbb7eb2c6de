"""Any positive definite matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from followup.covariance.structure import Structure
from followup.errors import LimitError
from followup.linalg import Array, to_correlation

MAX_UNSTRUCTURED_VISITS = 60


class Unstructured(Structure):
    """Each visit is regressed on the earlier ones: theta holds the log residual sds and then the slopes.

    With M = (I - slopes)^-1, Sigma = M diag(sd^2) M'. Under dropout the likelihood is nearly quadratic in these.
    """

    name = "us"
    description = "unstructured"

    def __init__(self, times: Array) -> None:
        super().__init__(times)
        K = self.n_visits
        if K > MAX_UNSTRUCTURED_VISITS:
            raise LimitError(
                f"us takes at most {MAX_UNSTRUCTURED_VISITS} visits, and there are {K}. Use a simpler structure "
                "such as ar1h or toeph, or sp_exp if times differ by subject."
            )
        self.size = K * (K + 1) // 2
        self._identity = np.eye(K)
        self._later, self._earlier = np.nonzero(np.tri(K, k=-1))

    def _factors(self, theta: Array) -> tuple[Array, Array, Array]:
        """M, the residual variances and Sigma."""
        slopes = np.zeros((*theta.shape[:-1], self.n_visits, self.n_visits), dtype=theta.dtype)
        slopes[..., self._later, self._earlier] = theta[..., self.n_visits :]
        M = np.linalg.inv(self._identity - slopes)
        variance = np.exp(2 * theta[..., : self.n_visits])
        return M, variance, (M * variance[..., None, :]) @ M.mT

    def matrix(self, theta: Array) -> Array:
        return self._factors(theta)[2]

    def jacobian(self, theta: Array) -> Array:
        M, variance, Sigma = self._factors(theta)
        left = np.concatenate([M.mT, M.mT[..., self._later, :]], axis=-2)
        right = np.concatenate([M.mT * variance[..., None], Sigma[..., self._earlier, :]], axis=-2)
        half = left[..., :, None] * right[..., None, :]
        return half + half.mT

    def curvature(self, theta: Array, gradient: Array) -> Array:
        M, variance, Sigma = self._factors(theta)
        a, b, K = self._later, self._earlier, self.n_visits
        half = M.T @ gradient
        N = half @ M
        N_a, M_b = N.take(a, axis=0), M.take(b, axis=0)
        cross = M_b.take(a, axis=1) * (half @ Sigma).take(a, axis=0).take(b, axis=1)
        result = np.empty((self.size, self.size))
        result[:K, :K] = np.diag(4 * variance * N.diagonal())
        result[K:, :K] = 4 * variance * N_a * M_b
        result[:K, K:] = result[K:, :K].T
        result[K:, K:] = 2 * (cross + cross.T + N_a.take(a, axis=1) * Sigma.take(b, axis=0).take(b, axis=1))
        return result

    def start(self, covariance: Array) -> Array:
        factor = np.linalg.cholesky(covariance)
        sd = factor.diagonal()
        return np.concatenate([np.log(sd), -np.linalg.inv(factor / sd)[self._later, self._earlier]])

    def parameters(self, theta: Array, scale: float, visits: Sequence[Any]) -> dict[str, Array]:
        Sigma = self.matrix(theta)
        correlation = to_correlation(Sigma)
        sds = {f"sd[{visit}]": scale * np.sqrt(Sigma[..., a, a]) for a, visit in enumerate(visits)}
        pairs = zip(self._earlier.tolist(), self._later.tolist(), strict=True)
        return sds | {f"corr[{visits[a]},{visits[b]}]": correlation[..., a, b] for a, b in pairs}
