"""Fit the moves of a structure's theta to the posterior, at fixed sweeps of the warm-up."""

from collections.abc import Callable

import numpy as np

from followup.bayes.samplers.chains import Chains, singular_error
from followup.bayes.samplers.problem import Problem
from followup.linalg import Array

FIRST, SECOND, TRIAL = 32, 128, 192  # the sweeps at which the stages end
POINTS = 12  # at which the information is computed
JUMP_SHARE = 0.9
LEAST_ACCEPTED = 0.55


def tune(chains: Chains, warmup: int, report: Callable[[int], None]) -> int:
    """Run the stages that end before the warm-up does, and return the sweeps that they took."""
    problem, done = chains.problem, 0

    def run_to(end: int) -> Array:
        """theta in the later half of a stage: (chain, draw, groups, size)."""
        nonlocal done
        start, done = done, end
        return chains.run(end - start, (end - start) // 2, 1, lambda n: report(start * len(chains.parts) + n)).theta

    for end in (FIRST, SECOND) if problem.structure is not None else ():
        if end < warmup:
            thetas = np.concatenate(run_to(end))
            chains.set_moves(axes=(axes := _axes(problem, thetas)))
    # With own times each density costs a pass over the subjects, and a jump needs two where slices need many.
    if problem.with_data and problem.model.design.layout.own_times and warmup > TRIAL:
        chains.set_moves(jump_share=JUMP_SHARE, centre=thetas.mean(axis=0), inverse_axes=np.linalg.inv(axes))
        run_to(TRIAL)
        tried, accepted = np.sum([parts.slices.jumps for parts in chains.parts if parts.slices], axis=0).T
        if (accepted < LEAST_ACCEPTED * tried).any():
            chains.set_moves(jump_share=0.0)
    return done


def _axes(problem: Problem, thetas: Array) -> Array:
    try:
        return problem.axes(thetas[np.linspace(0, len(thetas) - 1, POINTS).astype(int)])
    except np.linalg.LinAlgError:
        raise singular_error(problem) from None
