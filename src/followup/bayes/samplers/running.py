"""A whole run: start, tune, warm up, choose the thinning, and draw."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from followup.bayes.diagnostics import ess_bulk
from followup.bayes.draws import Draws
from followup.bayes.samplers import modes, starts
from followup.bayes.samplers.chains import Chains, generators_for, singular_error
from followup.bayes.samplers.parts import Record, pack
from followup.bayes.samplers.problem import Problem
from followup.bayes.samplers.tuning import tune
from followup.progress import progress_bar

DEFAULT_WARMUP = 500
WATCHED = 250  # warm-up draws a chain from which the autocorrelation time is judged
FEWEST_WATCHED = 100
SLOW = 8.0  # an autocorrelation time that so few draws understate
LONGER = (4, 16)  # sweeps between the watched draws of each further stretch of warm-up
KEPT_TIME = 2.0  # thinning brings the autocorrelation time of the kept draws down to this
MOST_THINNING = 100
NEARLY_SINGULAR = 1e-12  # a visit's variance given the others, as a share of the residual variance


@dataclass(frozen=True)
class Plan:
    """None leaves the choice to the warm-up."""

    chains: int
    warmup: int | None
    draws: int
    thin: int | None
    init: str
    seed: int
    threads: int | None
    progress: bool | None


def run_chains(problem: Problem, plan: Plan) -> tuple[Draws, int, int]:
    """The draws, and the warm-up and thinning that were used."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with ThreadPoolExecutor(min(plan.chains, plan.threads or cores)) as pool:
        chains, two_modes = _start(problem, plan, pool)
        if two_modes:  # chains that disagree would ask for the longest warm-up and thinning, to no avail
            plan = replace(plan, warmup=DEFAULT_WARMUP if plan.warmup is None else plan.warmup, thin=plan.thin or 1)
        warmup, time = _warm_up(chains, plan)
        thin = plan.thin or min(math.ceil(time / KEPT_TIME), MOST_THINNING)
        with progress_bar("Sampling", plan.chains * plan.draws * thin, plan.progress) as report:
            record = chains.run(plan.draws * thin, plan.draws, thin, report)
    if problem.with_data:
        _check_not_singular(chains)
    return replace(problem.as_draws(record), two_modes=two_modes), warmup, thin


def _start(problem: Problem, plan: Plan, pool: ThreadPoolExecutor) -> tuple[Chains, bool]:
    """The chains, and whether they are shared out between two modes."""
    estimate, uncorrelated = starts.estimates(problem)
    axes = None if problem.structure is None else problem.axes(estimate[None])

    def started(generators: list[Generator], init: str) -> Chains:
        chains = Chains(problem, generators, pool)
        if init == "prior":
            starts.start_from_prior(chains, estimate)
        else:
            for parts, rng in zip(chains.parts, generators, strict=True):
                starts.disperse(problem, parts, rng, estimate, uncorrelated, axes)
        if axes is not None:  # slices that span the whole range at first, however narrow the posterior
            chains.set_moves(axes=axes * math.sqrt(1 + problem.data.count.sum()))
        return chains

    chains = started(generators_for(plan.seed, plan.chains), plan.init)
    if not modes.may_have_two_modes(problem):
        return chains, False
    return chains, modes.start_at_modes(chains, lambda rng: started([rng], "dispersed"))


def _warm_up(chains: Chains, plan: Plan) -> tuple[int, float]:
    """The sweeps that it took, and the longest autocorrelation time. Asking for that many gives the same chain."""
    total, stride = DEFAULT_WARMUP if plan.warmup is None else plan.warmup, 1
    with progress_bar("Warming up", plan.chains * total, plan.progress) as report:
        done = tune(chains, total, report)
        watched = min(WATCHED, total // 2, total - done)
        if watched < FEWEST_WATCHED or None not in (plan.thin, plan.warmup):
            watched = 0
        time = _autocorrelation_time(chains.run(total - done, watched, 1, lambda n: report(plan.chains * done + n)))
    for longer in LONGER if plan.warmup is None else ():
        if time > SLOW * stride:
            stride, total = longer, total + longer * WATCHED
            with progress_bar("Warming up further", plan.chains * stride * WATCHED, plan.progress) as report:
                time = stride * _autocorrelation_time(chains.run(stride * WATCHED, WATCHED, stride, report))
    return total, time


def _autocorrelation_time(record: Record) -> float:
    """Of the slowest parameter. Chains that disagree count as slow."""
    chains, draws = record.beta.shape[:2]
    if not draws:
        return 1.0
    watched = [record.beta, pack(record.covariance), record.theta, record.site_sd, record.df]
    sizes = ess_bulk(np.concatenate([values.reshape(chains, draws, -1) for values in watched], axis=2))
    return chains * draws / np.fmin.reduce(sizes, initial=chains * draws)


def _check_not_singular(chains: Chains) -> None:
    """A chain that only rounding keeps from a singular matrix is sliding down an improper posterior."""
    if any(parts.core.precision.max() > 1 / NEARLY_SINGULAR for parts in chains.parts):
        raise singular_error(chains.problem)
