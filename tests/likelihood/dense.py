"""The textbook formulas on the whole N x N covariance matrix."""

import numpy as np
from scipy.linalg import block_diag


def stacked(fit, theta=None):
    """X, y, V and the subject of each row, subject by subject."""
    design, layout = fit.design, fit.design.layout
    Sigma = fit.model.pattern_covariances(fit.theta if theta is None else theta) * design.basis.scale**2
    blocks = [Sigma[g][np.ix_(seen, seen)] for g, seen in zip(design.patterns.of_subject, layout.observed, strict=True)]
    sd = 1 if design.weights is None else design.weights[layout.observed] ** -0.5
    V = block_diag(*blocks) * np.outer(sd, sd)
    return design.X[layout.observed], design.y[layout.observed], V, np.nonzero(layout.observed)[0]


def loglik(fit, theta=None):
    X, y, V, _ = stacked(fit, theta)
    if np.linalg.eigvalsh(V)[0] <= 0:
        return -np.inf
    W = np.linalg.inv(V)
    residuals = y - X @ np.linalg.solve(X.T @ W @ X, X.T @ W @ y)
    deviance = len(y) * np.log(2 * np.pi) + np.linalg.slogdet(V)[1] + residuals @ W @ residuals
    if fit.method == "reml":
        deviance += np.linalg.slogdet(X.T @ W @ X)[1] - X.shape[1] * np.log(2 * np.pi)
    return -deviance / 2
