"""Conditioning: orthonormal columns, and an outcome with its least-squares fit removed and its spread set to one."""

from dataclasses import dataclass

import numpy as np

from followup.errors import ConvergenceError
from followup.linalg import Array, independent_columns, triangular_factor

ALIAS_TOLERANCE = 1e-10
ESTIMABLE_TOLERANCE = 1e-8
EXACT_FIT_TOLERANCE = 1e-13


@dataclass(frozen=True, eq=False)
class Basis:
    """The map between the user's units and the conditioned problem, whose coefficients are called gamma.

    beta = offset + to_beta @ gamma, and Sigma = scale**2 * (conditioned Sigma). Aliased coefficients are zero.
    """

    kept: Array  # (r,) columns of X that are not aliased
    transform: Array  # (p + 1, r + 1): [X, y] @ transform is the conditioned [X, y]
    offset: Array  # (p,) the least-squares estimate
    to_beta: Array  # (p, r)
    scale: float
    log_det: float  # log |X'X| over the kept columns
    null: Array  # (p, p - r) directions of beta that leave X beta unchanged
    column_size: Array  # (p,) root mean square of each column of X

    @property
    def rank(self) -> int:
        return len(self.kept)

    def beta(self, gamma: Array) -> Array:
        return self.offset + gamma @ self.to_beta.T

    def undetermined(self, L: Array) -> Array:
        """How far each row of L leans on directions that the data do not determine, free of units: (m, p - r)."""
        size = np.abs(L / self.column_size).max(axis=1, keepdims=True, initial=0)
        return L @ self.null / np.where(size > 0, size, 1)

    def estimable(self, L: Array) -> Array:
        """Whether each row of L @ beta is the same under every way of resolving aliased terms."""
        return np.abs(self.undetermined(L)).max(axis=1, initial=0) <= ESTIMABLE_TOLERANCE


def find_basis(rows: Array, n_observed: int) -> Basis:
    """`rows` is any matrix with the cross-products of [X, y]."""
    p = rows.shape[1] - 1
    whole = np.zeros((p + 1, p + 1))
    whole[: min(len(rows), p + 1)] = triangular_factor(rows)
    length = np.linalg.norm(whole, axis=0)
    kept, factor = np.arange(p), whole
    if (np.abs(whole.diagonal()[:p]) <= ALIAS_TOLERANCE * length[:p]).any():
        kept = independent_columns(whole[:, :p], ALIAS_TOLERANCE)
        factor = triangular_factor(whole[:, [*kept, p]])
    r = len(kept)
    if r == 0:
        raise ConvergenceError("Every column of the mean model is zero in the rows used. Add an intercept.")
    if n_observed <= r:
        raise ConvergenceError(
            f"{n_observed} observed outcomes are too few for {p} coefficients and a variance. Use fewer terms."
        )
    if abs(factor[r, r]) <= EXACT_FIT_TOLERANCE * length[p]:
        raise ConvergenceError(
            "The terms reproduce the outcome exactly, so there is no variance to estimate. "
            "Check that the outcome is not constant, and that no predictor was computed from it."
        )
    factor = factor * np.sign(factor.diagonal())[:, None]  # signs then do not depend on the order of the rows
    scale = float(factor[r, r] / np.sqrt(n_observed - r))
    inverse = np.zeros((p, r))
    inverse[kept] = np.linalg.inv(factor[:r, :r])
    offset = inverse @ factor[:r, r]
    transform = np.zeros((p + 1, r + 1))
    transform[:p, :r], transform[:p, r], transform[p, r] = inverse, -offset / scale, 1 / scale
    size = np.where(length[:p] > 0, length[:p] / np.sqrt(n_observed), 1.0)
    null = np.zeros((p, 0))
    if r < p:
        aliased = np.setdiff1d(np.arange(p), kept)
        null = np.eye(p)[:, aliased] - inverse @ ((whole[:, :p] @ inverse).T @ whole[:, aliased])
        null /= np.abs(null * size[:, None]).max(axis=0)
    log_det = 2 * float(np.log(factor.diagonal()[:r]).sum())
    return Basis(kept, transform, offset, scale * inverse, scale, log_det, null, size)
