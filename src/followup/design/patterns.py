"""Group subjects by pattern of visits, and replace each large group by a few pseudo-subjects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from followup.design.basis import Basis, find_basis
from followup.design.layout import Layout
from followup.linalg import Array, triangular_factor

SMALL_PATTERN = 24  # up to this many subjects keep their own rows
CHUNK = 4096  # subjects factored at a time, so that the work stays in cache
RANK_TOLERANCE = 1e-14


@dataclass(frozen=True, eq=False)
class Patterns:
    """All that the Gaussian likelihood needs of the data, weighted and conditioned.

    Within a pattern, the pseudo-subjects have the same cross-products of vec([X_i, y_i]) as the real ones.
    """

    observed: Array  # (G, K) bool
    group: Array  # (G,) covariance group; patterns are sorted by it
    count: Array  # (G,) real subjects
    example: Array  # (G,) one subject of each pattern
    of_subject: Array  # (n,) pattern of each real subject
    start: Array  # (G + 1,) pattern g owns Z[start[g]:start[g + 1]]
    Z: Array  # (m, K, r + 1) conditioned [X, y] of the pseudo-subjects; zero at unobserved visits
    basis: Basis

    @cached_property
    def of_pseudo_subject(self) -> Array:
        return np.repeat(np.arange(len(self.count)), np.diff(self.start))

    @cached_property
    def n_observed(self) -> int:
        return int(self.count @ self.observed.sum(axis=1))


def sort_into_patterns(*keys: Array) -> tuple[Array, Array]:
    """Number the distinct rows of the keys, which are (n,) or (n, K); the first key is the most significant.

    Returns the subjects in order of pattern, and the offsets at which patterns start in that order.
    """
    words: list[Array] = []
    for key in keys:
        if key.ndim == 1:
            words.append(key)
        elif key.dtype == bool:
            for start in range(0, key.shape[1], 62):
                bits = key[:, start : start + 62]
                words.append(bits @ (1 << np.arange(bits.shape[1])))
        else:
            words.extend(key.T)
    order = np.lexsort(words[::-1])
    is_first = np.zeros(len(order) + 1, dtype=bool)
    is_first[[0, -1]] = True
    for word in words:
        ordered = word[order]
        is_first[1:-1] |= ordered[1:] != ordered[:-1]
    return order, np.flatnonzero(is_first)


def find_patterns(values: Array, weights: Array | None, layout: Layout) -> Patterns:
    """`values` is [X, y] of shape (n, K, p + 1) and `weights` is (n, K)."""
    times = [layout.times] if layout.times is not None and layout.own_times else []
    order, bounds = sort_into_patterns(layout.group, layout.observed, *times)
    count, example = np.diff(bounds), order[bounds[:-1]]

    def weighted(subjects: Array) -> Array:
        return values[subjects] if weights is None else values[subjects] * np.sqrt(weights[subjects])[..., None]

    pieces, size, done = [], count.copy(), 0
    for pattern in np.flatnonzero(count > SMALL_PATTERN).tolist():
        members = order[bounds[pattern] : bounds[pattern + 1]]
        chunks = [compress(weighted(members[start : start + CHUNK])) for start in range(0, len(members), CHUNK)]
        reduced = chunks[0] if len(chunks) == 1 else compress(np.concatenate(chunks))
        pieces += [weighted(order[done : bounds[pattern]]), reduced]
        size[pattern], done = len(reduced), bounds[pattern + 1]
    raw = np.concatenate([*pieces, weighted(order[done:])])
    flat = raw.reshape(-1, raw.shape[2])
    basis = find_basis(flat, len(layout.cells))
    of_subject = np.empty(len(order), dtype=np.intp)
    of_subject[order] = np.repeat(np.arange(len(count)), count)
    Z = (flat @ basis.transform).reshape(*raw.shape[:2], -1)
    start = np.concatenate([[0], np.cumsum(size)])
    return Patterns(layout.observed[example], layout.group[example], count, example, of_subject, start, Z, basis)


def compress(subjects: Array) -> Array:
    """As few rows as have the same cross-products as these: (n, ...) to (rank, ...).

    Orthogonal steps alone are used, so nothing is squared and an outcome far from zero keeps its digits.
    """
    flat = subjects.reshape(len(subjects), -1)
    # Most columns are zero or repeat across visits. A weighted sum proposes the repeats; equality confirms them.
    sample = flat[:: max(1, len(flat) // 512)]
    marks = (sample * np.sqrt(np.arange(2.0, len(sample) + 2))[:, None]).sum(axis=0)
    _, first, twin = np.unique(marks, return_index=True, return_inverse=True)
    source = first[twin]
    source = np.where((flat == flat[:, source]).all(axis=0), source, np.arange(flat.shape[1]))
    distinct = np.flatnonzero(source == np.arange(flat.shape[1]))
    if len(distinct) >= 2 * len(flat):
        return subjects
    factor = triangular_factor(flat[:, distinct])
    length = np.linalg.norm(factor, axis=0)
    left, singular, _ = np.linalg.svd(factor / np.where(length > 0, length, 1), full_matrices=False)
    rank = max(1, int(np.count_nonzero(singular > RANK_TOLERANCE * singular[0])))
    reduced = left[:, :rank].T @ factor
    return reduced[:, np.searchsorted(distinct, source)].reshape(rank, *subjects.shape[1:])
