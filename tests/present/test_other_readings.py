"""The readings of imputations, studies, many outcomes and plain tables."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import followup as fu
from followup.present import numbers

TRIAL = Path(__file__).parents[2] / "examples" / "trial.csv"
FORMULA = "change ~ baseline + arm * visit + us(visit | subject)"


@pytest.fixture(scope="module")
def imputed():
    options = {"arm": "arm", "reference": "placebo", "strategy": "jump-to-reference", "method": "conditional-mean"}
    return fu.impute(FORMULA, fu.read(TRIAL), **options)


def test_each_visit_of_an_analysis_is_read(imputed):
    found = re.findall(r"At (Week \d+), .* for active than for placebo \(difference (\S+);", str(fu.explain(imputed)))
    table = imputed.analyze().contrasts()
    assert [visit for visit, _ in found] == table["visit"].tolist()
    assert [float(value) for _, value in found] == pytest.approx(table["estimate"].tolist(), abs=0.005)


def test_three_arms_keep_their_names():
    means = {"first": [0, 10], "second": [0, 0], "third": [0, -20]}
    data = fu.simulate(means=means, n=20, sd=1, correlation=0.5, dropout=0.2, seed=1)
    formula = "y ~ arm * visit + us(visit | subject)"
    imputed = fu.impute(formula, data, arm="arm", reference="second", method="conditional-mean")
    found = re.findall(r"At visit V2, .* for (\w+) than for second \(difference (\S+);", str(fu.explain(imputed)))
    assert {arm: float(value) for arm, value in found} == pytest.approx({"first": 10, "third": -20}, abs=1.5)


def test_the_stated_shift_does_bring_p_to_the_threshold(imputed):
    text = str(fu.explain(imputed.tipping_point()))
    size, way = re.search(r"for active alone, each imputed value of change .* is made (\S+) (\w+)", text).groups()
    shifted = imputed.analyze(delta={"active": float(size) * {"higher": 1, "lower": -1}[way]})
    assert shifted.contrasts()["p_value"].iloc[-1] == pytest.approx(0.05, abs=5e-4)


def test_a_contrast_without_a_tipping_point_says_so(imputed):
    assert "there is no tipping point" in fu.explain(imputed.tipping_point(visit="Week 2"))


def test_strategies_and_deltas_are_told_apart(imputed):
    analyses = [imputed.analyze(), imputed.analyze(delta=2), imputed.with_strategy("copy-reference").analyze()]
    topics = dict(fu.explain([*analyses, imputed.tipping_point()]).topics)
    assert [topic for topic in topics if topic.startswith("Under")] == [
        "Under jump-to-reference",
        "Under jump-to-reference with delta",
        "Under copy-reference",
    ]
    assert "Delta: active +2" in topics["Under jump-to-reference with delta"][0]


def test_an_imputation_is_not_read_against_another_reference(imputed):
    with pytest.raises(fu.OptionError, match="has reference 'placebo'"):
        fu.explain(imputed, reference="active")


@pytest.mark.parametrize(
    ("effect", "options", "name"),
    [
        (0, {}, "the type I error"),
        (0.5, {}, "the power"),
        (0.5, {"alternative": "less"}, "the rate of false successes"),
        (-0.5, {"alternative": "greater", "margin": -0.5}, "the type I error"),
    ],
)
def test_a_rate_is_named_by_the_truth(effect, options, name):
    trial = fu.Trial(means={"placebo": [1], "active": [1 + effect]}, sd=1, n=10)
    study = fu.study(trial, "y ~ arm", replicates=40, seed=1, workers=1, **options)
    stated = re.search(rf"{name} is ([0-9.]+)%", fu.explain(study).sentences[0])
    assert float(stated[1]) == pytest.approx(100 * study.summary()["power"][0], abs=0.05)


def test_discoveries_are_counted_at_the_stated_rate():
    rng = np.random.default_rng(1)
    x = np.repeat([0.0, 1.0], 20)
    data = pd.DataFrame({f"m{i}": rng.normal(size=40) + 3 * x * (i < 2) for i in range(6)}).assign(x=x, m6=np.nan)
    with pytest.warns(fu.FollowupWarning):
        table = fu.fit_many("~ x", data, "m*", workers=1)
    reading = fu.explain(table, level=0.99)
    assert re.search(r"For x, 2 of 6 outcomes are found at .* of 1%: m[01], m[01]\. .* for 1 more", str(reading))
    assert set(table.attrs["notes"]) < set(reading.sentences)
    with pytest.raises(fu.OptionError, match="does not apply"):
        fu.explain(table, arm="x")


def test_a_table_of_data_is_described():
    data = pd.DataFrame({"g": ["a", "a", "a", "b"], "x": [1.0, 3.0, np.nan, 5.0]})
    reading = fu.explain(data, arm="g", units={"x": "kg"})
    assert "In rows with g = a, x has 2 values (1 missing), with mean 2.00 kg (SD 1.41) and median 2.00" in reading


def test_a_table_of_results_is_not_taken_for_data():
    with pytest.raises(fu.OptionError, match="table of results"):
        fu.explain(fu.fit("change ~ arm", fu.read(TRIAL)).coefficients())


@pytest.mark.parametrize(
    ("p", "text"), [(0.0004, "< 0.001"), (0.0321, "0.032"), (0.04996, "0.04996"), (0.0502, "0.0502"), (0.456, "0.46")]
)
def test_rounding_never_moves_a_p_value_to_the_threshold(p, text):
    assert numbers.p_value(p) == text


@pytest.mark.parametrize(("share", "draws", "text"), [(1, 8000, "> 0.999"), (1, 400, "> 0.99"), (0, 40, "< 0.1")])
def test_draws_never_give_certainty(share, draws, text):
    assert numbers.share_of_draws(share, draws) == text
