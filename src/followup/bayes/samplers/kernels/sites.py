"""Random intercepts for sites. They are integrated out of the steps for tau and gamma, and drawn last."""

import math

import numpy as np
from numpy.random import Generator

from followup.bayes.samplers.kernels.algebra import add_multiple, add_product, clear, dot, place, row_start
from followup.bayes.samplers.kernels.compiling import kernel
from followup.bayes.samplers.kernels.slicing import log_scale_prior, slice_sampler
from followup.bayes.samplers.parts import Core, Rows, SiteEffects

WIDTH = 8.0  # of a slice of log tau


@kernel
def remove_site_effects(rows: Rows, sites: SiteEffects) -> None:
    effect, m = rows.scratch[0], len(sites.of_row)
    for i in range(m):
        effect[i] = -sites.effect[sites.of_row[i]]
    for a in range(len(sites.column)):
        add_product(rows.residual[a], effect, sites.column[a], 0, m)


@kernel
def _sum_by_site(core: Core, rows: Rows, sites: SiteEffects) -> None:
    """cross = Z' lambda P s and own = s' lambda P s, with the gaps integrated out."""
    c, Ps, total = len(core.v), rows.scratch, rows.scratch[len(sites.column)]
    for column in range(c + 1):
        by_site = sites.cross[column] if column < c else sites.own
        clear(by_site, 0, len(by_site))
        for cell in range(len(sites.of_gap)):
            by_site[sites.of_gap[cell]] -= rows.gap_white[c, cell] * rows.gap_white[column, cell]
    for run in rows.runs:
        pairs, length, start, end = core.first_pair[run[0]], core.length[run[0]], run[1], run[2]
        for a in range(length):
            clear(Ps[a], start, end)
            for b in range(length):
                add_multiple(Ps[a], core.precision[pairs + place(a, b)], sites.column[b], start, end)
        for column in range(c + 1):
            clear(total, start, end)
            for a in range(length):
                add_product(total, Ps[a], rows.Z[a, column] if column < c else sites.column[a], start, end)
            by_site = sites.cross[column] if column < c else sites.own
            for i in range(np.uint64(start), np.uint64(end)):
                by_site[sites.of_row[i]] += rows.weight[i] * total[i]


@kernel
def _set_evidence(core: Core, sites: SiteEffects) -> None:
    """Put s' lambda P (y - X gamma) in the scratch."""
    clear(sites.scratch, 0, len(sites.own))
    for column in range(len(core.v)):
        add_multiple(sites.scratch, core.v[column], sites.cross[column], 0, len(sites.own))


@kernel
def tau_density(step: float, sites: SiteEffects) -> float:
    log_sd = sites.log_sd[0] + step
    variance, total, product = math.exp(2.0 * log_sd), 0.0, 1.0
    for site in range(len(sites.own)):
        growth = 1.0 + variance * sites.own[site]
        total += sites.scratch[site] ** 2 * variance / growth
        product *= growth  # one logarithm serves many sites
        if product > 1e100:
            total, product = total - math.log(product), 1.0
    return 0.5 * (total - math.log(product)) + log_scale_prior(log_sd, sites.prior)


_move_tau = slice_sampler(tau_density)


@kernel
def integrate_sites(rng: Generator, core: Core, rows: Rows, sites: SiteEffects) -> None:
    """Draw tau given gamma, and take the site effects out of the normal equations by a Schur complement."""
    _sum_by_site(core, rows, sites)
    _set_evidence(core, sites)
    sites.log_sd[0] += _move_tau(rng, tau_density(0.0, sites), WIDTH, sites)[0]
    prior_precision = math.exp(-2.0 * sites.log_sd[0])
    for column in range(len(core.v)):
        for site in range(len(sites.own)):
            sites.scratch[site] = sites.cross[column, site] / (sites.own[site] + prior_precision)
        for other in range(column + 1):
            core.normal[row_start(column) + other] -= dot(sites.scratch, sites.cross[other], 0, len(sites.own))


@kernel
def draw_site_effects(rng: Generator, core: Core, sites: SiteEffects) -> None:
    _set_evidence(core, sites)
    prior_precision = math.exp(-2.0 * sites.log_sd[0])
    for site in range(len(sites.own)):
        variance = 1.0 / (sites.own[site] + prior_precision)
        sites.effect[site] = variance * sites.scratch[site] + math.sqrt(variance) * rng.standard_normal()
