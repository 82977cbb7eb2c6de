"""Several chains on threads: their state, and running them with progress and Ctrl-C."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, wait
from typing import Any

import numpy as np
from numpy.random import Generator

from followup.bayes.samplers.arrangement import shared
from followup.bayes.samplers.kernels.chain import compiled_chain
from followup.bayes.samplers.kernels.compiling import announce_compiling
from followup.bayes.samplers.parts import Parts, Record, private_copy
from followup.bayes.samplers.problem import Problem
from followup.errors import ConvergenceError

POLL_SECONDS = 0.1


class Chains:
    """Each chain has its own generator and arrays, so the draws do not depend on the number of threads."""

    def __init__(self, problem: Problem, generators: Sequence[Generator], pool: Executor) -> None:
        self.problem, self.generators, self.pool = problem, generators, pool
        template = problem.build()
        self.parts: list[Parts] = [copy_state(template) for _ in generators]
        present = [name for name, part in template._asdict().items() if part is not None]
        self._advance = compiled_chain("_".join(present[1:]))
        if not self._advance.signatures:  # compile in this thread, which Ctrl-C reaches
            with announce_compiling():
                self._run_one(0, problem.record(1, 0), 0, 1)

    def set_moves(self, **values: Any) -> None:
        """Change how a structure's theta moves, in every chain."""
        values = {name: shared(value) if np.ndim(value) else value for name, value in values.items()}
        self.parts = [parts._replace(slices=parts.slices and parts.slices._replace(**values)) for parts in self.parts]

    def _run_one(self, chain: int, record: Record, sweeps: int, thin: int) -> bool:
        own = Record(*(values[chain] for values in record))
        return self._advance(self.generators[chain], *self.parts[chain], own, sweeps, thin)

    def run(self, sweeps: int, draws: int, thin: int, report: Callable[[int], None]) -> Record:
        """Keep the last `draws` of the sweeps, `thin` apart. `report` takes the sweeps done so far by all chains."""
        record = self.problem.record(len(self.parts), draws)
        controls = [parts.core.control for parts in self.parts]
        for control in controls:
            control[:] = 0
        try:
            running = [self.pool.submit(self._run_one, i, record, int(sweeps), int(thin)) for i in range(len(controls))]
            while wait(running, timeout=POLL_SECONDS).not_done:
                report(sum(int(control[0]) for control in controls))
        finally:  # after Ctrl-C, each chain stops at the end of its sweep
            for control in controls:
                control[1] = 1
        if not all(future.result() for future in running):
            raise singular_error(self.problem)
        report(sweeps * len(controls))
        return record


def copy_state(parts: Parts) -> Parts:
    return Parts._make(part and private_copy(part) for part in parts)


def singular_error(problem: Problem) -> ConvergenceError:
    causes = ["some visits determine others exactly", "there are too few subjects"]
    causes += ["too many outcomes are tied for t errors"] * (problem.prior.df is not None)
    causes += ["the prior on the coefficients lies millions of sds from the data"] * (not problem.prior.flat)
    return ConvergenceError(
        f"The {problem.model.structure.name} sampler ran into a singular covariance matrix: {', or '.join(causes)}. "
        "Check the outcome and the priors, or use a simpler model."
    )


def generators_for(seed: int, chains: int) -> list[Generator]:
    return [Generator(np.random.SFC64(child)) for child in np.random.SeedSequence(seed).spawn(chains)]
