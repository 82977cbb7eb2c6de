"""A structured Sigma: slice steps on theta, given the scatter of each cohort."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from followup.bayes.samplers import tape
from followup.bayes.samplers.kernels.algebra import cholesky, dot, invert, row_start
from followup.bayes.samplers.kernels.compiling import kernel
from followup.bayes.samplers.kernels.gaussian import set_precisions
from followup.bayes.samplers.kernels.slicing import log_scale_prior, slice_sampler
from followup.bayes.samplers.parts import Core, Slices
from followup.linalg import Array


@kernel
def replay(steps: Array, registers: Array) -> None:
    first = np.uint64(len(registers) - len(steps))
    for index in range(np.uint64(len(steps))):
        operation, left, right = steps[index, 0], registers[steps[index, 1]], registers[steps[index, 2]]
        if operation == tape.MULTIPLY:
            value = left * right
        elif operation == tape.ADD:
            value = left + right
        elif operation == tape.SUBTRACT:
            value = left - right
        elif operation == tape.DIVIDE:
            value = left / right
        elif operation == tape.POWER:
            value = left**right
        elif operation == tape.EXP:
            value = math.exp(left)
        elif operation == tape.LOG:
            value = math.log(left)
        elif operation == tape.TANH:
            value = math.tanh(left)
        elif operation == tape.SQRT:
            value = math.sqrt(left)
        else:
            value = abs(left)
        registers[first + index] = value


@kernel
def theta_density(step: float, given: tuple[Core, Slices, int, Any]) -> float:
    """The log density of one group's theta + step * axis. It leaves that point's M and P in place."""
    core, slices, group, axis = given
    registers, size, total = slices.registers, slices.theta.shape[1], 0.0
    for i in range(size):
        registers[i] = slices.theta[group, i] + step * slices.axes[group, axis, i]
    for i in range(slices.n_scales):
        total += log_scale_prior(registers[i], slices.scale_prior)
    for block in range(core.first_block[group], core.first_block[group + 1]):
        for i in range(slices.times.shape[1]):
            registers[size + i] = slices.times[block, i]
        replay(slices.steps, registers)
        K, M = core.block_size[block], core.whitener[block]
        for pair in range(row_start(K)):
            core.factor[pair] = registers[slices.outputs[pair]]
        if not cholesky(core.factor, K, K):
            return -math.inf
        invert(core.factor, K, M)
        set_precisions(core, block)
        done, log_root = 0, 0.0
        for cohort in range(core.first_cohort[block], core.first_cohort[block + 1]):
            for j in range(done, core.length[cohort]):
                log_root += math.log(M[row_start(j) + j])
            done = core.length[cohort]
            trace = dot(core.precision, core.scatter, core.first_pair[cohort], core.first_pair[cohort + 1])
            total += core.subjects[cohort] * log_root - 0.5 * trace
    return total + registers[slices.outputs[-1]]


_move_theta = slice_sampler(theta_density)


@kernel
def draw_structured(rng: Generator, core: Core, slices: Slices, moves: Any) -> bool:
    """Move along the first `moves` axes. With none, this only sets M and P to match theta."""
    for group in range(len(slices.theta)):
        density = theta_density(0.0, (core, slices, group, np.int64(0)))  # a literal 0 would compile it twice
        for axis in range(moves):
            _, density = _move_theta(rng, density, 1.0, (core, slices, group, axis))
            for i in range(slices.theta.shape[1]):
                slices.theta[group, i] = slices.registers[i]
        if not math.isfinite(density):
            return False
    return True
