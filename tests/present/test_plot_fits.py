"""Figures of fits, imputations and studies, against the results' own tables."""

from pathlib import Path

import numpy as np
import pytest
from plot_checks import drawn, interval_ends, layout_faults, legend_texts, notes
from scipy import stats

import followup as fu

FORMULA = "change ~ baseline + arm * visit + us(visit | subject)"


@pytest.fixture(scope="module")
def trial():
    return fu.read(Path(__file__).parents[2] / "examples" / "trial.csv")


@pytest.fixture(scope="module")
def fit(trial):
    return fu.fit(FORMULA, trial)


@pytest.fixture(scope="module")
def imputed(trial):
    return fu.impute(
        FORMULA, trial, arm="arm", reference="placebo", strategy="jump-to-reference", method="conditional-mean"
    )


def assert_series(axes, tables, dimension=1):
    for points, ends, table in zip(drawn(axes, "estimates"), interval_ends(axes, dimension), tables, strict=True):
        np.testing.assert_allclose(points[:, dimension], table["estimate"])
        np.testing.assert_allclose(ends, table[["lower", "upper"]])


def test_means_are_the_tables_with_its_options(fit):
    options = {"level": 0.8, "at": {"baseline": 30}}
    figure = fu.plot.means(fit, "arm", **options)
    assert_series(figure.axes[0], [rows for _, rows in fit.means("arm", by="visit", **options).groupby("arm")])
    assert legend_texts(figure) == ["active", "placebo"]
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ["Week 2", "Week 4", "Week 8", "Week 12"]
    assert "80% confidence intervals" in notes(figure)


def test_the_visit_goes_on_the_x_axis_wherever_it_is_named(fit):
    tables = [rows for _, rows in fit.means("arm", by="visit").groupby("arm")]
    assert_series(fu.plot.means(fit, "visit", by="arm").axes[0], tables)
    assert_series(fu.plot.means(fit, ["visit", "arm"]).axes[0], tables)
    assert_series(fu.plot.means(fit, "visit").axes[0], [fit.means("visit")])


def test_contrasts_lie_at_the_true_times_and_take_labels(trial):
    data = trial.assign(arm=np.where(trial["arm"] == "active", 1, -1))
    fit = fu.fit("change ~ arm * week + us(visit | subject)", data)
    figure = fu.plot.contrasts(fit, "arm", labels={"arm=-1": "control", "arm=1": "drug"}, units="points")
    assert_series(figure.axes[0], [fit.contrasts("arm", by="week")])
    assert drawn(figure.axes[0], "estimates")[0][:, 0].tolist() == [2, 4, 8, 12]
    assert legend_texts(figure) == ["drug \u2212 control"]
    assert figure.axes[0].get_ylabel() == "Difference in change (points)"


def test_further_variables_make_panels(trial):
    fit = fu.fit("change ~ sex * arm * visit + us(visit | subject)", trial)
    figure = fu.plot.contrasts(fit, "arm", by=["sex", "visit"])
    for axes, (sex, rows) in zip(figure.axes, fit.contrasts("arm", by=["sex", "visit"]).groupby("sex"), strict=True):
        assert axes.get_title() == f"sex: {sex}"
        assert_series(axes, [rows])


def test_a_column_named_like_a_result_is_no_clash(trial):
    fit = fu.fit(
        "change ~ estimate * lower + us(lower | subject)", trial.assign(estimate=trial["arm"], lower=trial["visit"])
    )
    assert_series(fu.plot.contrasts(fit, "estimate").axes[0], [fit.contrasts("estimate", by="lower")])


def test_a_one_sided_interval_runs_to_the_edge(fit):
    figure = fu.plot.contrasts(fit, "arm", alternative="greater")
    (ends,) = interval_ends(figure.axes[0])
    np.testing.assert_allclose(ends[:, 0], fit.contrasts("arm", by="visit", alternative="greater")["lower"])
    assert (ends[:, 1] == figure.axes[0].get_ylim()[1]).all()
    assert "one-sided 95%" in notes(figure)


@pytest.mark.filterwarnings("ignore::followup.FollowupWarning")
def test_an_empty_cell_is_said_to_be_missing(trial):
    fit = fu.fit(FORMULA, trial[(trial["arm"] != "placebo") | (trial["week"] != 8)])
    figure = fu.plot.means(fit, "arm")
    assert np.isnan(drawn(figure.axes[0], "estimates")[1][:, 1]).tolist() == [False, False, True, False]
    assert "Not estimable, and so not drawn: 1 of 8" in notes(figure)
    assert [text.get_text() for text in fu.plot.coefficients(fit).axes[0].texts].count("not estimable") == 1


def test_coefficients_stand_beside_their_names_and_numbers(fit):
    axes, table = fu.plot.coefficients(fit).axes[0], fit.coefficients().iloc[1:]
    assert_series(axes, [table], dimension=0)
    assert [label.get_text() for label in axes.get_yticklabels()] == table["term"].tolist()
    np.testing.assert_allclose(axes.get_yticks(), drawn(axes, "estimates")[0][:, 1])
    printed = [text.get_text().replace("\u2212", "-").translate(dict.fromkeys(b"()to")).split() for text in axes.texts]
    np.testing.assert_allclose(np.array(printed, dtype=float), table[["estimate", "lower", "upper"]], atol=0.005)


def test_two_models_are_matched_by_term(fit, trial):
    other = fu.fit("change ~ arm + baseline + us(visit | subject)", trial, method="ml")
    terms = ["arm[T.placebo]", "baseline"]
    tables = [each.coefficients().set_index("term").loc[terms] for each in (fit, other)]
    assert_series(fu.plot.coefficients([fit, other], terms).axes[0], tables, dimension=0)


def test_the_regression_band_is_the_textbook_one(trial):
    data = trial[trial["week"] == 2].dropna(subset="change")
    axes = fu.plot.regression(fu.fit("change ~ baseline", data), level=0.9).axes[0]
    x, y, n = data["baseline"], data["change"], len(data)
    line = np.polyfit(x, y, 1)
    grid, fitted = drawn(axes, "estimates")[0].T
    np.testing.assert_allclose(fitted, np.polyval(line, grid))
    assert (grid[0], grid[-1]) == (x.min(), x.max())
    at, edge = axes.collections[0].get_paths()[0].vertices.T
    variance = ((y - np.polyval(line, x)) ** 2).sum() / (n - 2) * (1 / n + (at - x.mean()) ** 2 / (n * x.var(ddof=0)))
    np.testing.assert_allclose(
        abs(edge - np.polyval(line, at)), stats.t.ppf(0.95, n - 2) * np.sqrt(variance), rtol=1e-5
    )


def test_regression_lines_by_arm_say_where_they_hold(fit):
    figure = fu.plot.regression(fit, by="arm", at={"visit": "Week 12"})
    for arm, points in zip(("active", "placebo"), drawn(figure.axes[0], "estimates"), strict=True):
        expected = fit.predict({"baseline": points[:, 0], "arm": arm, "visit": "Week 12"})
        np.testing.assert_allclose(points[:, 1], expected["estimate"])
    assert "at visit = Week 12" in notes(figure)


def test_each_group_has_its_own_correlations(trial):
    fit = fu.fit("change ~ arm * visit + us(visit | arm / subject)", trial)
    for axes, arm in zip(fu.plot.correlation(fit).axes, ("active", "placebo"), strict=True):
        assert axes.get_title() == f"arm: {arm}"
        np.testing.assert_allclose(axes.collections[0].get_array().reshape(4, 4), fit.correlation.loc[arm])
        assert axes.texts[1].get_text() == f"{fit.correlation.loc[arm].iloc[0, 1]:.2f}"


def test_residual_panels_hold_the_normalized_residuals(trial):
    data = trial.sample(frac=1, random_state=3)
    fit = fu.fit(FORMULA, data)
    against, quantiles, _, boxes = fu.plot.residuals(fit).axes
    z = fit.residuals("normalized").dropna()
    expected = np.column_stack([fit.predict()["estimate"][z.index], z])
    np.testing.assert_allclose(against.lines[0].get_xydata(), expected)
    normal = stats.norm.ppf((np.arange(len(z)) + 0.5) / len(z))
    np.testing.assert_allclose(quantiles.lines[0].get_xydata(), np.column_stack([normal, np.sort(z)]), atol=1e-12)
    np.testing.assert_allclose([box.get_y() for box in boxes.patches], z.groupby(data["week"]).quantile(0.25))


def test_strategies_are_those_of_compare_at_the_visit(imputed):
    table = imputed.compare()
    analyses = [imputed.with_strategy(name).analyze() for name in imputed.available_strategies]
    for source in (imputed, table, analyses):
        assert_series(fu.plot.strategies(source).axes[0], [table[table["visit"] == "Week 12"]], dimension=0)
    figure = fu.plot.strategies(table, visit="Week 8")
    assert_series(figure.axes[0], [table[table["visit"] == "Week 8"]], dimension=0)
    assert figure.axes[0].get_yticklabels()[0].get_text() == "Missing at random"
    assert not layout_faults(figure)


@pytest.mark.parametrize("formula", [None, FORMULA])
def test_an_analysis_of_imputations_is_drawn_over_time(imputed, formula):
    analysis = imputed.analyze(formula)
    assert_series(fu.plot.contrasts(analysis).axes[0], [analysis.contrasts()])
    assert_series(fu.plot.means(analysis).axes[0], [rows for _, rows in analysis.means().groupby("arm")])


@pytest.mark.parametrize("alternative", ["two-sided", "less"])
def test_the_map_is_shaded_where_the_test_is_significant(imputed, alternative):
    shifts = np.linspace(-60, 60, 25)
    tipping = imputed.tipping_point(deltas=shifts, reference_deltas=shifts[4:], level=0.9, alternative=alternative)
    figure = fu.plot.tipping_point(tipping)
    axes, grid = figure.axes[0], tipping.grid.query("abs(delta) < 60 and -40 < reference_delta < 60")
    regions = [path for contours in axes.collections if contours.filled for path in contours.get_paths()]
    shaded = np.any([path.contains_points(grid[["delta", "reference_delta"]]) for path in regions], axis=0)
    assert 0 < shaded.mean() < 1
    assert shaded.tolist() == grid["significant"].tolist()
    assert len(regions) == (2 if alternative == "two-sided" else 1)
    assert axes.lines[-1].get_xydata().tolist() == [[tipping.delta, 0]]
    assert axes.get_xlabel().endswith("active")
    assert not layout_faults(figure)


def test_one_row_of_shifts_is_a_curve(imputed):
    tipping = imputed.tipping_point(reference_deltas=[0])
    (points,) = drawn(fu.plot.tipping_point(tipping).axes[0], "estimates")
    np.testing.assert_allclose(points, tipping.curve.sort_values("delta")[["delta", "estimate"]])


def test_the_power_curve_is_the_summarys():
    design = fu.Trial(means={"placebo": [0, 0], "active": [0, 0.7]}, sd=1, correlation=0.5, n=20)
    study = fu.study(design, "y ~ arm * visit + us(visit | subject)", n=[10, 20], replicates=30, seed=1, workers=1)
    figure = fu.plot.power(study)
    tables = [rows for _, rows in study.summary().groupby("visit", observed=True)]
    for points, ends, rows in zip(
        drawn(figure.axes[0], "estimates"), interval_ends(figure.axes[0]), tables, strict=True
    ):
        np.testing.assert_allclose(points, rows[["subjects", "power"]] * [1, 100])
        np.testing.assert_allclose(ends[:, 1], 100 * np.minimum(rows["power"] + 1.96 * rows["power_mcse"], 1))
    assert ["type I error" in text for text in legend_texts(figure)] == [True, False]
    assert not layout_faults(figure)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fu.plot.means(fit), "Name the variable"),
        (lambda fit: fu.plot.means(fit, "arms"), "Did you mean 'arm'"),
        (lambda fit: fu.plot.contrasts(fit.coefficients(), "arm"), "not DataFrame"),
        (lambda fit: fu.plot.coefficients(fit, "baselin"), "Did you mean 'baseline'"),
        (lambda fit: fu.plot.coefficients(fit, level=95), "level"),
        (lambda fit: fu.plot.regression(fit, "arm"), "holds labels"),
        (lambda fit: fu.plot.regression(fit, at={"baseline": 1}), "varies"),
        (lambda fit: fu.plot.trace(fit), "result of sample"),
        (lambda fit: fu.plot.strategies(fit), "result of impute"),
        (lambda fit: fu.plot.tipping_point(fit), "not Fit"),
        (lambda fit: fu.plot.power(fit), "not Fit"),
    ],
)
def test_bad_choices_are_named(fit, call, message):
    with pytest.raises(fu.FollowupError, match=message):
        call(fit)


def test_own_times_get_means_at_even_steps(trial):
    data = trial.assign(day=7 * trial["week"] + np.random.default_rng(1).uniform(-3, 3, len(trial)))
    fit = fu.fit("change ~ arm * day + sp_exp(day | subject)", data)
    for options, days in (({}, fit.covariance.columns), ({"at": {"day": [20, 70]}}, [20, 70])):
        assert_series(
            fu.plot.contrasts(fit, "arm", **options).axes[0], [fit.contrasts("arm", by="day", at={"day": days})]
        )
