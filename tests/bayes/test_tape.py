"""What the sampler asks of every covariance structure."""

import numpy as np
import pytest

from followup.bayes.samplers.kernels.structured import replay
from followup.bayes.samplers.parts import pack
from followup.bayes.samplers.tape import record_structure
from followup.covariance import STRUCTURES

STRUCTURED = [name for name in STRUCTURES if name != "us"]


def replayed(structure, order, inputs):
    program = record_structure(structure, order)
    registers = program.registers.copy()
    registers[: len(inputs)] = inputs
    replay.py_func(program.steps, registers)
    return registers[program.outputs]


@pytest.mark.parametrize("name", STRUCTURED)
@pytest.mark.parametrize("times", [[0], [0, 1], [0, 1, 3, 4, 7]])
def test_the_recorded_program_gives_the_matrix_and_the_prior(name, times):
    rng, structure = np.random.default_rng(0), STRUCTURES[name](np.array(times))
    theta, order = rng.normal(size=structure.size), rng.permutation(len(times))
    expected = [*pack(structure.matrix(theta)[np.ix_(order, order)]), structure.log_prior(theta)]
    np.testing.assert_allclose(replayed(structure, order, theta), expected, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("name", [name for name in STRUCTURED if STRUCTURES[name].continuous])
def test_one_program_serves_every_schedule(name):
    rng = np.random.default_rng(0)
    structure = STRUCTURES[name](rng.uniform(0.5, 2, (3, 4)).cumsum(axis=1))
    theta = rng.normal(size=structure.size)
    for times, matrix in zip(structure.times, structure.matrix(theta), strict=True):
        np.testing.assert_allclose(replayed(structure, np.arange(4), [*theta, *times])[:-1], pack(matrix), rtol=1e-12)


@pytest.mark.parametrize("name", STRUCTURED)
def test_theta_starts_with_log_sds_under_a_flat_prior(name):
    structure = STRUCTURES[name](np.array([0, 1, 3, 4]))
    theta = np.random.default_rng(0).normal(size=structure.size)
    moved = theta + 0.7 * (np.arange(structure.size) < structure.n_scales)
    np.testing.assert_allclose(structure.matrix(moved), np.exp(1.4) * structure.matrix(theta))
    assert structure.log_prior(moved) == pytest.approx(structure.log_prior(theta))
