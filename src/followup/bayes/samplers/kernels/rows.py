"""Steps that visit rows one by one: residuals, gaps, and what they add to the scatter and the normal equations."""

import math

import numpy as np
from numpy.random import Generator

from followup.bayes.samplers.kernels.algebra import (
    add_multiple,
    add_product,
    cholesky,
    clear,
    dot,
    place,
    row_start,
    solve_transposed,
)
from followup.bayes.samplers.kernels.compiling import kernel
from followup.bayes.samplers.parts import Core, Rows
from followup.linalg import Array


@kernel
def set_residuals(core: Core, rows: Rows) -> None:
    for run in rows.runs:
        start, end = run[1], run[2]
        for a in range(core.length[run[0]]):
            plain, residual, shift = rows.plain[a], rows.residual[a], rows.shift[a]
            clear(plain, start, end)
            for column in range(len(core.v)):
                add_multiple(plain, core.v[column], rows.Z[a, column], start, end)
            for i in range(np.uint64(start), np.uint64(end)):
                residual[i], shift[i] = plain[i], 0.0


@kernel
def fill_gaps(rng: Generator, core: Core, rows: Rows, spread: float) -> bool:
    """Draw the residuals at gaps given the others, with their sd times `spread`. Zero gives their means.

    Their precision is the gaps' block of P, and moving them by -P_gg^-1 (P r)_g brings them to their mean.
    """
    C, z, P = core.factor, core.vector, core.precision
    for index in range(len(rows.patterns)):
        cohort, start, end = rows.patterns[index, 0], rows.patterns[index, 1], rows.patterns[index, 2]
        first, size = rows.first_gap[index], rows.first_gap[index + 1] - rows.first_gap[index]
        pairs, gaps = core.first_pair[cohort], rows.gaps
        for g in range(size):
            for h in range(g + 1):
                C[row_start(g) + h] = P[pairs + row_start(gaps[first + g]) + gaps[first + h]]
        if not cholesky(C, size, size):
            return False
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
                rows.shift[gaps[first + g], i] += z[g]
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
def add_row_scatter(core: Core, rows: Rows) -> None:
    """Add lambda r r', in place of the (Z v)(Z v)' that the fixed cross-products gave."""
    weighted = rows.scratch[0]
    for run in rows.runs:
        pair, start, end = core.first_pair[run[0]], run[1], run[2]
        for a in range(core.length[run[0]]):
            clear(weighted, start, end)
            add_product(weighted, rows.weight, rows.residual[a], start, end)
            for b in range(a + 1):
                total = dot(weighted, rows.residual[b], start, end)
                if len(core.products):
                    total -= dot(rows.plain[a], rows.plain[b], start, end)
                core.scatter[pair] += total if a == b else 2.0 * total
                pair += 1


@kernel
def weigh(core: Core, rows: Rows, run: Array, column: Array) -> None:
    """Put lambda P column in the first rows of the scratch, for one run of rows."""
    pairs, length, start, end = core.first_pair[run[0]], core.length[run[0]], run[1], run[2]
    for a in range(length):
        total = rows.scratch[a]
        clear(total, start, end)
        for b in range(length):
            add_multiple(total, core.precision[pairs + place(a, b)], column[b], start, end)
        for i in range(np.uint64(start), np.uint64(end)):
            total[i] *= rows.weight[i]


@kernel
def add_row_normal(core: Core, rows: Rows) -> None:
    """Add X' lambda P u for the imputed gaps, and Z' lambda P Z where there are no fixed cross-products."""
    r, W = len(core.v) - 1, rows.scratch
    for run in rows.runs:
        length, start, end = core.length[run[0]], run[1], run[2]
        if run[3]:
            weigh(core, rows, run, rows.shift)
            for a in range(length):
                for column in range(r):
                    core.normal[row_start(r) + column] += dot(W[a], rows.Z[a, column], start, end)
        if len(core.products):
            continue
        M, weighted = core.whitener[core.block[run[0]]], rows.plain[0]
        for j in range(length):
            for column in range(r + 1):
                clear(W[column], start, end)
                for a in range(j + 1):
                    add_multiple(W[column], M[row_start(j) + a], rows.Z[a, column], start, end)
                clear(weighted, start, end)
                add_product(weighted, rows.weight, W[column], start, end)
                for other in range(column + 1):
                    core.normal[row_start(column) + other] += dot(weighted, W[other], start, end)
