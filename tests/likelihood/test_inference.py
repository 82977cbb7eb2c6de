"""Means, contrasts, hypotheses, comparisons, predictions and residuals against closed forms."""

import numpy as np
import pandas as pd
import pytest
from likelihood import dense
from scipy import stats
from trials import FORMULA, assert_same, trial

import followup as fu
from followup.likelihood.multiplicity import dunnett

DATA = trial(arms=3)
DATA = DATA.assign(w=np.random.default_rng(0).uniform(0.5, 2, len(DATA)), day=7 * DATA["week"] + DATA["id"] / 17)
FIT = fu.fit(FORMULA, DATA)


def test_counterfactual_means_average_each_subjects_prediction():
    fit = fu.fit("y ~ arm * (sex + I(base^2) + visit) + cs(visit | id)", DATA)
    subjects = DATA.dropna().drop_duplicates("id")
    for row in fit.means("arm", by="visit", weights="counterfactual").itertuples():
        predicted = fit.predict(subjects.assign(arm=row.arm, visit=row.visit))["estimate"]
        assert row.estimate == pytest.approx(predicted.mean())


@pytest.mark.parametrize("time", ["visit", "week"])
def test_contrasts_without_by_average_the_visits_equally(time):
    fit = fu.fit(f"y ~ base + arm * {time} + us({time} | id)", DATA)
    each = fit.contrasts("arm", by=time)
    np.testing.assert_allclose(fit.contrasts("arm")["estimate"], each.groupby("contrast")["estimate"].mean())
    late = each[time].unique()[2:].tolist()
    expected = each[each[time].isin(late)].groupby("contrast")["estimate"].mean()
    np.testing.assert_allclose(fit.contrasts("arm", at={time: late})["estimate"], expected)


def test_a_numeric_arm_differs_by_twice_its_coefficient():
    data = DATA[DATA["arm"] != "c"].assign(treat=lambda table: np.where(table["arm"] == "a", -1, 1))
    fit = fu.fit("y ~ treat * week + us(week | id)", data)
    beta, table = fit.beta, fit.contrasts("treat", by="week", reference=-1)
    np.testing.assert_allclose(table["estimate"], 2 * (beta[1] + beta[3] * table["week"]))
    assert set(table["contrast"]) == {"1 - (-1)"}


def test_one_sided_tests_halve_the_p_value_and_open_the_interval():
    both, less, greater = (FIT.contrasts("arm", alternative=side, level=level) for side, level in
                           [("two-sided", 0.9), ("less", 0.95), ("greater", 0.95)])  # fmt: skip
    np.testing.assert_allclose(less["p_value"], stats.t.cdf(both["statistic"], both["df"]))
    np.testing.assert_allclose(less["p_value"] + greater["p_value"], 1)
    np.testing.assert_allclose([less["upper"], greater["lower"]], [both["upper"], both["lower"]])
    assert (less["lower"] == -np.inf).all()


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_dunnett_matches_scipy_for_independent_groups(alternative):
    data = trial(arms=4, n={"a": 9, "b": 6, "c": 12, "d": 7}, dropout=None).query("visit == 'V4'")
    table = fu.fit("y ~ arm", data).contrasts("arm", adjust="dunnett", alternative=alternative)
    control, *others = (group.to_numpy() for _, group in data.groupby("arm")["y"])
    expected = stats.dunnett(*others, control=control, alternative=alternative, random_state=0)
    np.testing.assert_allclose(table["p_value"], expected.pvalue, atol=1e-3)
    np.testing.assert_allclose([table["lower"], table["upper"]], expected.confidence_interval(), atol=0.02)


@pytest.mark.parametrize("m", [2, 6, 20])
def test_dunnett_is_accurate_for_small_p_values(m):
    z = np.linspace(1, 4.5, m)
    p_values, critical = dunnett(z, np.full(m, np.inf), np.eye(m), 2, 0.95)
    np.testing.assert_allclose(p_values, 1 - (1 - 2 * stats.norm.sf(z)) ** m, rtol=0.02)
    np.testing.assert_allclose(critical, stats.norm.isf((1 - 0.95 ** (1 / m)) / 2), atol=2e-3)


def test_an_adjustment_holds_within_each_visit_or_over_all():
    plain = FIT.contrasts("arm", by="visit")["p_value"]
    best = plain.idxmin()
    assert FIT.contrasts("arm", by="visit", adjust="holm")["p_value"][best] == pytest.approx(2 * plain[best])
    overall = FIT.contrasts("arm", by="visit", adjust="holm", family="all")
    assert overall["p_value"][best] == pytest.approx(8 * plain[best])


def test_hypotheses_in_words_equal_their_matrix():
    assert_same(FIT.test("arm[T.b] + arm[T.b]:visit[T.V4]"), FIT.contrasts("arm", by="visit").iloc[[6]])
    shifted, base = FIT.test("2 * (base - 1/4) = 1").iloc[0], FIT.coefficients().iloc[1]
    assert (shifted["estimate"], shifted["std_error"]) == pytest.approx(
        (2 * base["estimate"] - 1.5, 2 * base["std_error"])
    )
    L = np.eye(len(FIT.beta))[2:4]
    estimate = L @ FIT.beta
    statistic = estimate @ np.linalg.solve(L @ FIT.coefficient_covariance().to_numpy() @ L.T, estimate) / 2
    for statement in (
        L,
        "arm[T.b] = arm[T.c] = 0",
        ["arm[T.b]", "arm[T.c]", "arm[T.b] - arm[T.c]"],
        "arm[T.b], arm[T.c]",
    ):
        assert FIT.joint_test(statement).loc[0, ["df_num", "statistic"]].tolist() == pytest.approx([2, statistic])


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("base * base", "not linear"),
        ("exp(base) = 1", "not linear"),
        ("bas = 0", "Did you mean 'base'"),
        ("base > 0", "alternative="),
        ("base = 1, base = 2", "contradict"),
        ("base * 1e-320", "too small"),
        ("base / 0", "divides by zero"),
        ("1 = 1", "does not depend"),
        ([1, 2], "13 columns"),
    ],
)
def test_bad_hypotheses_are_explained(statement, message):
    with pytest.raises(fu.FollowupError, match=message):
        FIT.joint_test(statement)


@pytest.mark.parametrize("intercept", ["1", "0"])
def test_type_two_tests_of_a_regression_are_differences_of_sums_of_squares(intercept):
    data = DATA.dropna()

    def rss(mean):
        return (fu.fit(f"y ~ {mean}", data).residuals() ** 2).sum()

    table = fu.fit(f"y ~ {intercept} + arm * sex + arm * visit", data).anova(type=2).set_index("term")
    error = rss("arm * sex + arm * visit") / (len(data) - 15)
    assert table.loc["arm", "statistic"] == pytest.approx((rss("sex + visit") - rss("arm + sex + visit")) / 2 / error)
    assert table.loc["sex", "statistic"] == pytest.approx((rss("arm * visit") - rss("sex + arm * visit")) / error)


def test_type_three_tests_of_three_factors_are_those_of_sum_to_zero_coding():
    data = DATA.dropna()
    codes = {name: pd.get_dummies(data[name]).to_numpy(float) for name in ("arm", "sex", "visit")}
    codes = {name: dummies[:, :-1] - dummies[:, -1:] for name, dummies in codes.items()}
    table = fu.fit("y ~ arm * sex * visit", data).anova()
    blocks = {"": np.ones((len(data), 1))}
    for term in table["term"]:
        head, _, last = term.rpartition(":")
        blocks[term] = (blocks[head][:, :, None] * codes[last][:, None, :]).reshape(len(data), -1)

    def rss(without):
        return np.linalg.lstsq(np.hstack([x for name, x in blocks.items() if name != without]), data["y"])[1][0]

    expected = [(rss(row.term) / rss(None) - 1) * (len(data) - 24) / row.df_num for row in table.itertuples()]
    np.testing.assert_allclose(table["statistic"], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("small", "large", "df"),
    [
        ("cs(visit | id)", "us(visit | id)", 8),
        ("ar1(visit | id)", "toeph(visit | id)", 5),
        ("diag(visit | id)", "adh(visit | id)", 3),
        ("sp_exp(week | id)", "ad(visit | id)", 2),
        ("us(visit | id)", "us(visit | sex / id)", 10),
        ("1", "cs(visit | id)", 1),
        ("ar1(visit | id)", "csh(visit | id)", None),
        ("toep(visit | id)", "adh(visit | id)", None),
        ("cs(visit | sex / id)", "us(visit | id)", None),
    ],
)
def test_only_nested_structures_get_a_likelihood_ratio_test(small, large, df):
    fits = [fu.fit(f"y ~ arm * visit + {term}", DATA) for term in (small, large)]
    row = fu.compare(*fits).iloc[1]
    if df is None:
        assert np.isnan(row["p_value"])
        assert "no test" in row["note"]
    else:
        assert row["p_value"] == pytest.approx(stats.chi2.sf(2 * (fits[1].loglik - fits[0].loglik), df))


def test_ml_compares_means_and_counts_their_coefficients():
    small, large = (fu.fit(f"y ~ {mean} + us(visit | id)", DATA, method="ml") for mean in ("arm * week", "arm * visit"))
    table = fu.compare(large, small)
    assert table["parameters"].tolist() == [22, 16]
    assert table["df"][1] == 6
    assert table["aic"][0] == pytest.approx(44 - 2 * large.loglik)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: fu.fit(FORMULA + " + sex", DATA), "mean terms are the same"),
        (lambda: fu.fit(FORMULA, DATA.assign(base=DATA["base"] * 10)), "coded alike"),
        (lambda: fu.fit(FORMULA, DATA, method="ml"), "REML fit and an ML fit"),
        (lambda: fu.fit(FORMULA, DATA, missing="complete"), "different rows"),
        (lambda: fu.fit(FORMULA, DATA.assign(y=DATA["y"] * 2)), "different rows or outcomes"),
        (lambda: fu.fit(FORMULA, DATA, weights="w"), "different weights"),
    ],
)
def test_fits_that_are_not_comparable_are_refused(other, message):
    with pytest.raises(fu.OptionError, match=message):
        fu.compare(FIT, other())


def test_the_prediction_interval_of_a_regression_is_the_textbook_one():
    data = DATA.dropna()
    x, line = data["base"], stats.linregress(data["base"], data["y"])
    s = line.stderr * np.sqrt(((x - x.mean()) ** 2).sum())
    margin = (
        stats.t.ppf(0.95, len(x) - 2) * s * np.sqrt(1 + 1 / len(x) + (30 - x.mean()) ** 2 / ((x - x.mean()) ** 2).sum())
    )
    table = fu.fit("y ~ base", data).predict({"base": [30, np.nan]}, interval="prediction", level=0.9)
    assert table.loc[0, "upper"] == pytest.approx(line.intercept + 30 * line.slope + margin)
    assert table.loc[1].isna().all()


@pytest.mark.parametrize("term", ["us(visit | sex / id)", "ar1h(visit | id)", "sp_exp(day | id)", "rs(day | id)"])
def test_conditional_predictions_follow_the_normal_law(term):
    complete = trial(arms=3, dropout=None).assign(w=DATA["w"], day=DATA["day"])
    fit = fu.fit(f"y ~ base + arm * visit + {term}", complete, weights="w")
    X, y, V, _ = dense.stacked(fit)
    X, y, V = X[8:12], y[8:12], V[8:12, 8:12]
    seen, hidden = [0, 2], [1, 3]
    slope = V[np.ix_(hidden, seen)] @ np.linalg.inv(V[np.ix_(seen, seen)])
    L = X[hidden] - slope @ X[seen]
    variance = np.diag(L @ fit.coefficient_covariance().to_numpy() @ L.T)
    noise = np.diag(V[np.ix_(hidden, hidden)] - slope @ V[np.ix_(seen, hidden)])
    new = complete.iloc[[11, 8, 9, 10, 0]].assign(y=[np.nan, y[0], np.nan, y[2], np.nan])
    for interval, expected in (("confidence", variance), ("prediction", variance + noise)):
        table = fit.predict(new, conditional=True, interval=interval)
        np.testing.assert_allclose(table.loc[[9, 11], "estimate"], L @ fit.beta + slope @ y[seen])
        np.testing.assert_allclose(table.loc[[9, 11], "std_error"] ** 2, expected)
        assert table.loc[8, ["estimate", "lower", "std_error"]].tolist() == [y[0], y[0], 0]
        assert_same(table.loc[[0]], fit.predict(new.drop(columns=["y", "id"]), interval=interval).loc[[0]])


@pytest.mark.parametrize("term", ["us(visit | sex / id)", "sp_exp(day | id)"])
def test_residuals_match_the_dense_formulas(term):
    fit = fu.fit(f"y ~ base + arm * visit + {term}", DATA, weights="w")
    X, y, V, _ = dense.stacked(fit)
    raw = y - X @ fit.beta
    expected = {
        "raw": raw,
        "pearson": raw / np.sqrt(np.diag(V)),
        "normalized": np.linalg.solve(np.linalg.cholesky(V), raw),
    }
    for kind, values in expected.items():
        residuals = fit.residuals(kind)
        assert residuals.isna().equals(DATA["y"].isna())
        np.testing.assert_allclose(residuals.dropna(), values, atol=1e-9)


def test_the_sandwich_of_a_regression_is_hc3():
    fit = fu.fit("y ~ base + arm", DATA, vcov="cr3")
    X, y, _, _ = dense.stacked(fit)
    inverse = np.linalg.pinv(X)
    scaled = inverse * (y - X @ fit.beta) / (1 - np.diag(X @ inverse))
    np.testing.assert_allclose(fit.coefficient_covariance(), scaled @ scaled.T, rtol=1e-8)


@pytest.mark.parametrize("options", [{"method": "ml"}, {"vcov": "cr0"}])
def test_kenward_roger_is_refused_where_it_does_not_apply(options):
    with pytest.raises(fu.OptionError, match="Kenward-Roger"):
        fu.fit(FORMULA, DATA, df="kenward-roger", **options)


def test_continuous_time_is_held_at_its_mean_however_regular_it_is():
    data = DATA.dropna()
    data = data.assign(week=data["week"] + (data["week"] == 10) * (data["id"] < 4) * data["id"] / 7)
    fit = fu.fit("y ~ arm * week + sp_exp(week | id)", data)
    assert_same(fit.contrasts("arm"), fit.contrasts("arm", at={"week": data["week"].mean()}))


def test_labelled_weights_are_matched_by_label():
    weights = pd.Series(0.0, index=sorted(FIT.design.terms, reverse=True))
    weights["base"] = 1
    for statement in (weights, weights.to_frame().T, {"base": 1}):
        assert_same(FIT.test(statement), FIT.coefficients().iloc[[1]])


@pytest.mark.parametrize("weights", ["equal", "proportional", "counterfactual"])
@pytest.mark.parametrize("term", ["us(visit | id)", "us(week | id)", "sp_exp(week | id)"])
def test_the_week_follows_the_visit_in_means(term, weights):
    with pytest.warns(fu.FollowupWarning, match="Not estimated"):
        fit = fu.fit(f"y ~ visit + arm * week + {term}", DATA)
    cells = DATA.drop_duplicates(["arm", "visit"]).sort_values(["visit", "arm"])
    expected = fit.predict(cells)
    for time in ("visit", "week"):
        assert_same(fit.means("arm", by=time, weights=weights), expected)
    assert_same(fit.means("arm", at={"visit": "V4"}, weights=weights), expected.tail(3))
