import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from scipy.stats import rankdata

import followup as fu
from followup.bayes.diagnostics import Diagnostics, autocorrelation, diagnose, normalized_ranks


def chains(chains, draws, phi=0.5):
    """Autoregressive draws from a generator written out here, so that no NumPy release changes them."""
    state, x = 1, np.zeros(chains * draws + 1)
    for place in range(1, len(x)):
        state = state * 48271 % (2**31 - 1)
        x[place] = phi * x[place - 1] + state / 2**30 - 1
    return x[1:].reshape(chains, draws)


def stuck(value):
    x = chains(4, 100)
    x[2] = value
    return x


CASES = {
    "odd length": chains(3, 101),
    "one chain": chains(1, 200),
    "one odd chain": chains(1, 77),
    "4 draws": chains(4, 4),
    "5 draws": chains(4, 5),
    "6 draws": chains(4, 6),
    "11 draws": chains(2, 11),
    "12 draws": chains(2, 12),
    "slow": chains(2, 2000, 0.99),
    "moderate": chains(4, 500, 0.8),
    "antithetic": chains(4, 300, -0.9),
    "ties": np.round(chains(4, 151)),
    "binary": (chains(4, 100) > 0.5) * 1.0,
    "stuck at the centre": stuck(0.0),
    "stuck outside": stuck(9.0),
    "trend": chains(4, 100) + np.arange(100) / 25,
}

# rhat, ess_bulk, ess_tail and mcse_mean from R's posterior 1.6.1
POSTERIOR = {
    "odd length": (1.011332364, 92.57799505, 185.1463936, 0.06922463435),
    "one chain": (0.9974550896, 51.87251865, 95.64925555, 0.09244028571),
    "one odd chain": (1.146500136, 5.36749495, 35.13448459, 0.3197886336),
    "4 draws": (1.293957999, nan, nan, nan),
    "5 draws": (2.318058954, nan, nan, nan),
    "6 draws": (1.565803812, 12, 12, 0.2160229585),
    "11 draws": (1.186601961, 10, 10, 0.2418809449),
    "12 draws": (1.27030641, 10.52841829, 11.73913043, 0.2300665668),
    "slow": (1.146086741, 11.62634619, 30.86401494, 1.16619343),
    "moderate": (1.012727571, 218.4253636, 517.0765354, 0.06513130606),
    "antithetic": (1.00194628, 3695.017495, 355.1718134, 0.02160334022),
    "ties": (1.007732084, 245.0910438, 333.7204689, 0.04575254228),
    "binary": (1.006676603, 176.8926604, nan, 0.03203615395),
    "stuck at the centre": (1.525059721, 124.1954199, 217.8898549, 0.05006993752),
    "stuck outside": (1.546001722, 7.835028026, nan, 1.877728334),
    "trend": (1.46605663, 8.230929156, 65.48281385, 0.4681329856),
}


def test_reference_chains(reference):
    for case in reference("diagnostics").values():
        for name in Diagnostics._fields:
            value = getattr(fu, name)(case["chains"])
            assert type(value) is float
            assert value == pytest.approx(case[name], rel=1e-10)


@pytest.mark.parametrize("case", CASES)
def test_awkward_chains_agree_with_posterior(case):
    np.testing.assert_allclose(diagnose(CASES[case]), POSTERIOR[case], rtol=1e-8)


@pytest.mark.parametrize("bad", [nan, np.inf, -np.inf])
@pytest.mark.parametrize("place", [0, 50])  # 50 is the middle draw, which splitting drops
def test_a_bad_draw_gives_nan_for_its_parameter_alone(bad, place):
    x = np.stack([CASES["odd length"]] * 2, axis=-1)
    x[1, place, 0] = bad
    values = np.array(diagnose(x))
    assert np.isnan(values[:, 0]).all()
    np.testing.assert_allclose(values[:, 1], POSTERIOR["odd length"], rtol=1e-8)


@pytest.mark.parametrize("x", [np.full((4, 100), 0.1), chains(4, 1), chains(4, 2), chains(8, 3)])
def test_constant_or_tiny_chains_give_nan(x):
    assert np.isnan(diagnose(x)).all()


def test_chains_that_never_move_and_disagree():
    result = diagnose(np.repeat([[0.1], [0.2], [0.7], [1.9]], 100, axis=1))
    assert result.rhat > 1e6
    assert result.ess_bulk < 5


def test_many_parameters_at_once_equal_each_alone():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(4, 301, 30, 3))
    x[..., 1] = x[..., 1].cumsum(axis=1)
    x[..., 2] = x[..., 2].round()
    x[:, :, 7, 0] = 3
    before = x.copy()
    together = np.array(diagnose(x))
    for i, j in np.ndindex(30, 3):
        np.testing.assert_allclose(together[:, i, j], diagnose(x[:, :, i, j]), rtol=1e-10)
    np.testing.assert_array_equal(x, before)


@pytest.mark.parametrize("scale", [2.0**-700, 2.0**700])
def test_units_do_not_matter(scale):
    expected = np.array(POSTERIOR["moderate"]) * [1, 1, 1, scale]
    np.testing.assert_allclose(diagnose(CASES["moderate"] * scale), expected, rtol=1e-8)


def test_long_autoregressive_chains_have_the_known_size():
    from scipy.signal import lfilter

    x = lfilter([1], [1, -0.6], np.random.default_rng(2).normal(size=(4, 100_000)))
    assert fu.ess_bulk(x) == pytest.approx(x.size * 0.4 / 1.6, rel=0.06)


@given(st.lists(st.floats(allow_nan=False) | st.sampled_from([0.0, -0.0, 1.0, 1 + 2**-52]), min_size=1, max_size=40))
def test_ranks_agree_with_scipy(values):
    x = np.array([values, values[::-1]])
    np.testing.assert_allclose(normalized_ranks(x), (rankdata(x).reshape(x.shape) - 0.5) / x.size)


def test_ranks_of_draws_that_differ_in_their_last_bits():
    steps = np.random.default_rng(3).permutation(2000).reshape(2, 500, 2)
    np.testing.assert_array_equal(normalized_ranks(-1 + steps * 2.0**-53), normalized_ranks(steps))


@pytest.mark.parametrize("lags", [0, 5, 60, 500])
def test_autocorrelation_follows_its_definition(lags):
    x = np.stack([chains(2, 90), np.ones((2, 90))], axis=-1)
    rho = autocorrelation(x, lags)
    centred = x[1, :, 0] - x[1, :, 0].mean()
    expected = np.correlate(centred, centred, "full")[89:] / (centred @ centred)
    np.testing.assert_allclose(rho[1, :, 0], expected[: lags + 1], atol=1e-12)
    assert np.isnan(rho[..., 1]).all()
    assert np.isnan(autocorrelation(x[..., 1], lags)).all()


@pytest.mark.parametrize("x", [1.0, [], [[1, 2], [3]], [["a", "b"]]])
def test_other_input_is_refused(x):
    with pytest.raises(fu.DataError, match="chain, draw"):
        fu.rhat(x)
