"""The steps that every model has: precisions of cohorts, scatter from fixed cross-products, and gamma."""

from numpy.random import Generator

from followup.bayes.samplers.kernels.algebra import add_multiple, cholesky, clear, dot, row_start, solve_transposed
from followup.bayes.samplers.kernels.compiling import inlined
from followup.bayes.samplers.parts import Core


@inlined
def set_precisions(core: Core, block: int) -> None:
    """P = sum of m_j m_j' over the rows of M up to a cohort's length: each cohort adds to the one before."""
    M, P = core.whitener[block], core.precision
    done, before = 0, 0
    for cohort in range(core.first_cohort[block], core.first_cohort[block + 1]):
        start, length = core.first_pair[cohort], core.length[cohort]
        for pair in range(row_start(length)):
            P[start + pair] = P[before + pair] if pair < row_start(done) else 0.0
        for j in range(done, length):
            row, pair = row_start(j), start
            for a in range(j + 1):
                entry = M[row + a]
                for b in range(a + 1):
                    P[pair + b] += entry * M[row + b]
                pair += a + 1
        done, before = length, start


@inlined
def start_scatter(core: Core) -> None:
    """S = products @ (v v'), or zero where the rows supply all of it. `normal` is free to hold v v'."""
    v, outer, entry = core.v, core.normal, 0
    for i in range(len(v)):
        for j in range(i):
            outer[entry + j] = 2.0 * v[i] * v[j]
        outer[entry + i] = v[i] * v[i]
        entry += i + 1
    for pair in range(len(core.scatter)):
        core.scatter[pair] = dot(core.products[pair], outer, 0, entry) if len(core.products) else 0.0


@inlined
def start_normal(core: Core) -> None:
    """Z' P Z = P @ products."""
    clear(core.normal, 0, len(core.normal))
    for pair in range(len(core.products)):
        add_multiple(core.normal, core.precision[pair], core.products[pair], 0, len(core.normal))


@inlined
def draw_coefficients(rng: Generator, core: Core) -> bool:
    """gamma = C^-T (C^-1 h + z), where A = C C' is its precision and h = X' P y + prior_shift."""
    A, v = core.normal, core.v
    r = len(v) - 1
    last = row_start(r)
    for i in range(r):
        A[row_start(i) + i] += core.prior_precision[i]
        A[last + i] += core.prior_shift[i]
    if not cholesky(A, r, r + 1):
        return False
    for i in range(r):
        v[i] = -A[last + i] - rng.standard_normal()
    solve_transposed(A, r, v, 0)
    return True
