"""Missed visits that are followed by an observed one. They are imputed for Sigma, and integrated out for gamma."""

import math

from numpy.random import Generator

from followup.bayes.samplers.kernels.algebra import (
    add_product,
    cholesky,
    clear,
    dot,
    place,
    row_start,
    solve_transposed,
)
from followup.bayes.samplers.kernels.compiling import kernel
from followup.bayes.samplers.parts import RUN, Core, Rows


@kernel
def _factor_gaps(core: Core, rows: Rows, index: int) -> bool:
    """Leave in core.factor the C with C C' = P_gg, the precision of one pattern's gaps given its other visits."""
    pairs, first = core.first_pair[rows.patterns[index, 0]], rows.first_gap[index]
    size = rows.first_gap[index + 1] - first
    for g in range(size):
        for h in range(g + 1):
            pair = pairs + row_start(rows.gaps[first + g]) + rows.gaps[first + h]
            core.factor[row_start(g) + h] = core.precision[pair]
    return cholesky(core.factor, size, size)


@kernel
def fill_gaps(rng: Generator, core: Core, rows: Rows, spread: float) -> bool:
    """Draw the residuals at gaps given the others, with their sd times `spread`. Zero gives their means.

    Moving them by -P_gg^-1 (P r)_g brings them to their mean, wherever they were.
    """
    C, z, P, gaps = core.factor, core.vector, core.precision, rows.gaps
    for index in range(len(rows.patterns)):
        if not _factor_gaps(core, rows, index):
            return False
        cohort, start, end = rows.patterns[index, 0], rows.patterns[index, 1], rows.patterns[index, 2]
        first, size = rows.first_gap[index], rows.first_gap[index + 1] - rows.first_gap[index]
        pairs = core.first_pair[cohort]
        for i in range(start, end):
            for g in range(size):
                total = 0.0
                for a in range(core.length[cohort]):
                    total -= P[pairs + place(gaps[first + g], a)] * rows.residual[a, i]
                for h in range(g):
                    total -= C[row_start(g) + h] * z[h]
                z[g] = total * C[row_start(g) + g]
            if spread:
                for g in range(size):
                    z[g] += spread / math.sqrt(rows.weight[i]) * rng.standard_normal()
            solve_transposed(C, size, z, 0)
            for g in range(size):
                rows.residual[gaps[first + g], i] += z[g]
        # Subjects beyond the pseudo-subjects are pure noise at the gaps: a Wishart matrix, by Bartlett's columns.
        beyond = rows.patterns[index, 3]
        for column in range(min(beyond, size)):
            for g in range(size):
                z[g] = rng.standard_normal() if g > column else 0.0
            z[column] = math.sqrt(2.0 * rng.standard_gamma(0.5 * (beyond - column)))
            solve_transposed(C, size, z, 0)
            for g in range(size):
                for h in range(g + 1):
                    pair = pairs + row_start(gaps[first + g]) + gaps[first + h]
                    core.scatter[pair] += (1.0 if g == h else 2.0) * z[g] * z[h]
    return True


@kernel
def integrate_gaps(core: Core, rows: Rows) -> bool:
    """The precision of the observed visits is P - F' F with F = C^-1 P_g, so take lambda (F Z)' (F Z) off."""
    C, z, W, cell = core.factor, core.vector, rows.gap_white, 0
    for index in range(len(rows.patterns)):
        if not _factor_gaps(core, rows, index):
            return False
        cohort, start, end = rows.patterns[index, 0], rows.patterns[index, 1], rows.patterns[index, 2]
        first, size = rows.first_gap[index], rows.first_gap[index + 1] - rows.first_gap[index]
        for a in range(core.length[cohort]):
            for g in range(size):
                total = core.precision[core.first_pair[cohort] + place(rows.gaps[first + g], a)]
                for h in range(g):
                    total -= C[row_start(g) + h] * z[h]
                z[g] = total * C[row_start(g) + g]
                for i in range(end - start):
                    rows.gap_slope[a, cell + i * size + g] = z[g]
        for i in range(start, end):
            if rows.weight[i] != 1.0:
                for a in range(core.length[cohort]):
                    for g in range(size):
                        rows.gap_slope[a, cell + g] *= math.sqrt(rows.weight[i])
            cell += size
    for start in range(0, cell, RUN):
        end = min(start + RUN, cell)
        for column in range(len(W)):
            clear(W[column], start, end)
            for a in range(len(rows.gap_slope)):
                add_product(W[column], rows.gap_slope[a], rows.gap_Z[a, column], start, end)
        for column in range(len(core.v)):
            for other in range(column + 1):
                core.normal[row_start(column) + other] -= dot(W[column], W[other], start, end)
    return True
