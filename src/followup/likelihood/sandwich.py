"""Cluster-robust covariances, with the Satterthwaite df of Bell and McCaffrey (2002)."""

from dataclasses import dataclass

import numpy as np

from followup.likelihood.optimize import Optimum
from followup.linalg import Array

POWERS = {"cr0": 0.0, "cr2": -0.5, "cr3": -1.0}  # of I - H_ii, applied to each subject's residuals
CHUNK = 4096
NO_RESIDUAL = 1e-9  # a leverage this close to one


@dataclass(frozen=True, eq=False)
class Sandwich:
    X: Array  # (n, K, r) whitened, with orthonormal columns
    adjusted: Array  # (n, K, r) (I - H_ii)^power @ X_i
    covariance: Array  # (r, r)
    lone: Array  # (r, d) orthonormal directions that one subject alone determines, leaving no residual

    @classmethod
    def of(cls, optimum: Optimum, kind: str) -> "Sandwich":
        design, point = optimum.objective.model.design, optimum.point
        n, K = design.layout.observed.shape
        X = np.empty((n, K, len(point.root)))
        adjusted = np.empty_like(X) if POWERS[kind] else X
        covariance = np.zeros_like(point.root)
        for start in range(0, n, CHUNK):
            part = slice(start, start + CHUNK)
            rows = point.white[design.patterns.of_subject[part]] @ design.conditioned(part) @ point.T
            X[part] = rows[..., :-1]
            if POWERS[kind]:
                values, vectors = np.linalg.eigh(np.eye(K) - X[part] @ X[part].mT)
                powers = np.where(values > NO_RESIDUAL, np.maximum(values, NO_RESIDUAL) ** POWERS[kind], 0)
                adjusted[part] = (vectors * powers[:, None, :]) @ vectors.mT @ X[part]
            scores = np.einsum("nkr,nk->nr", adjusted[part], rows[..., -1])
            covariance += scores.T @ scores
        _, singular, directions = np.linalg.svd(X[np.einsum("nkr,nkr->n", X, X) > 1 - NO_RESIDUAL], full_matrices=False)
        lone = directions[singular**2 > 1 - NO_RESIDUAL].T
        # The sandwich would give those directions no variance at all; they keep the model's.
        return cls(X, adjusted, covariance + lone @ lone.T, lone)

    def df(self, ell: Array) -> Array:
        """tr(G)^2 / tr(G^2) with G_ij = [i = j] a_i'a_i - b_i'b_j, which is n x n and never formed."""
        n, K, r = self.X.shape
        step = max(1, 2**22 // (n * max(K, r)))
        parts = [np.zeros(0)]
        for start in range(0, len(ell), step):
            a = (self.adjusted.reshape(-1, r) @ ell[start : start + step].T).reshape(n, K, -1)
            b = np.ascontiguousarray((a.mT @ self.X).swapaxes(0, 1))  # (rows of ell, n, r)
            aa, bb = np.einsum("nkm,nkm->mn", a, a), np.einsum("mnr,mnr->mn", b, b)
            squares = (aa * (aa - 2 * bb)).sum(axis=1) + ((b.mT @ b) ** 2).sum(axis=(1, 2))
            parts.append((aa - bb).sum(axis=1) ** 2 / squares)
        return np.concatenate(parts)
