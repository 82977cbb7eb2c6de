"""`fit_many` against one `fit` for each outcome."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

import followup as fu
from followup.simulation.discoveries import false_discovery_rates

RIGHT = "~ baseline * arm + sex + arm * visit + us(visit | subject)"
NAMES = [f"marker {index}" for index in range(4)]
NUMBERS = ["estimate", "std_error", "df", "statistic", "p_value", "lower", "upper"]


@pytest.fixture(scope="module")
def data():
    trial = fu.Trial(
        means={"placebo": [9, 9, 9], "active": [9, 9.5, 10]},
        sd=1,
        correlation=0.5,
        n=30,
        covariates={"baseline": fu.Covariate(), "sex": fu.Covariate(levels={"F": 0.5, "M": 0.5})},
        times={"week": [1, 2, 6]},
        dropout=fu.Dropout([0.1, 0.2, 0.3], gaps=0.1),
    )
    table = fu.simulate(trial, seed=99).drop(columns="y")
    for index, name in enumerate(NAMES):
        table[name] = fu.simulate(trial, seed=index)["y"] * 1000.0**index
    rng = np.random.default_rng(0)
    table = table.assign(weight=rng.uniform(1, 2, len(table)), day=7 * table["week"] + rng.random(len(table)))
    table.loc[[4, 50], "baseline"] = np.nan
    return table.sample(frac=1, random_state=1)


def assert_same(many, name, single, columns=NUMBERS):
    rows = many[(many["outcome"] == name) & (many["reason"] == "")]
    assert rows.iloc[:, 1].tolist() == single.iloc[:, 0].tolist()
    np.testing.assert_allclose(rows[columns], single[columns], rtol=1e-7)


@pytest.mark.parametrize(
    ("right", "options"),
    [
        (RIGHT, {}),
        (RIGHT, {"df": "kenward-roger", "missing": "complete"}),
        (RIGHT, {"vcov": "cr2", "weights": "weight", "structure": "ar1h"}),
        ("~ arm * C(week) + cs(week | sex / subject)", {"df": "between-within", "method": "ml"}),
        ("~ arm * day + sp_exp(day | subject)", {}),
        ("~ arm + baseline", {}),
        ("~ baseline * visit + arm * sex + arm * visit + us(visit | subject)", {}),
    ],
)
def test_each_outcome_gets_the_results_of_its_own_fit(data, right, options):
    coefficients = fu.fit_many(right, data, NAMES, **options)
    contrasts = fu.fit_many(right, data, NAMES, contrasts="arm", level=0.9, alternative="less", **options)
    means = fu.fit_many(right, data, NAMES, means="arm", mean_weights="counterfactual", **options)
    tests = fu.fit_many(right, data, NAMES, anova=True, **options)
    for name in NAMES:
        fit = fu.fit(f"`{name}` {right}", data, **options)
        assert_same(coefficients, name, fit.coefficients())
        assert_same(contrasts, name, fit.contrasts("arm", level=0.9, alternative="less"))
        assert_same(means, name, fit.means("arm", weights="counterfactual"))
        assert_same(tests, name, fit.anova(), ["df_num", "df", "statistic", "p_value"])
        counts = contrasts.loc[contrasts["outcome"] == name, ["subjects", "observations"]]
        assert counts.to_numpy().tolist() == [[fit.n_subjects, fit.n_observations]]


def test_a_left_side_transforms_each_outcome(data):
    many = fu.fit_many(f"I(log(y) - baseline) {RIGHT}", data, "marker*")
    assert many["outcome"].unique().tolist() == NAMES
    assert_same(many, NAMES[2], fu.fit(f"I(log(`{NAMES[2]}`) - baseline) {RIGHT}", data).coefficients())


def test_the_callers_table_is_left_as_it_was(data):
    table = data.copy()
    table.attrs["source"] = {"path": "markers.csv"}
    many = fu.fit_many(f"`{NAMES[0]}` {RIGHT}", table, NAMES)
    pd.testing.assert_frame_equal(table, data)
    assert many.attrs["source"] == table.attrs["source"]
    assert_same(many, NAMES[0], fu.fit(f"`{NAMES[0]}` {RIGHT}", data).coefficients())


def test_polars_input_gives_the_same_table(data):
    table = pl.from_pandas(data.astype({"arm": str})).cast({"arm": pl.Enum(["placebo", "active"])})
    pd.testing.assert_frame_equal(fu.fit_many(RIGHT, table, NAMES), fu.fit_many(RIGHT, data, NAMES))


def test_bad_outcomes_get_their_reason_and_leave_the_others_alone(data):
    good = data[NAMES[0]]
    bad = {
        "must hold numbers": good.astype(object).where(data["subject"] != 3, "<5"),
        "No row is left": good * np.nan,
        "reproduce the outcome exactly": good * 0 + 2,
        "holds inf": good.fillna(np.inf),
        "too extreme": good * 1e200,
        "did not converge": good.where(data["visit"] != "V3", 1.0),
    }
    options = {"contrasts": "arm", "by": "visit"}
    with pytest.warns(fu.FollowupWarning, match="7 of 11 outcomes have rows without a result"):
        many = fu.fit_many(RIGHT, data.assign(**bad), [*bad, "baseline", *NAMES], **options)
    for name in bad:
        rows = many[many["outcome"] == name]
        assert rows["reason"].str.contains(name).tolist() == [True] * 3 and rows["q_value"].isna().all()
    assert many.loc[many["outcome"] == "baseline", "reason"].str.contains("itself uses").all()
    pd.testing.assert_frame_equal(many.tail(12).reset_index(drop=True), fu.fit_many(RIGHT, data, NAMES, **options))


def test_an_outcome_that_lacks_a_reference_level_gives_no_coefficient_of_another_meaning(data):
    data = data.assign(late=data[NAMES[0]].where(data["visit"] != "V1"))
    with pytest.warns(fu.FollowupWarning):
        coefficients = fu.fit_many(RIGHT, data, ["late", NAMES[1]])
        contrasts = fu.fit_many(RIGHT, data, ["late", NAMES[1]], contrasts="arm", by="visit")
    fit = fu.fit(f"late {RIGHT}", data)
    unmoved = fit.coefficients().query("term in ['baseline', 'sex[T.M]', 'baseline:arm[T.active]']")
    assert_same(coefficients, "late", unmoved)
    assert_same(contrasts, "late", fit.contrasts("arm", by="visit"))
    assert contrasts["note"][0] == "It has no value where visit is V1."


def test_an_empty_cell_leaves_only_its_contrast_without_a_result(data):
    data = data.assign(holed=data[NAMES[0]].where((data["visit"] != "V1") | (data["arm"] == "active")))
    with pytest.warns(fu.FollowupWarning):
        contrasts = fu.fit_many(RIGHT, data, ["holed", NAMES[1]], contrasts="arm", by="visit")
        coefficients = fu.fit_many(RIGHT, data, ["holed", NAMES[1]]).set_index(["outcome", "term"])
    assert contrasts["estimate"].isna().tolist() == [True] + [False] * 5
    assert np.isnan(coefficients.loc[("holed", "arm[T.active]"), "estimate"])


def test_rates_are_taken_over_the_outcomes_of_each_contrast_or_over_all(data):
    each = fu.fit_many(RIGHT, data, NAMES, contrasts="arm", by="visit")
    np.testing.assert_allclose(each["q_value"], each.groupby("visit")["p_value"].transform(false_discovery_control))
    whole = fu.fit_many(RIGHT, data, NAMES, contrasts="arm", by="visit", fdr="by", fdr_over="all")
    np.testing.assert_allclose(whole["q_value"], false_discovery_control(whole["p_value"], method="by"))


@given(st.lists(st.floats(0, 1) | st.sampled_from([np.nan, 0.01]), min_size=1), st.sampled_from(["bh", "by"]))
def test_rates_are_scipys_among_the_tests_that_were_made(p_values, method):
    p = np.array(p_values)
    rates, made = false_discovery_rates(p[:, None], method, together=False)[:, 0], ~np.isnan(p)
    np.testing.assert_allclose(rates[made], false_discovery_control(p[made], method=method), atol=1e-300)
    assert np.isnan(rates[~made]).all()


@pytest.mark.parametrize(
    ("formula", "outcomes", "options", "message"),
    [
        (RIGHT, ["marker 9"], {}, "no column 'marker 9'"),
        (RIGHT, "gene*", {}, "No outcome column matches"),
        (RIGHT, [], {}, "list of column names"),
        (RIGHT, NAMES * 2, {}, "two outcomes named"),
        ("~ age", NAMES, {}, "no column 'age'"),
        ("log(baseline) ~ baseline", NAMES, {}, "stands for each outcome"),
        ("I(a - b) ~ arm", NAMES, {}, "One name in"),
        (RIGHT, NAMES, {"contrasts": "arm", "reference": "none"}, "no level 'none'"),
        (RIGHT, NAMES, {"by": "visit"}, "need contrasts or means"),
        (RIGHT, NAMES, {"anova": True, "means": "arm"}, "takes no contrasts"),
        (RIGHT, NAMES, {"level": 95}, "between 0 and 1"),
        (RIGHT, NAMES, {"missing": "locf"}, "missing cannot be"),
    ],
)
def test_a_wrong_request_is_refused(data, formula, outcomes, options, message):
    with pytest.raises(fu.FollowupError, match=message):
        fu.fit_many(formula, data, outcomes, **options)


def test_a_left_side_need_only_be_defined_for_the_outcomes():
    data = fu.simulate(means={"a": [20, 21], "b": [20, 23]}, sd=1, correlation=0.5, n=15, dropout=0.2, seed=1)
    formula = "log(y - 10) ~ arm * visit + us(visit | subject)"
    found = fu.fit_many(formula, data.rename(columns={"y": "marker"}), ["marker"])
    np.testing.assert_allclose(found["p_value"], fu.fit(formula, data).coefficients()["p_value"], rtol=1e-8)
