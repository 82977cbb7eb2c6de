"""A structured Sigma: slice steps on theta, given the scatter of each cohort."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from followup.bayes.samplers import tape
from followup.bayes.samplers.kernels.algebra import add_multiple, cholesky, dot, invert, row_start
from followup.bayes.samplers.kernels.compiling import kernel
from followup.bayes.samplers.kernels.gaussian import set_precisions
from followup.bayes.samplers.kernels.slicing import log_scale_prior, slice_sampler
from followup.bayes.samplers.parts import Core, Slices
from followup.linalg import Array

WIDTH = 10.0  # of a slice, in posterior sds
JUMP_DF = 12.0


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
def _density_here(core: Core, slices: Slices, group: int) -> float:
    return theta_density(0.0, (core, slices, group, np.int64(0)))  # a literal 0 would compile it a second time


@kernel
def _log_proposal(slices: Slices, group: int) -> float:
    theta, centre, distance = slices.theta[group], slices.centre[group], 0.0
    for row in slices.inverse_axes[group]:
        total = 0.0
        for i in range(len(theta)):
            total += row[i] * (theta[i] - centre[i])
        distance += total * total
    return -0.5 * (JUMP_DF + len(theta)) * math.log1p(distance / JUMP_DF)


@kernel
def _jump(rng: Generator, core: Core, slices: Slices, group: int, current: float) -> float:
    """A Metropolis step to an independent multivariate t draw. Returns the density where it ends."""
    theta, size = slices.theta[group], len(slices.before)
    level = current - _log_proposal(slices, group) + math.log(1.0 - rng.random())
    for i in range(size):
        slices.before[i], theta[i] = theta[i], slices.centre[group, i]
    spread = math.sqrt(0.5 * JUMP_DF / rng.standard_gamma(0.5 * JUMP_DF))
    for axis in slices.axes[group]:
        add_multiple(theta, spread * rng.standard_normal(), axis, 0, size)
    density = _density_here(core, slices, group)
    slices.jumps[group, 0] += 1
    if density - _log_proposal(slices, group) > level:
        slices.jumps[group, 1] += 1
        return density
    for i in range(size):
        theta[i] = slices.before[i]
    return _density_here(core, slices, group)


@kernel
def draw_structured(rng: Generator, core: Core, slices: Slices, moves: Any) -> bool:
    """Move along the first `moves` axes, or jump. With no moves, this only sets M and P to match theta."""
    for group in range(len(slices.theta)):
        density = _density_here(core, slices, group)
        if moves and slices.jump_share and rng.random() < slices.jump_share:
            density = _jump(rng, core, slices, group, density)
        else:
            for axis in range(moves):
                _, density = _move_theta(rng, density, WIDTH, (core, slices, group, axis))
                for i in range(slices.theta.shape[1]):
                    slices.theta[group, i] = slices.registers[i]
        if not math.isfinite(density):
            return False
    return True
