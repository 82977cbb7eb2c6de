"""An unstructured Sigma under monotone missingness: one exact regression for each visit."""

import math

from numpy.random import Generator

from followup.bayes.samplers.kernels.algebra import cholesky, invert, row_start, solve_transposed
from followup.bayes.samplers.kernels.compiling import inlined, kernel
from followup.bayes.samplers.kernels.gaussian import set_precisions
from followup.bayes.samplers.parts import Core, ScaleDensity, Wishart
from followup.linalg import Array

SMALLEST_CHI_SQUARE = 1e-100  # with df near zero, a draw underflows


@inlined
def draw_unstructured(rng: Generator, core: Core, prior: Wishart) -> bool:
    """Row j of M is C^-T z, where C C' = T sums the prior's scale and the scatter of all who reached visit j."""
    T, C, K = core.square, core.factor, len(core.order)
    for group in range(len(core.whitener)):
        M = core.whitener[group]
        for pair in range(len(T)):
            T[pair] = prior.scale[group, pair]
        cohort, reached = core.first_cohort[group + 1] - 1, 0.0
        for j in range(K - 1, -1, -1):
            row = row_start(j)
            joins = cohort >= core.first_cohort[group] and core.length[cohort] == j + 1
            if joins:
                start, pair = core.first_pair[cohort], 0
                for a in range(j + 1):
                    for b in range(a + 1):
                        T[pair] += core.scatter[start + pair] * (1.0 if a == b else 0.5)
                        pair += 1
                reached += core.subjects[cohort]
                cohort -= 1
            if joins or j == K - 1:  # otherwise the last factor's leading block serves
                for pair in range(row + j + 1):
                    C[pair] = T[pair]
                if not cholesky(C, j + 1, j + 1):
                    return False
            for a in range(j):
                M[row + a] = rng.standard_normal()
            chi_square = 2.0 * rng.standard_gamma(0.5 * (reached + prior.df - (K - 1 - j)))
            M[row + j] = math.sqrt(max(chi_square, SMALLEST_CHI_SQUARE))
            solve_transposed(C, j + 1, M, row)
        set_precisions(core, group)
    return True


@kernel
def rescaling_prior(core: Core, prior: Wishart) -> ScaleDensity:
    """The prior of x, when every group's Sigma is multiplied by exp(2x)."""
    K, trace = len(core.order), 0.0
    for group in range(len(core.whitener)):
        M, V = core.whitener[group], prior.scale[group]
        for j in range(K):
            for a in range(j + 1):
                for b in range(a + 1):
                    trace += (1.0 if a == b else 2.0) * M[row_start(j) + a] * M[row_start(j) + b] * V[row_start(a) + b]
    prior.log_sd[0, 0] = 0.0
    return -prior.df * K * len(core.whitener), 0.5 * trace, 0.0, 0.0, 0.0


@inlined
def store_unstructured(core: Core, covariance: Array) -> None:
    """Sigma = L L' with L the inverse of M, in the user's units and order of visits."""
    C, L, K = core.square, core.factor, len(core.order)
    for group in range(len(core.whitener)):
        for pair in range(len(C)):
            C[pair] = core.whitener[group, pair]
        for a in range(K):
            C[row_start(a) + a] = 1.0 / C[row_start(a) + a]
        invert(C, K, L)
        for a in range(K):
            for b in range(a + 1):
                total = 0.0
                for k in range(b + 1):
                    total += L[row_start(a) + k] * L[row_start(b) + k]
                first, second = core.order[a], core.order[b]
                covariance[group, first, second] = covariance[group, second, first] = total * core.scale**2
