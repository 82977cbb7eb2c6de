"""Parameters that the pattern of visits leaves undetermined, such as the covariance of visits that nobody shares."""

from dataclasses import dataclass

import numpy as np

from followup.likelihood.objective import Group, Objective
from followup.linalg import Array, triangular_factor


@dataclass(frozen=True, eq=False)
class Identification:
    objective: Objective
    seen: list[Array]  # for each group, the entries of Sigma that some subject's likelihood holds
    ranks: list[int]  # for each group, how many parameters those entries determine

    @property
    def n_parameters(self) -> int:
        return sum(self.ranks)

    @property
    def is_complete(self) -> bool:
        return self.n_parameters == len(self.ranks) * self.objective.model.structure.size

    def null(self, index: int, theta: Array) -> Array:
        """The directions of one group's theta along which the likelihood is flat: (q, q - rank)."""
        rows = _seen_jacobian(self.objective.groups[index], self.seen[index], theta)
        return np.linalg.svd(triangular_factor(rows))[2][self.ranks[index] :].T

    def free(self, theta: Array) -> Array | None:
        """A basis of the directions to search in, (Q, n_parameters), or None if that is all of them.

        Of the steps that change the likelihood alike, these change the whitened Sigma least, which keeps the
        undetermined entries away from the edge of positive definiteness.
        """
        if self.is_complete:
            return None
        q = theta.shape[1]
        basis, done = np.zeros((theta.size, self.n_parameters)), 0
        for index, (group, rank) in enumerate(zip(self.objective.groups, self.ranks, strict=True)):
            null = self.null(index, theta[index])
            if not group.structure.continuous:
                white = np.linalg.inv(np.linalg.cholesky(group.structure.matrix(theta[index])))
                J = (white @ group.structure.jacobian(theta[index]) @ white.T).reshape(q, -1)
                null = J @ (J.T @ null) + 1e-8 * null
            basis[index * q : (index + 1) * q, done : done + rank] = np.linalg.qr(null, mode="complete")[0][
                :, q - rank :
            ]
            done += rank
        return basis

    def undetermined_entries(self) -> Array:
        """Which entries of the reported Sigma the data say nothing of: (groups, K, K)."""
        visits, structure = self.objective.model.schedule()
        result = np.zeros((len(self.ranks), len(visits), len(visits)), dtype=bool)
        if not self.is_complete:
            for index, group in enumerate(self.objective.groups):
                theta = generic_theta(group)
                moved = np.tensordot(self.null(index, theta).T, structure.jacobian(theta), 1)
                result[index] = (np.abs(moved) > 1e-9).any(axis=0)
        return result


def identify(objective: Objective) -> Identification:
    seen, ranks = [], []
    for group in objective.groups:
        observed = objective.patterns.observed[group.patterns]
        own_times = group.structure.times.ndim == 2
        pairs = observed[:, :, None] & observed[:, None, :] if own_times else observed.T @ observed
        K, rank = observed.shape[1], group.structure.size
        if own_times or not pairs.all() or rank > K * (K + 1) // 2:
            rank = int(np.linalg.matrix_rank(_seen_jacobian(group, pairs, generic_theta(group)), rtol=1e-10))
        seen.append(pairs)
        ranks.append(rank)
    return Identification(objective, seen, ranks)


def generic_theta(group: Group) -> Array:
    """A point with no zero correlation, where the Jacobian has the rank that it has almost everywhere."""
    steps = np.sqrt(np.arange(1.0, group.structure.n_visits + 1))
    return group.structure.start(0.6 ** np.abs(steps[:, None] - steps) * np.outer(steps, steps) ** 0.1)


def _seen_jacobian(group: Group, seen: Array, theta: Array) -> Array:
    return np.moveaxis(group.structure.jacobian(theta), -3, -1)[seen]
