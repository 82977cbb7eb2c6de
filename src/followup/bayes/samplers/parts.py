"""The arrays that a compiled chain works on, one tuple for each part of the model.

Read-only arrays are shared by all chains, and each chain has its own copy of the others. Symmetric and triangular
matrices are packed: entry (a, b) with b <= a lies at a (a + 1) / 2 + b, so a leading block is a leading stretch.
"""

from typing import Any, NamedTuple

import numpy as np

from followup.linalg import Array

PADDING = 16  # numbers around each private array, so that no two threads write to one cache line
RUN = 256  # rows handled at a time, so that the work stays in cache

# The log density of x = log sd is a x - b exp(-2x) - c exp(2x) - d log(1 + e exp(2x)), for these (a, b, c, d, e).
ScaleDensity = tuple[float, float, float, float, float]
FLAT_SCALE: ScaleDensity = (0.0, 0.0, 0.0, 0.0, 0.0)


class Core(NamedTuple):
    """A block is one matrix Sigma: that of a group, or of one schedule of own times.

    A cohort is the subjects of a block whose last visit is the same. Cohorts are sorted by block and length.
    """

    first_block: Array  # (groups + 1,)
    block_size: Array  # (blocks,) visits
    first_cohort: Array  # (blocks + 1,)
    block: Array  # (cohorts,)
    length: Array  # (cohorts,) visits up to the last observed one
    subjects: Array  # (cohorts,) the number of real ones
    first_pair: Array  # (cohorts + 1,) where each cohort's packed matrix starts among the pairs of visits
    products: Array  # (pairs, packed r + 1) sums of Z_a' Z_b + Z_b' Z_a; no rows if they are formed in each sweep
    prior_precision: Array  # (r,) gamma is rotated so that its prior is diagonal
    prior_shift: Array  # (r,) precision times mean
    order: Array  # (K,) the visit in each place
    offset: Array  # (p,) beta = offset + to_beta @ gamma
    to_beta: Array  # (p, r)
    scale: float
    v: Array  # (r + 1,) [-gamma, 1], so that Z v is the residual
    whitener: Array  # (blocks, packed K) M, the inverse Cholesky factor of Sigma
    precision: Array  # (pairs,) P, the inverse of each cohort's leading block of Sigma
    scatter: Array  # (pairs,) S, each cohort's sums of products of residuals; doubled off the diagonal
    normal: Array  # (packed r + 1,) the normal equations, Z' P Z
    square: Array  # (packed K,) scratch
    factor: Array  # (packed K,) scratch
    vector: Array  # (K,) scratch
    control: Array  # (2,) sweeps done, and whether to stop


class Wishart(NamedTuple):
    """The inverse-Wishart prior of an unstructured Sigma."""

    df: float
    scale: Array  # (groups, packed K)
    log_sd: Array  # (1, 1) scratch for the common rescaling under t errors


class Slices(NamedTuple):
    """A structured Sigma: the program that computes it, and the directions in which theta moves."""

    steps: Array  # (steps, 3) operation and two registers; results fill the last registers
    outputs: Array  # (packed K + 1,) the registers that hold Sigma, and then the log prior
    times: Array  # (blocks, K), or (blocks, 0) where all share one schedule
    n_scales: int
    scale_prior: ScaleDensity
    axes: Array  # (groups, size, size) symmetric; each row is one direction, one posterior sd long
    jump_share: float  # of the sweeps that try one jump to a draw around the centre, in place of the slices
    centre: Array  # (groups, size)
    inverse_axes: Array  # (groups, size, size)
    jumps: Array  # (groups, 2) tried and accepted
    before: Array  # (size,) scratch
    theta: Array  # (groups, size)
    registers: Array  # theta, times, constants, results


class Rows(NamedTuple):
    """Subjects or pseudo-subjects that each sweep must visit. They lie along the last axis, so that loops vectorize."""

    Z: Array  # (K, r + 1, m); zero at gaps
    runs: Array  # (runs, 3) cohort, first row, end row
    patterns: Array  # (patterns, 4) with gaps: cohort, first row, end row, subjects beyond those rows
    first_gap: Array  # (patterns + 1,)
    gaps: Array  # the places of each pattern's gaps
    gap_Z: Array  # (K, columns, cells) a row's Z, followed by s if there are sites, once for each of its gaps
    gap_slope: Array  # (K, cells) the rows of F; zero past a row's length
    gap_white: Array  # (columns, cells) F Z
    weight: Array  # (m,) lambda, the precision of each row under t errors
    plain: Array  # (K, m) Z v
    residual: Array  # (K, m) Z v less the site effect, and the imputed residual at gaps
    scratch: Array  # (max(K + 1, r + 1), m)


class SiteEffects(NamedTuple):
    of_row: Array  # (m,)
    of_gap: Array  # (cells,)
    column: Array  # (K, m) s, which the site effect multiplies
    prior: ScaleDensity
    log_sd: Array  # (1,) log tau
    effect: Array  # (sites,) b
    own: Array  # (sites,) s' P s
    cross: Array  # (r + 1, sites) Z' P s
    scratch: Array  # (sites,)


class Tails(NamedTuple):
    """Student-t errors."""

    visits: Array  # (m,) k, the number observed
    subjects: Array  # (K + 1,) how many have each k
    estimated: bool
    shape: float  # of the gamma prior on df
    rate: float
    least: float
    df: Array  # (1,) nu
    distance: Array  # (m,) squared Mahalanobis distance of the observed residuals


class Parts(NamedTuple):
    """None stands for a part that the model lacks, whose code is then never compiled."""

    core: Core
    wishart: Wishart | None
    slices: Slices | None
    rows: Rows | None
    sites: SiteEffects | None
    tails: Tails | None


class Record(NamedTuple):
    """Draws in the user's units, except theta. A part that the model lacks has an axis of length zero."""

    beta: Array  # (draws, p)
    covariance: Array  # (draws, groups, K, K) for us
    theta: Array  # (draws, groups, size) for other structures
    site_effects: Array  # (draws, sites)
    site_sd: Array  # (draws, 1)
    df: Array  # (draws, 1)


def packed_size(n: Any) -> Any:
    return n * (n + 1) // 2


def pack(matrices: Array) -> Array:
    return matrices[..., np.tri(matrices.shape[-1], dtype=bool)]


def private_copy(part: Any) -> Any:
    """The same part with writable arrays of its own."""
    values = list(part)
    for index, value in enumerate(part):
        if isinstance(value, np.ndarray) and value.flags.writeable:
            values[index] = copy = np.empty(value.size + 2 * PADDING, value.dtype)[PADDING:-PADDING].reshape(
                value.shape
            )
            copy[...] = value
    return part._make(values)
