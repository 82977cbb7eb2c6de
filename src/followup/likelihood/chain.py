"""Chain derivatives by the entries of Sigma through a structure's Jacobian J, for one covariance group.

The two classes compute the same four sums. Which is cheaper depends on the number of parameters.
In both, g runs over patterns and i over pseudo-subjects; A, B and M are symmetric (G, K, K).
"""

import numpy as np

from followup.linalg import Array


class ByEntry:
    """Sum over patterns first, for each pair of entries, and apply J last. Best with many parameters."""

    def __init__(self, jacobian: Array) -> None:
        self.K = jacobian.shape[-1]
        self.J = jacobian.reshape(len(jacobian), -1)

    def inner(self, M: Array) -> Array:
        """sum_g tr(J_j M_g)"""
        return self.J @ M.sum(axis=0).ravel()

    def trace(self, A: Array, B: Array) -> Array:
        """sum_g tr(J_j A_g J_k B_g)"""
        K = self.K
        pairs = (A.reshape(-1, K * K).T @ B.reshape(-1, K * K)).reshape(K, K, K, K)
        return self.J @ pairs.transpose(0, 2, 1, 3).reshape(K * K, K * K) @ self.J.T

    def quadratic(self, U: Array) -> Array:
        """sum_i U_i' J_j U_i"""
        m, K, c = U.shape
        flat = U.reshape(m, K * c)
        pairs = (flat.T @ flat).reshape(K, c, K, c).transpose(0, 2, 1, 3)
        return (self.J @ pairs.reshape(K * K, c * c)).reshape(-1, c, c)

    def around(self, w: Array, A: Array) -> Array:
        """sum_jk w_jk J_j A_g J_k"""
        K = self.K
        pairs = (self.J.T @ w @ self.J).reshape(K, K, K, K).transpose(1, 2, 0, 3)
        return (A.reshape(-1, K * K) @ pairs.reshape(K * K, K * K)).reshape(-1, K, K)


class ByParameter:
    """Apply each parameter's J to every pattern. Best with few parameters, and needed when J differs by pattern."""

    def __init__(self, jacobian: Array, pattern: Array) -> None:
        """`jacobian` is (q, K, K) or (G, q, K, K); `pattern` gives each pseudo-subject's g."""
        self.J = jacobian[:, None] if jacobian.ndim == 3 else jacobian.swapaxes(0, 1)
        self.pattern = pattern

    def inner(self, M: Array) -> Array:
        return np.array([(J * M).sum() for J in self.J])

    def trace(self, A: Array, B: Array) -> Array:
        q = len(self.J)
        step = max(1, 2**22 // (q * A[0].size))
        total = np.zeros((q, q))
        for start in range(0, len(A), step):
            part = slice(start, start + step)
            J = self.J if self.J.shape[1] == 1 else self.J[:, part]
            total += (J @ A[part]).reshape(q, -1) @ (B[part] @ J).reshape(q, -1).T
        return total

    def quadratic(self, U: Array) -> Array:
        flat = U.reshape(-1, U.shape[2])
        return np.array([flat.T @ ((J if len(J) == 1 else J[self.pattern]) @ U).reshape(flat.shape) for J in self.J])

    def around(self, w: Array, A: Array) -> Array:
        return np.add.reduce([J @ A @ mixed for J, mixed in zip(self.J, np.tensordot(w, self.J, 1), strict=True)])


def by_entry_is_cheaper(G: int, m: int, K: int, c: int, q: int) -> bool:
    """Compare rough counts of multiplications; batches of small products run several times below peak."""
    by_entry = (G + q) * K**4 + (m / 2 + q + 20) * (K * c) ** 2
    by_parameter = q * (8 * G * K**3 + m * K * c * (4 * K + c) + 200_000)
    return by_entry < by_parameter and K * max(K, c) < 10_000
