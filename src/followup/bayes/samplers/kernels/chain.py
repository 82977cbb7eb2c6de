"""One chain: the order of the steps in a sweep, and the keeping of draws."""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator

from followup.bayes.samplers.kernels.compiling import entry_point, inlined
from followup.bayes.samplers.kernels.gaps import fill_gaps, integrate_gaps
from followup.bayes.samplers.kernels.gaussian import draw_coefficients, set_precisions, start_normal, start_scatter
from followup.bayes.samplers.kernels.rows import add_row_normal, add_row_scatter, set_residuals
from followup.bayes.samplers.kernels.sites import draw_site_effects, integrate_sites, remove_site_effects
from followup.bayes.samplers.kernels.structured import draw_structured
from followup.bayes.samplers.kernels.tails import draw_tails, set_distances
from followup.bayes.samplers.kernels.wishart import draw_unstructured, rescaling_prior, store_unstructured
from followup.bayes.samplers.parts import Core, Record, Rows, SiteEffects, Slices, Tails, Wishart
from followup.linalg import Array


@inlined
def _store_beta(core: Core, beta: Array) -> None:
    for i in range(len(beta)):
        total = 0.0
        for j in range(len(core.v) - 1):
            total += core.to_beta[i, j] * core.v[j]
        beta[i] = core.offset[i] - total


def advance(
    rng: Generator,
    core: Core,
    wishart: Wishart | None,
    slices: Slices | None,
    rows: Rows,
    sites: SiteEffects | None,
    tails: Tails | None,
    record: Record,
    sweeps: int,
    thin: int,
) -> bool:
    """Run the sweeps, and fill the record from the last of them, `thin` apart. False if a factorization fails.

    Numba drops the branches of parts that are None, rows included. Gaps and weights are drawn anew from the
    parameters at the start of each sweep, so nothing else is carried over.
    """
    if wishart is not None:
        for group in range(len(core.whitener)):
            set_precisions(core, group)
    if slices is not None and not draw_structured(rng, core, slices, np.int64(0)):
        return False
    draw, due = 0, sweeps - thin * (len(record.beta) - 1)
    for sweep in range(1, sweeps + 1):
        start_scatter(core)
        if rows is not None:
            set_residuals(core, rows)
            if sites is not None:
                remove_site_effects(rows, sites)
            spread = 1.0
            if tails is not None:
                fill_gaps(rng, core, rows, 0.0)
                set_distances(core, rows, tails)
                if wishart is not None:
                    spread = draw_tails(rng, rows, tails, wishart.log_sd, 1, rescaling_prior(core, wishart))
                if slices is not None:
                    spread = draw_tails(rng, rows, tails, slices.theta, slices.n_scales, slices.scale_prior)
            if not fill_gaps(rng, core, rows, spread):
                return False
            add_row_scatter(core, rows)
        if wishart is not None and not draw_unstructured(rng, core, wishart):
            return False
        if slices is not None and not draw_structured(rng, core, slices, slices.theta.shape[1]):
            return False
        start_normal(core)
        if rows is not None:
            if not len(core.products):
                add_row_normal(core, rows)
            if not integrate_gaps(core, rows):
                return False
        if sites is not None:
            integrate_sites(rng, core, rows, sites)
        if not draw_coefficients(rng, core):
            return False
        if sites is not None:
            draw_site_effects(rng, core, sites)
        if sweep == due:
            _store_beta(core, record.beta[draw])
            if wishart is not None:
                store_unstructured(core, record.covariance[draw])
            if slices is not None:
                for group in range(len(slices.theta)):
                    for i in range(slices.theta.shape[1]):
                        record.theta[draw, group, i] = slices.theta[group, i]
            if sites is not None:
                record.site_sd[draw, 0] = core.scale * math.exp(sites.log_sd[0])
                for site in range(len(sites.effect)):
                    record.site_effects[draw, site] = core.scale * sites.effect[site]
            if tails is not None:
                record.df[draw, 0] = tails.df[0]
            draw, due = draw + 1, due + thin
        core.control[0] += 1
        if core.control[1]:
            break
    return True


@cache
def compiled_chain(variant: str) -> Any:
    """`advance` for the models that have the parts named in `variant`."""
    return entry_point(advance, variant)
