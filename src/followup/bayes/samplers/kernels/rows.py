"""Steps that visit rows one by one: residuals, and what rows add to the scatter and the normal equations."""

import numpy as np

from followup.bayes.samplers.kernels.algebra import add_multiple, add_product, clear, dot, row_start
from followup.bayes.samplers.kernels.compiling import kernel
from followup.bayes.samplers.parts import Core, Rows


@kernel
def set_residuals(core: Core, rows: Rows) -> None:
    for run in rows.runs:
        start, end = run[1], run[2]
        for a in range(core.length[run[0]]):
            plain, residual = rows.plain[a], rows.residual[a]
            clear(plain, start, end)
            for column in range(len(core.v)):
                add_multiple(plain, core.v[column], rows.Z[a, column], start, end)
            for i in range(np.uint64(start), np.uint64(end)):
                residual[i] = plain[i]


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
def add_row_normal(core: Core, rows: Rows) -> None:
    """Add lambda (M Z)' (M Z), for a model without fixed cross-products."""
    W, weighted = rows.scratch, rows.plain[0]
    for run in rows.runs:
        M, start, end = core.whitener[core.block[run[0]]], run[1], run[2]
        for j in range(core.length[run[0]]):
            for column in range(len(core.v)):
                clear(W[column], start, end)
                for a in range(j + 1):
                    add_multiple(W[column], M[row_start(j) + a], rows.Z[a, column], start, end)
                clear(weighted, start, end)
                add_product(weighted, rows.weight, W[column], start, end)
                for other in range(column + 1):
                    core.normal[row_start(column) + other] += dot(weighted, W[other], start, end)
