"""Kenward and Roger (1997), in the linear form: second derivatives of Sigma are left out."""

import numpy as np

from followup.likelihood.optimize import Optimum
from followup.linalg import Array


def adjusted_covariance(optimum: Optimum, P: Array) -> Array:
    """Phi + 2 Phi sum_jk w_jk (Q_jk - P_j Phi P_k) Phi, with Phi the identity and w the covariance of theta."""
    r, q = P.shape[1], optimum.point.theta.shape[1]
    Q = np.zeros((r, r))
    for index, (group, slope) in enumerate(zip(optimum.objective.groups, optimum.slope.groups, strict=True)):
        root = optimum.theta_root[index * q : (index + 1) * q]
        U = slope.U[..., :-1]
        Q += U.reshape(-1, r).T @ (slope.chain.around(root @ root.T, slope.W)[group.pattern] @ U).reshape(-1, r)
    stacked = P.reshape(-1, r)
    return np.eye(r) + 2 * (Q - stacked.T @ stacked)


def scale_and_df(P: Array) -> tuple[float, float]:
    """The factor on the F statistic and its denominator df; NaN where the data are too few for the approximation.

    `P` is (parameters, k, k), projected on an orthonormal basis of the hypothesis.
    """
    k = P.shape[1]
    A1, A2 = (np.trace(P, axis1=1, axis2=2) ** 2).sum(), (P**2).sum()
    with np.errstate(all="ignore"):
        B = (A1 + 6 * A2) / (2 * k)
        g = ((k + 1) * A1 - (k + 4) * A2) / ((k + 2) * A2)
        c1, c2, c3 = np.array([g, k - g, k + 2 - g]) / (3 * k + 2 * (1 - g))
        mean = 1 / (1 - A2 / k)
        variance = 2 / k * (1 + c1 * B) / ((1 - c2 * B) ** 2 * (1 - c3 * B))
        df = 4 + (k + 2) / (k * variance / (2 * mean**2) - 1)
        scale = df / (mean * (df - 2))
    return (float(scale), float(df)) if 0 < scale < np.inf and 0 < df < np.inf else (np.nan, np.nan)
