"""Lay the conditioned data out for the kernels: cohorts, fixed cross-products, and the rows that sweeps visit."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from followup.bayes.draws import Sites
from followup.bayes.samplers.parts import RUN, Rows, pack, packed_size
from followup.design import Design
from followup.design.patterns import compress, sort_into_patterns
from followup.linalg import Array, read_only

SMALL_SITE = 64  # up to this many subjects of one site and pattern keep their own rows
FEW_PRODUCTS, MOST_PRODUCTS = 1 << 18, 1 << 23


@dataclass(frozen=True, eq=False)
class Arrangement:
    """Patterns are sorted by cohort, and rows by pattern. Visits stand in `order`."""

    order: Array  # (K,)
    observed: Array  # (G, K) bool
    count: Array  # (G,) real subjects
    block: Array  # (G,)
    start: Array  # (G + 1,) rows of each pattern
    Z: Array  # (m, K, r + 1), followed by the column s if there are sites
    site: Array | None  # (m,)
    n_columns: int  # r + 1
    one_by_one: bool  # each row has a weight or a matrix of its own, so fixed cross-products are of no use

    @cached_property
    def length(self) -> Array:
        return _lengths(self.observed)

    @cached_property
    def is_gap(self) -> Array:
        return ~self.observed & (np.arange(len(self.order)) < self.length[:, None])

    @cached_property
    def first_pattern(self) -> Array:
        """(cohorts + 1,)"""
        return _stretches(self.block * (len(self.order) + 1) + self.length)

    @cached_property
    def cohort(self) -> Array:
        """(G,)"""
        return np.repeat(np.arange(len(self.first_pattern) - 1), np.diff(self.first_pattern))

    @cached_property
    def has_products(self) -> bool:
        """Whether fixed cross-products are cheaper than forming them from the rows in each sweep."""
        entries, length = packed_size(self.n_columns), self.length
        size = entries * packed_size(length[self.first_pattern[:-1]]).sum()
        by_rows = np.diff(self.start) @ (packed_size(length) * self.n_columns + length * entries)
        return not self.one_by_one and bool(size <= max(FEW_PRODUCTS, min(by_rows, MOST_PRODUCTS)))

    @cached_property
    def visited(self) -> Array:
        """(G,) the patterns whose rows each sweep visits."""
        return np.logical_or(self.is_gap.any(axis=1), self.site is not None or not self.has_products)

    @cached_property
    def visited_rows(self) -> Array:
        return np.flatnonzero(np.repeat(self.visited, np.diff(self.start)))

    @cached_property
    def row_of_gap(self) -> Array:
        """(cells,) each row, once for each of its gaps."""
        return np.repeat(np.arange(len(self.Z)), np.repeat(self.is_gap.sum(axis=1), np.diff(self.start)))

    def products(self) -> Array:
        """(pairs of visits in all cohorts, packed r + 1)"""
        c = self.n_columns
        pieces = [np.zeros((0, packed_size(c)))]
        for first, last in pairwise(self.first_pattern.tolist() if self.has_products else []):
            length = self.length[first]
            rows = self.Z[self.start[first] : self.start[last], :length, :c].reshape(-1, length * c)
            a, b = np.nonzero(np.tri(length))
            half = (rows.T @ rows).reshape(length, c, length, c)[a, :, b]
            pieces.append(pack(half + half.mT) * np.where(a == b, 0.5, 1)[:, None])
        return read_only(np.ascontiguousarray(np.concatenate(pieces)))

    def rows(self) -> Rows:
        sizes, cohort, is_gap = np.diff(self.start)[self.visited], self.cohort[self.visited], self.is_gap[self.visited]
        start, gapped = np.append(0, np.cumsum(sizes)), is_gap.any(axis=1)
        runs = [
            (cohort[first], row, min(row + RUN, start[last]))
            for first, last in pairwise(_stretches(cohort).tolist())
            for row in range(start[first], start[last], RUN)
        ]
        patterns = np.column_stack([cohort, start[:-1], start[1:], self.count[self.visited] - sizes])[gapped]
        K, m, cells = len(self.order), start[-1], len(self.row_of_gap)
        return Rows(
            Z=shared(np.moveaxis(self.Z[self.visited_rows, :, : self.n_columns], 0, -1)),
            runs=shared(np.reshape(runs, (-1, 3)), int),
            patterns=shared(patterns, int),
            first_gap=shared(np.append(0, np.cumsum(is_gap[gapped].sum(axis=1))), int),
            gaps=shared(np.nonzero(is_gap)[1], int),
            gap_Z=shared(np.moveaxis(self.Z[self.row_of_gap], 0, -1)),
            gap_slope=np.zeros((K, cells)),
            gap_white=np.zeros((self.Z.shape[2], cells)),
            weight=np.ones(m),
            plain=np.zeros((K, m)),
            residual=np.zeros((K, m)),
            scratch=np.zeros((max(K + 1, self.n_columns), m)),
        )


def shared(values: object, dtype: type = float) -> Array:
    """A read-only copy in the one layout for which the kernels are compiled."""
    return read_only(np.array(values, dtype=dtype, order="C"))


def arrange(design: Design, rotation: Array, sites: Sites | None, real_rows: bool) -> Arrangement:
    """`rotation` is (r, r) and turns the columns of X. With `real_rows`, no subjects are merged."""
    patterns, own_times = design.patterns, design.layout.own_times
    Z, pattern, site = patterns.Z, patterns.of_pseudo_subject, None
    if sites is not None:
        Z, pattern, site = _rows_by_site(design, sites, merge=not real_rows)
    elif real_rows:
        Z, pattern = design.conditioned(), patterns.of_subject
    order = _order_with_fewest_gaps(patterns.observed, patterns.count)
    observed = patterns.observed[:, order]
    block = np.arange(len(observed)) if own_times else patterns.group
    ranking = np.lexsort([-observed.sum(axis=1), _lengths(observed), block])
    pattern = np.argsort(ranking)[pattern]
    rows = np.argsort(pattern, kind="stable")
    Z, r = Z[rows[:, None], order], len(rotation)
    Z[..., :r] = Z[..., :r] @ rotation
    start = np.append(0, np.cumsum(np.bincount(pattern)))
    site = None if site is None else site[rows]
    return Arrangement(
        order, observed[ranking], patterns.count[ranking], block[ranking], start, Z, site, r + 1, real_rows or own_times
    )


def arrange_nothing(n_visits: int, rank: int, sites: Sites | None) -> Arrangement:
    """No data, under which the chain draws from the prior."""
    none, Z = np.zeros(0, dtype=int), np.zeros((0, n_visits, rank + 1 + (sites is not None)))
    observed, site = np.zeros((0, n_visits), dtype=bool), None if sites is None else none
    return Arrangement(np.arange(n_visits), observed, none, none, np.zeros(1, dtype=int), Z, site, rank + 1, False)


def _rows_by_site(design: Design, sites: Sites, merge: bool) -> tuple[Array, Array, Array]:
    """Rows with the column s, and the pattern and site of each. Pseudo-subjects stand for one site at a time."""
    column = design.layout.observed if design.weights is None else np.sqrt(design.weights)
    Z = np.concatenate([design.conditioned(), column[..., None]], axis=2)
    pattern, keep = design.patterns.of_subject, np.ones(len(Z), dtype=bool)
    if merge:
        order, bounds = sort_into_patterns(pattern, sites.of_subject)
        for cell in np.flatnonzero(np.diff(bounds) > SMALL_SITE).tolist():
            members = order[bounds[cell] : bounds[cell + 1]]
            reduced = compress(Z[members])
            Z[members[: len(reduced)]], keep[members[len(reduced) :]] = reduced, False
    return Z[keep], pattern[keep], sites.of_subject[keep]


def _lengths(observed: Array) -> Array:
    return observed.shape[1] - observed[:, ::-1].argmax(axis=1)


def _order_with_fewest_gaps(observed: Array, count: Array) -> Array:
    """The visits' own order, unless putting the best attended first leaves less to impute."""
    orders = [np.arange(observed.shape[1]), np.argsort(-(count @ observed), kind="stable")]
    return min(orders, key=lambda order: count @ _lengths(observed[:, order]))


def _stretches(key: Array) -> Array:
    """The offsets at which a key of non-negative numbers changes, with both ends."""
    return np.flatnonzero(np.diff(key, prepend=-1, append=-2)) if len(key) else np.zeros(1, dtype=int)
