"""Hard data: a true optimum, or an error that names the cause."""

import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from likelihood import dense
from scipy import stats
from trials import FORMULA, assert_same, numbers, trial

import followup as fu
from followup.covariance import STRUCTURES
from followup.likelihood import fit_model

DATA = trial()


@pytest.mark.parametrize("name", STRUCTURES)
@pytest.mark.parametrize(("factor", "shift"), [(1e6, 0), (1e-6, 0), (1, 1e8)])
def test_the_units_of_the_outcome_only_rescale_the_fit(name, factor, shift):
    formula = f"y ~ base + arm * visit + {name}(week | id)"
    plain, moved = fu.fit(formula, DATA), fu.fit(formula, DATA.assign(y=DATA["y"] * factor + shift))
    expected = numbers(plain.contrasts("arm", by="visit")) * [factor, factor, 1]
    np.testing.assert_allclose(numbers(moved.contrasts("arm", by="visit")), expected, rtol=1e-5)
    np.testing.assert_allclose(moved.covariance, plain.covariance * factor**2, rtol=1e-5)
    assert moved.loglik == pytest.approx(plain.loglik - (plain.n_observations - 9) * np.log(factor), abs=1e-4)


def test_a_calendar_year_and_its_square_equal_the_centred_year():
    data = DATA.assign(year=2000 + DATA["id"] % 9)
    raw = fu.fit(FORMULA + " + year + I(year^2)", data)
    centred = fu.fit(FORMULA + " + I(year - 2004) + I((year - 2004)^2)", data)
    assert_same(raw.means("arm", by="visit"), centred.means("arm", by="visit"))
    assert_same(raw.coefficients().iloc[[7]], centred.coefficients().iloc[[7]])


@pytest.mark.parametrize("method", ["reml", "ml"])
@pytest.mark.parametrize("dropout", [None, fu.Dropout(0.4, previous=0.5, gaps=0.1)])
def test_us_converges_on_steep_random_slopes(method, dropout):
    weeks = np.array([0, 2, 6, 12, 24, 36, 52, 70, 88, 104])
    covariance = 300**2 + 60**2 * np.outer(weeks, weeks) + 10**2 * np.eye(10)
    data = trial(n=100, visits=10, sd=None, correlation=None, covariance=covariance, dropout=dropout)
    fit = fu.fit(FORMULA, data, method=method)
    assert 5**2 < np.linalg.eigvalsh(fit.covariance)[0] < 10**2
    assert fit.contrasts("arm", by="visit")["df"].between(100, 201).all()
    assert fit.convergence.gradient < 1e-3


def test_cs_finds_a_negative_correlation_near_its_bound():
    fit = fu.fit(FORMULA, trial(n=300, sd=1, correlation=-0.3), structure="cs")
    rho = fit.covariance_parameters().set_index("parameter").loc["rho"]
    assert abs(rho["estimate"] + 0.3) < 4 * rho["std_error"] < 0.03


@pytest.mark.parametrize("pair", [("V1", "V4"), ("V2", "V3"), ("V1", "V2")])
def test_visits_that_nobody_shares_have_no_covariance_and_the_means_stand(pair):
    data = trial(n=60)
    data = data[data["visit"] != np.where(data["id"] % 2, *pair)]
    with pytest.warns(fu.FollowupWarning, match=rf"\(({pair[0]}, {pair[1]}|{pair[1]}, {pair[0]})\) is not identified"):
        fit = fu.fit(FORMULA, data, df="kenward-roger")
        backwards = fu.fit(FORMULA, data, df="kenward-roger", visit_order=["V4", "V3", "V2", "V1"])
    assert np.isnan(fit.covariance.loc[pair])
    assert fit.covariance.isna().to_numpy().sum() == 2
    assert fit.covariance_parameters().set_index("parameter")["estimate"].isna().sum() == 1
    assert fit.n_parameters == 9
    assert fit.loglik == pytest.approx(dense.loglik(fit))
    assert_same(fit.contrasts("arm", by="visit"), backwards.contrasts("arm", by="visit")[::-1], rtol=1e-5)


@given(st.integers(0, 10**6), st.sampled_from(["us", "toeph", "adh", "csh"]), st.sampled_from(["reml", "ml"]))
def test_tiny_trials_give_a_true_optimum_or_an_error(seed, name, method):
    data = trial(seed=seed, n={"a": 8, "b": 7}, visits=12, dropout=0.3)
    try:
        with warnings.catch_warnings(action="ignore", category=fu.FollowupWarning):
            fit = fu.fit(FORMULA, data, structure=name, method=method)
    except fu.ConvergenceError as error:
        assert "Try a simpler structure such as" in str(error)
        return
    assert (fit.coefficients()["df"].dropna() > 0).all()
    if not fit.design.aliased:
        moves = np.random.default_rng(seed).normal(0, 1e-3, (6, *fit.theta.shape))
        assert max(dense.loglik(fit, fit.theta + move) for move in [*moves, *-moves]) < fit.loglik + 1e-6


def few_at_the_end():
    data = trial(dropout=None)
    return data[(data["visit"] != "V4") | data["id"].isin([1, 60])]


@pytest.mark.parametrize("method", ["reml", "ml"])
@pytest.mark.parametrize("name", ["us", "ar1h", "diag"])
def test_two_subjects_at_the_last_visit_are_named(name, method):
    with pytest.raises(fu.ConvergenceError, match=r"only 2 subjects were observed at visit V4.*simpler structure"):
        fu.fit(FORMULA, few_at_the_end(), structure=name, method=method)


@pytest.mark.parametrize("method", ["reml", "ml"])
@pytest.mark.parametrize("name", ["us", "csh"])
@pytest.mark.parametrize("mean", ["arm * visit", "base + arm * visit"])
def test_a_constant_visit_is_named(name, method, mean):
    data = DATA.assign(y=DATA["y"].mask(DATA["visit"] == "V1", 0.0))
    with pytest.raises(fu.ConvergenceError, match="the outcome is 0 for every subject at visit V1"):
        fu.fit(f"y ~ {mean} + {name}(visit | id)", data, method=method)


def test_a_copied_visit_is_named():
    data = trial(dropout=None)
    data.loc[data["visit"] == "V4", "y"] = data.loc[data["visit"] == "V3", "y"].to_numpy()
    with pytest.raises(fu.ConvergenceError, match="V3 and V4 are perfectly correlated"):
        fu.fit(FORMULA, data)


def test_a_fallback_is_used_in_order_and_recorded():
    with pytest.warns(fu.FollowupWarning, match="Used cs in place of"):
        fit = fu.fit(FORMULA, few_at_the_end(), fallback=["ar1h", "cs", "ar1"])
    assert fit.structure == fit.convergence.structure == "cs"
    assert [name for name, _ in fit.convergence.failures] == ["us", "ar1h"]
    assert "only 2 subjects" in fit.convergence.failures[0][1]
    assert fit.loglik == fu.fit(FORMULA, few_at_the_end(), structure="cs").loglik
    assert fu.fit(FORMULA, DATA, fallback="cs").structure == "us"
    with pytest.raises(fu.ConvergenceError, match="No structure converged"):
        fu.fit(FORMULA, few_at_the_end(), fallback=["diag"])
    with pytest.raises(fu.FormulaError, match="Did you mean 'toeph'"):
        fu.fit(FORMULA, DATA, fallback=["toephh"])


@pytest.mark.parametrize("name", ["sp_exp", "sp_gau", "rs"])
def test_a_correlation_that_the_structure_cannot_hold_ends_at_its_edge(name):
    data = trial(n=100, sd=1, correlation=-0.3)
    with pytest.warns(fu.FollowupWarning, match="at the edge"):
        fit = fu.fit(f"y ~ base + arm * visit + {name}(week | id)", data)
    assert fit.covariance_parameters()["std_error"].isna().all()
    plain = fu.fit("y ~ base + arm * visit", data)
    if name == "rs":  # intercept and slope can still be correlated perfectly
        assert fit.loglik > plain.loglik
        assert fit.covariance_parameters().set_index("parameter").loc["rho", "estimate"] == pytest.approx(-1)
    else:
        assert_same(fit.coefficients(), plain.coefficients())


@pytest.mark.parametrize("df", ["satterthwaite", "kenward-roger"])
def test_two_paired_measurements_give_the_paired_t_test(df):
    data = trial(n=4, visits=2, dropout=None)
    row = fu.fit("y ~ visit + us(visit | id)", data, df=df).contrasts("visit").iloc[0]
    paired = stats.ttest_rel(data["y"][1::2], data["y"][::2])
    expected = (paired.statistic, paired.df, paired.pvalue, *paired.confidence_interval())
    assert row[["statistic", "df", "p_value", "lower", "upper"]].tolist() == pytest.approx(expected, rel=1e-10)


def test_kenward_roger_gives_hotellings_test_on_complete_data():
    data = trial(n=4, dropout=None)
    steps = np.diff(data["y"].to_numpy().reshape(8, 4))
    t_squared = 8 * steps.mean(axis=0) @ np.linalg.solve(np.cov(steps.T), steps.mean(axis=0))
    row = fu.fit("y ~ visit + us(visit | id)", data, df="kenward-roger").anova().iloc[0]
    assert (row["df"], row["statistic"]) == pytest.approx((5, t_squared * 5 / 21), rel=1e-5)


@pytest.mark.parametrize("df", ["satterthwaite", "kenward-roger", "between-within", "residual"])
@pytest.mark.parametrize("term", ["", *(f" + C(week) + {name}(week | id)" for name in STRUCTURES)])
def test_one_visit_gives_ancova(term, df):
    data = DATA[DATA["visit"] == "V3"].dropna()
    X = np.column_stack([np.ones(len(data)), data["base"], data["arm"] == "b"])
    beta, rss, *_ = np.linalg.lstsq(X, data["y"])
    errors = np.sqrt(np.diag(np.linalg.inv(X.T @ X)) * rss / (len(X) - 3))
    table = fu.fit(f"y ~ base + arm{term}", data, df=df).coefficients()
    np.testing.assert_allclose(
        numbers(table), np.column_stack([beta, errors, [len(X) - 3] * 3]), rtol=1e-5 if "rs(" in term else 1e-9
    )


@pytest.mark.parametrize("options", [{}, {"df": "kenward-roger"}, {"vcov": "cr2"}])
def test_equivalent_formulas_give_the_same_means_and_tests(options):
    data = trial(arms=3)

    def fit(mean, table=data):
        return fu.fit(f"y ~ {mean} + us(visit | id)", table, **options)

    def tests(result):
        table = result.anova()
        return table.iloc[np.argsort(table["statistic"])]

    first = fit("base * visit + arm * visit")
    relevelled = data.astype({"arm": "category"}).assign(arm=lambda d: d["arm"].cat.reorder_categories(["c", "a", "b"]))
    same_tests = [fit("visit * arm + visit * base"), fit("base * visit + arm * visit", relevelled)]
    others = [fit("arm:visit + base:visit"), fit("visit + arm:visit + base:visit"), fit("0 + arm:visit + base:visit")]
    for other in same_tests + others:
        means = other.means("arm", by="visit").sort_values(["visit", "arm"])
        assert_same(means, first.means("arm", by="visit"))
        assert_same(other.contrasts("arm", by="visit", reference="b").sort_values(["visit", "contrast"]),
                    first.contrasts("arm", by="visit", reference="b"))  # fmt: skip
    for other in same_tests:
        assert_same(tests(other), tests(first), columns=["df_num", "df", "statistic", "p_value"])


def test_the_memory_of_a_sandwich_is_linear_in_subjects():
    peaks = []
    for n in (500, 2500):
        fit = fu.fit(FORMULA, trial(n=n, visits=10, dropout=0.3), vcov="cr2")
        tracemalloc.start()
        assert fit.contrasts("arm", by="visit")["df"].between(n, 2 * n).all()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < min(6 * peaks[0], 5000**2 * 8 / 2)


def test_ml_on_complete_data_alternates_to_the_fixed_point():
    data = trial(dropout=None)
    fit = fu.fit("y ~ base + arm * week + us(week | id)", data, method="ml")
    residuals = fit.residuals().to_numpy().reshape(-1, 4)
    np.testing.assert_allclose(fit.covariance, residuals.T @ residuals / len(residuals), rtol=1e-5)
    assert fit.convergence.trace[-1] == fit.loglik
    assert np.all(np.diff(fit.convergence.trace) > -1e-9)


@pytest.mark.parametrize("name", ["ad", "adh", "csh", "ar1h"])
@pytest.mark.parametrize("seed", range(3))
def test_a_line_through_a_curve_reaches_the_highest_peak(name, seed):
    data = trial(seed=seed, n=8, visits=6, correlation=0.9, dropout=None)
    data["y"] += 25 * np.sqrt(data["week"])
    with warnings.catch_warnings(action="ignore", category=fu.FollowupWarning):
        fit = fu.fit(f"y ~ week + {name}(week | id)", data)
    for start in np.random.default_rng(seed).normal(0, 1, (12, *fit.theta.shape)):
        assert fit_model(fit.model, start=start).loglik < fit.loglik + 1e-5


def test_ar1_seen_only_at_even_lags_takes_the_positive_root():
    data = trial(n=100, dropout=None)
    data = data[data["visit"].isin(["V1", "V3"]) == (data["id"] % 2 == 0)]
    assert fu.fit(FORMULA, data, structure="ar1").correlation.loc["V1", "V2"] > 0.5


@pytest.mark.parametrize("vcov", ["cr0", "cr2", "cr3"])
def test_a_cell_of_one_subject_keeps_its_variance_under_a_sandwich(vcov):
    data = trial(dropout=None).query("visit != 'V4' or id <= 31")
    with pytest.warns(fu.FollowupWarning, match="rest on one subject"):
        robust = fu.fit("y ~ arm * visit + diag(visit | id)", data, vcov=vcov)
    model = fu.fit("y ~ arm * visit + diag(visit | id)", data)
    assert_same(robust.means("arm", by="visit").tail(1), model.means("arm", by="visit").tail(1))


def test_complete_cases_need_a_schedule():
    with pytest.raises(fu.OptionError, match="no schedule"):
        fu.fit("y ~ sp_exp(day | id)", DATA.assign(day=DATA["week"] + DATA["id"] / 100), missing="complete")
