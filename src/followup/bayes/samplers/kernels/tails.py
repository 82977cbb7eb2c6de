"""Student-t errors. df and the size of Sigma move with the weights integrated out; then the weights are drawn."""

import math

from numpy.random import Generator

from followup.bayes.samplers.kernels.algebra import add_multiple, add_product, clear, row_start
from followup.bayes.samplers.kernels.compiling import kernel
from followup.bayes.samplers.kernels.slicing import log_scale_prior, slice_sampler
from followup.bayes.samplers.parts import Core, Rows, ScaleDensity, Tails
from followup.linalg import Array

DF_WIDTH = 4.0  # of a slice of log df
SIZE_WIDTH = 16.0  # of a slice of log sd, times the root of the number of subjects


@kernel
def set_distances(core: Core, rows: Rows, tails: Tails) -> None:
    """|M r|^2. With the gaps at their conditional means, that is the distance of the observed visits alone."""
    white = rows.scratch[0]
    for run in rows.runs:
        M, start, end = core.whitener[core.block[run[0]]], run[1], run[2]
        clear(tails.distance, start, end)
        for j in range(core.length[run[0]]):
            clear(white, start, end)
            for a in range(j + 1):
                add_multiple(white, M[row_start(j) + a], rows.residual[a], start, end)
            add_product(tails.distance, white, white, start, end)


@kernel
def _log_likelihood(tails: Tails, df: float, log_size: float) -> float:
    """Of multivariate t errors, when every sd is multiplied by exp(log_size)."""
    total, rate = 0.0, math.exp(-2.0 * log_size) / df
    for k in range(1, len(tails.subjects)):
        constant = math.lgamma(0.5 * (df + k)) - math.lgamma(0.5 * df) - k * (0.5 * math.log(df) + log_size)
        total += tails.subjects[k] * constant
    product, m = 1.0, len(tails.visits)
    for i in range(m):
        product *= 1.0 + rate * tails.distance[i]  # one logarithm serves a stretch of rows with the same k
        if product > 1e100 or i == m - 1 or tails.visits[i + 1] != tails.visits[i]:
            total, product = total - 0.5 * (df + tails.visits[i]) * math.log(product), 1.0
    return total


@kernel
def _size_at(tails: Tails, df: float) -> float:
    """The log size that keeps the likelihood's curvature in df and in size apart, up to a constant."""
    subjects, visits = 0.0, 0.0
    for k in range(len(tails.subjects)):
        subjects, visits = subjects + tails.subjects[k], visits + k * tails.subjects[k]
    k_mean = visits / subjects if subjects else 1.0
    return -math.log1p(k_mean / df) / k_mean


@kernel
def tail_density(step: float, given: tuple[Tails, Array, int, ScaleDensity, float, bool]) -> float:
    tails, log_sds, n_scales, prior, log_size, moves_df = given
    df = tails.df[0] * math.exp(step if moves_df else 0.0)
    log_size += _size_at(tails, df) - _size_at(tails, tails.df[0]) if moves_df else step
    if moves_df and df < tails.least:
        return -math.inf
    total = _log_likelihood(tails, df, log_size) + tails.shape * math.log(df) - tails.rate * df
    for group in range(len(log_sds)):
        for i in range(n_scales):
            total += log_scale_prior(log_sds[group, i] + log_size, prior)
    return total


_move_tails = slice_sampler(tail_density)


@kernel
def draw_tails(rng: Generator, rows: Rows, tails: Tails, log_sds: Array, n_scales: int, prior: ScaleDensity) -> float:
    """Returns the factor on every sd of Sigma, whose logarithm it has added to the first columns of `log_sds`."""
    log_size, density = 0.0, 0.0
    for turn in range(2 if tails.estimated else 1):
        moves_df = turn == 1
        given = (tails, log_sds, n_scales, prior, log_size, moves_df)
        if not moves_df:
            density = tail_density(0.0, given)
        width = DF_WIDTH if moves_df else SIZE_WIDTH / math.sqrt(4.0 + len(tails.visits))
        step, density = _move_tails(rng, density, width, given)
        if moves_df:
            df = tails.df[0] * math.exp(step)
            step = _size_at(tails, df) - _size_at(tails, tails.df[0])
            tails.df[0] = df
        log_size += step
    for group in range(len(log_sds)):
        for i in range(n_scales):
            log_sds[group, i] += log_size
    df, shrink = tails.df[0], math.exp(-2.0 * log_size)
    for i in range(len(tails.visits)):
        rows.weight[i] = 2.0 * rng.standard_gamma(0.5 * (df + tails.visits[i])) / (df + shrink * tails.distance[i])
    return math.exp(log_size)
