"""Tipping points against analyses at the same deltas."""

import numpy as np
import pytest
from dropout import dense
from dropout.dense import ANCOVA, MODEL, draws, means, trial
from numpy.testing import assert_allclose

import followup as fu

DATA = trial(n=50)
NUMBERS = ["estimate", "std_error", "df", "p_value", "lower", "upper"]


@pytest.fixture(scope="module", params=["bayes", "jackknife", "bootstrap"])
def imputed(request):
    if request.param == "bayes":
        return draws(DATA, strategy="copy-reference")
    sizes = {"resamples": 30} if request.param == "bootstrap" else {}
    return means(DATA, strategy="copy-reference", resampling=request.param, seed=1, **sizes)


def test_every_point_of_the_grid_is_the_analysis_at_its_deltas(imputed):
    grid = imputed.tipping_point(ANCOVA, visit="V3", deltas=[0, 2.5, 300], reference_deltas=[-7, 0, 1]).grid
    assert len(grid) == 9
    for _, point in grid.iterrows():
        table = imputed.analyze(ANCOVA, delta={"active": point.delta, "placebo": point.reference_delta}).contrasts()
        assert_allclose(point[NUMBERS].astype(float), table.loc[2, NUMBERS].astype(float), rtol=1e-7)
        assert point.significant == (table.p_value[2] < 0.05)


@pytest.mark.parametrize("options", [{}, {"level": 0.9}, {"alternative": "less", "level": 0.975}])
def test_the_p_value_reaches_the_threshold_at_the_tipping_point(imputed, options):
    point = imputed.tipping_point(**options)
    p_value = imputed.analyze(delta=point.delta).contrasts(**options).p_value[3]
    assert p_value == pytest.approx(1 - options.get("level", 0.95), rel=1e-7)
    curve = point.curve
    assert curve.delta.min() == 0 < point.delta < curve.delta.max()
    assert curve.significant[curve.delta < point.delta].all()
    assert len(point.grid) == 41 * 41


def test_the_direction_follows_the_effect_and_a_delta_of_the_analysis_counts():
    point = means(DATA).tipping_point()
    assert means(DATA.assign(y=-DATA.y)).tipping_point().delta == pytest.approx(-point.delta)
    assert means(DATA).analyze(delta=1).tipping_point().delta == pytest.approx(point.delta - 1)


def test_no_tipping_point_without_significance_or_without_dropouts():
    assert np.isnan(means(DATA).tipping_point(alternative="greater").delta)
    whole = DATA[~DATA.subject.isin(dense.dropouts(DATA.query("arm == 'active'")))]
    point = means(whole).tipping_point()
    assert point.delta == np.inf
    assert point.curve.significant.all()


def test_three_arms_are_shifted_one_at_a_time():
    imputed = means(trial(arms=3, n=40))
    with pytest.raises(fu.OptionError, match="Give arm= one of: active, high"):
        imputed.tipping_point()
    point = imputed.tipping_point(arm="high")
    table = imputed.analyze(delta={"high": point.delta}).contrasts()
    assert table.query("contrast == 'high - placebo'").p_value.iloc[-1] == pytest.approx(0.05)


def test_an_mmrm_and_a_function_are_refitted_to_the_same_point():
    imputed = draws(DATA, imputations=5)
    expected = imputed.tipping_point(ANCOVA).delta
    assert imputed.tipping_point(MODEL, deltas=[0]).delta == pytest.approx(expected, abs=0.01)
    assert imputed.tipping_point(lambda rows: dense.ancova(rows)[:, 3]).delta == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    "options",
    [{"arm": "placebo"}, {"visit": "V9"}, {"deltas": []}, {"deltas": 3}, {"deltas": [np.inf]}, {"level": 95},
     {"deltas": range(2000), "reference_deltas": range(2000)}],
)  # fmt: skip
def test_bad_requests_are_refused(options):
    with pytest.raises(fu.FollowupError):
        means(DATA).tipping_point(**options)


def test_an_mmrm_has_no_tipping_point_at_a_visit_that_nobody_missed():
    imputed = draws(DATA.assign(y=DATA.y - 3 * (DATA.arm == "active")), imputations=5)
    assert imputed.tipping_point(MODEL, visit="V1").delta == np.inf


@pytest.mark.parametrize("formula", ["I(100 * (y - x) / x) ~ arm * x", "y ~ arm + dose + age"])
@pytest.mark.parametrize("impute", [draws, means])
def test_a_grid_follows_a_linear_outcome_a_covariate_by_visit_and_subjects_left_out(formula, impute):
    data = DATA.assign(dose=np.sin(np.arange(len(DATA))), age=(DATA.subject * 7 % 31).mask(DATA.subject < 4))
    imputed, own = impute(data), {"shift_gaps": True, "delta": {"placebo": [0, 1, 2, 3]}}
    point = imputed.tipping_point(formula, visit="V3", deltas=[4], reference_deltas=[-2], **own).grid.iloc[0]
    table = imputed.analyze(formula, shift_gaps=True, delta={"active": 4, "placebo": [-2, -1, 0, 1]}).contrasts()
    assert_allclose(point[NUMBERS].astype(float), table.loc[2, NUMBERS].astype(float), rtol=1e-7)
