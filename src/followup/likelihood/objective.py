"""The deviance of the conditioned problem with the coefficients profiled out, and its derivatives by theta.

docs/methods.md derives these in the same symbols.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from followup.covariance import Structure
from followup.errors import LimitError
from followup.likelihood.chain import ByEntry, ByParameter, by_entry_is_cheaper
from followup.likelihood.model import Model
from followup.linalg import Array, inverse_root, whitener

MAX_DERIVATIVE_CELLS = 200_000_000


@dataclass(frozen=True, eq=False)
class Point:
    theta: Array  # (groups, q)
    deviance: float
    white: Array  # (G, K, K) inverse Cholesky factor of each pattern's Sigma
    whitened: Array  # (m, K, r + 1) white @ Z
    T: Array  # (r + 1, r + 1): whitened @ T has orthonormal columns for X, and then the residuals
    Sigma: Array | None  # (groups, K, K), unless the structure is continuous
    factor: Array | None  # its Cholesky factor

    @property
    def gamma(self) -> Array:
        return -self.T[:-1, -1]

    @property
    def root(self) -> Array:
        """root @ root.T is the model-based covariance of gamma."""
        return self.T[:-1, :-1]


@dataclass(frozen=True, eq=False)
class Group:
    """The patterns and pseudo-subjects of one covariance group."""

    patterns: slice
    subjects: slice
    pattern: Array  # of each pseudo-subject, counted within the group
    start: Array  # of each pattern's pseudo-subjects, counted within the group
    count: Array  # (G, 1, 1) real subjects
    structure: Structure
    by_entry: bool


@dataclass(frozen=True, eq=False)
class GroupSlope:
    """One group's pieces, in a frame of visits that is whitened by Sigma where that saves digits."""

    chain: ByEntry | ByParameter
    W: Array  # (G, K, K) inverse of each pattern's Sigma
    U: Array  # (m, K, r + 1) W [X root, residuals]
    count: Array


@dataclass(frozen=True, eq=False)
class Slope:
    gradient: Array  # (Q,), Q = groups * q
    hessian: Array  # (Q, Q)
    P: Array  # (Q, r, r) derivative of the covariance of gamma, whitened by root
    groups: list[GroupSlope]

    @cached_property
    def information(self) -> Array:
        """The Hessian that is expected when the coefficients are known. It is never indefinite."""
        return _block_diagonal([group.chain.trace(group.W, group.count * group.W) for group in self.groups])


class Objective:
    def __init__(self, model: Model, reml: bool) -> None:
        self.model, self.reml = model, reml
        self.patterns = patterns = model.design.patterns
        _, K, c = patterns.Z.shape
        structure = model.structure
        if model.n_groups * structure.size * c * c > MAX_DERIVATIVE_CELLS:
            raise LimitError(
                f"{model.n_groups * structure.size:,} covariance parameters with {c - 1} coefficients are too many: "
                f"parameters x coefficients squared may be at most {MAX_DERIVATIVE_CELLS:,}. Use a simpler model."
            )
        bounds = np.searchsorted(patterns.group, np.arange(model.n_groups + 1)).tolist()
        self.groups = []
        for first, last in pairwise(bounds):
            own, start = slice(first, last), patterns.start[first : last + 1]
            subjects = slice(int(start[0]), int(start[-1]))
            sizes = (last - first, subjects.stop - subjects.start, K, c, structure.size)
            self.groups.append(
                Group(
                    own,
                    subjects,
                    patterns.of_pseudo_subject[subjects] - first,
                    start[:-1] - start[0],
                    patterns.count[own, None, None].astype(float),
                    structure.at(structure.times[own]) if structure.times.ndim == 2 else structure,
                    not structure.continuous and by_entry_is_cheaper(*sizes),
                )
            )

    def loglik(self, deviance: float) -> float:
        """The log-likelihood in the user's units, with the constants of SAS and mmrm."""
        design, basis = self.model.design, self.patterns.basis
        n = self.patterns.n_observed - self.reml * basis.rank
        log_weights = 0.0 if design.weights is None else np.log(design.weights[design.layout.observed]).sum()
        return -float(deviance + n * np.log(2 * np.pi * basis.scale**2) + self.reml * basis.log_det - log_weights) / 2

    def evaluate(self, theta: Array) -> Point | None:
        """None where Sigma is not positive definite."""
        patterns = self.patterns
        Sigma = factor = None
        try:
            with np.errstate(all="ignore"):
                if self.model.structure.continuous:
                    covariances = self.model.pattern_covariances(theta)
                else:
                    Sigma = self.model.structure.matrix(theta)
                    factor = np.linalg.cholesky(Sigma)
                    covariances = Sigma if len(Sigma) == 1 else Sigma[patterns.group]
                white, log_det = whitener(covariances, patterns.observed)
                whitened = white.take(patterns.of_pseudo_subject, axis=0) @ patterns.Z
                flat = whitened.reshape(-1, whitened.shape[2])
                if (T := inverse_root(flat.T @ flat)) is None:
                    return None
                lengths = 1 / T.diagonal()
                T[:, -1] *= lengths[-1]
                deviance = patterns.count @ log_det + lengths[-1] ** 2 + self.reml * 2 * np.log(lengths[:-1]).sum()
        except np.linalg.LinAlgError:
            return None
        return Point(theta, float(deviance), white, whitened, T, Sigma, factor) if np.isfinite(deviance) else None

    def slope(self, point: Point) -> Slope:
        whitened = point.whitened
        B = (whitened.reshape(-1, whitened.shape[2]) @ point.T).reshape(whitened.shape)
        gradients, blocks, quadratics, slopes = [], [], [], []
        for index, group in enumerate(self.groups):
            theta, E = point.theta[index], point.white[group.patterns]
            J = group.structure.jacobian(theta)
            chain: ByEntry | ByParameter
            if group.by_entry and point.factor is not None:
                # Products of pairs of entries would square the condition number of Sigma, so whiten first.
                unframe = np.linalg.inv(point.factor[index])
                chain, E = ByEntry(unframe @ J @ unframe.T), E @ point.factor[index]
            else:
                chain, unframe = ByParameter(J, group.pattern), None
            Et = np.ascontiguousarray(E.mT)
            W, U = Et @ E, Et.take(group.pattern, axis=0) @ B[group.subjects]
            V = U if self.reml else U[..., -1:]
            M = np.add.reduceat(V @ np.ascontiguousarray(V.mT), group.start)
            by_sigma = group.count * W - M
            gradients.append(chain.inner(by_sigma))
            block = chain.trace(W, M - by_sigma)
            by_sigma = by_sigma if J.ndim == 4 else by_sigma.sum(axis=0)
            by_sigma = by_sigma if unframe is None else unframe.T @ by_sigma @ unframe
            blocks.append(block + group.structure.curvature(theta, by_sigma))
            quadratics.append(chain.quadratic(U))
            slopes.append(GroupSlope(chain, W, U, group.count))
        quadratic = np.concatenate(quadratics)
        P, u = quadratic[:, :-1, :-1], quadratic[:, :-1, -1]
        hessian = _block_diagonal(blocks) - 2 * u @ u.T
        if self.reml:
            flat = P.reshape(len(P), -1)
            hessian -= flat @ flat.T
        return Slope(np.concatenate(gradients), hessian, P, slopes)


def _block_diagonal(blocks: list[Array]) -> Array:
    if len(blocks) == 1:
        return blocks[0]
    q = len(blocks[0])
    result = np.zeros((len(blocks), q, len(blocks), q))
    for index, block in enumerate(blocks):
        result[index, :, index] = block
    return result.reshape(len(blocks) * q, -1)
