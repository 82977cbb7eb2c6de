"""Figures of the data, against counts and means taken with pandas."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from plot_checks import drawn, legend_texts, notes

import followup as fu

COLUMNS = {"visit": "week", "subject": "subject"}


@pytest.fixture(scope="module")
def trial():
    return fu.read(Path(__file__).parents[2] / "examples" / "trial.csv")


@pytest.fixture
def small():
    """Two complete subjects, one with a gap, one who left after week 1, and one never seen."""
    seen = {"a": [1, 2, 3], "b": [2, 3, 4], "c": [5, None, 6], "d": [7, None, None], "e": [None] * 3}
    rows = [
        (who, "x" if who in "acd" else "y", week, y)
        for who in seen
        for week, y in zip((1, 2, 8), seen[who], strict=True)
    ]
    return pd.DataFrame(rows, columns=["subject", "arm", "week", "y"])


def test_histogram_counts_each_arm_on_the_same_bins(trial):
    figure = fu.plot.histogram(trial, "change", by="arm")
    for axes, (arm, rows) in zip(figure.axes, trial.groupby("arm"), strict=True):
        counts, edges, _ = axes.patches[0].get_data()
        assert arm in axes.get_title()
        assert counts.tolist() == pd.cut(rows["change"], edges, right=False).value_counts(sort=False).tolist()
        assert edges.tolist() == figure.axes[0].patches[0].get_data().edges.tolist()
    assert f"{trial['change'].isna().sum()} of 480 rows" in notes(figure)


@given(st.lists(st.floats(-1e12, 1e12) | st.integers(-5, 5), min_size=1, max_size=40), st.none() | st.integers(1, 9))
@example([1e20, 1e20], 3)
@example([3.0, 1e-308, 0, 0, 0], None)
def test_histogram_loses_no_value(values, bins):
    counts = (
        fu.plot.histogram({"y": np.array(values, dtype=float)}, "y", bins=bins).axes[0].patches[0].get_data().values
    )
    assert counts.sum() == len(values)
    assert len(counts) <= 70


def test_whole_numbers_fill_their_bins_evenly():
    counts = fu.plot.histogram({"y": np.tile(np.arange(20), 50)}, "y").axes[0].patches[0].get_data().values
    assert len(set(counts)) == 1


def test_scatter_draws_each_complete_row_with_its_arms_marker(trial):
    figure = fu.plot.scatter(trial, "baseline", "change", by="arm")
    lines = figure.axes[0].lines
    for line, (_, rows) in zip(lines, trial.dropna(subset="change").groupby("arm"), strict=True):
        np.testing.assert_array_equal(line.get_xydata(), rows[["baseline", "change"]])
    assert lines[0].get_marker() != lines[1].get_marker()
    assert legend_texts(figure) == ["active", "placebo"]


def test_a_thinned_cloud_says_so_and_keeps_the_outlier():
    x, y = np.random.default_rng(1).normal(size=(2, 200_000))
    y[123_456] = 50
    figure = fu.plot.scatter({"x": x, "y": y}, "x", "y")
    points = figure.axes[0].lines[0].get_xydata()
    assert 5_000 <= len(points) <= 5_040
    assert [x[123_456], 50] in points.tolist()
    assert "Of 200,000 points, a random 5,000" in notes(figure)


def test_profiles_join_each_subject_in_time_order(small):
    axes = fu.plot.profiles(small.sample(frac=1, random_state=1), "y", **COLUMNS).axes[0]
    lines = sorted(segment.tolist() for segment in axes.collections[0].get_segments())
    assert lines == [[[1, 1], [2, 2], [8, 3]], [[1, 2], [2, 3], [8, 4]], [[1, 5], [8, 6]], [[1, 7]]]
    np.testing.assert_allclose(drawn(axes, "means")[0], [[1, 15 / 4], [2, 2.5], [8, 13 / 3]])


def test_profile_means_use_the_subjects_that_are_not_drawn():
    data = fu.simulate(means={"a": [0, 1], "b": [0, 3]}, n=200, sd=1, correlation=0.5, dropout=0.2, seed=1)
    figure = fu.plot.profiles(data, "y", visit="visit", subject="subject", by="arm")
    for axes, (_, rows) in zip(figure.axes, data.groupby("arm", observed=True), strict=True):
        assert len(axes.collections[0].get_segments()) == 60
        np.testing.assert_allclose(drawn(axes, "means")[0][:, 1], rows.groupby("visit", observed=True)["y"].mean())
    assert "at most 60 subjects" in notes(figure)


def test_a_fit_is_drawn_on_the_scale_of_its_outcome(trial):
    fit = fu.fit("log(change + 50) ~ arm + us(week | subject)", trial)
    expected = np.log(trial["change"] + 50).groupby(trial["week"]).mean()
    np.testing.assert_allclose(drawn(fu.plot.profiles(fit).axes[0], "means")[0], expected.reset_index())


def test_own_times_are_binned_for_means_and_have_no_patterns():
    generator = np.random.default_rng(2)
    data = pd.DataFrame({"subject": np.repeat(range(100), 4), "week": generator.uniform(0, 10, 400)})
    data["y"] = 2 * data["week"]
    (means,) = drawn(fu.plot.profiles(data, "y", **COLUMNS).axes[0], "means")
    assert len(means) == 10
    np.testing.assert_allclose(means[:, 1], 2 * means[:, 0])
    with pytest.raises(fu.DataError, match="share no schedule"):
        fu.plot.missing_patterns(data, "y", **COLUMNS)


def test_patterns_tell_gaps_from_dropout(small):
    axes = fu.plot.missing_patterns(small, "y", **COLUMNS).axes[0]
    cells = map(tuple, axes.collections[0].get_array().reshape(-1, 3).tolist())
    found = dict(zip(cells, (label.get_text() for label in axes.get_yticklabels()), strict=True))
    assert found == {(0, 0, 0): "2 (40.0%)", (0, 1, 0): "1 (20.0%)", (0, 2, 2): "1 (20.0%)", (2, 2, 2): "1 (20.0%)"}


def test_a_gap_is_no_dropout(small):
    figure = fu.plot.dropout(small, "y", by="arm", **COLUMNS)
    shares = [line.get_ydata() for line in figure.axes[0].lines]
    np.testing.assert_allclose(shares, [[0, 100 / 3, 100 / 3], [50, 50, 50]])
    assert legend_texts(figure) == ["x (n = 3)", "y (n = 2)"]


def test_dropout_is_the_same_without_rows_and_from_a_complete_case_fit(trial):
    last = trial.dropna(subset="change").groupby("subject")["week"].max()
    expected = [100 * (last < week).mean() for week in (2, 4, 8, 12)]
    fit = fu.fit("change ~ arm + us(week | subject)", trial, missing="complete")
    for figure in (fu.plot.dropout(trial.dropna(subset="change"), "change", **COLUMNS), fu.plot.dropout(fit)):
        np.testing.assert_allclose(figure.axes[0].lines[0].get_ydata(), expected)


def test_the_order_of_visits_is_never_guessed(small):
    order = ["Baseline", "Week 2", "Month 2"]
    small["week"] = small["week"].map(dict(zip((1, 2, 8), order, strict=True)))
    with pytest.raises(fu.DataError, match="visit_order"):
        fu.plot.dropout(small, "y", **COLUMNS)
    axes = fu.plot.dropout(small, "y", visit_order=order, **COLUMNS).axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == order
    assert axes.lines[0].get_ydata().tolist() == [20, 40, 40]


def test_dropout_of_panss_is_the_published_share(dataset):
    data = fu.to_long(dataset("Schizo_PANSS.rda"), ["Week1", "Week4", "Week8"], visit="week", outcome="panss")
    assert round(fu.plot.dropout(data, "panss", visit="week", subject="Id").axes[0].lines[0].get_ydata()[-1]) == 37


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: fu.plot.histogram(data, "chnage"), "Did you mean 'change'"),
        (lambda data: fu.plot.histogram(data), "name of the column"),
        (lambda data: fu.plot.histogram(data, "arm"), "must hold numbers"),
        (lambda data: fu.plot.histogram(data, "change", by="subject"), "120 values"),
        (lambda data: fu.plot.histogram(data, "change", bins=0), "bins"),
        (lambda data: fu.plot.histogram(data.assign(change=np.nan), "change"), "nothing to draw"),
        (lambda data: fu.plot.histogram(data.iloc[:0], "change"), "nothing to draw"),
        (lambda data: fu.plot.scatter(data.assign(week=np.inf), "week", "change"), "inf"),
        (lambda data: fu.plot.profiles(data, "change"), "visit and subject"),
        (lambda data: fu.plot.profiles(pd.concat([data, data]), "change", **COLUMNS), "two rows"),
        (lambda data: fu.plot.dropout(data, "change", by="visit", **COLUMNS), "Give each subject one visit"),
        (lambda data: fu.plot.dropout(data.assign(arm=np.nan), "change", by="arm", **COLUMNS), "nothing to draw"),
        (lambda data: fu.plot.dropout(fu.fit("change ~ arm", data)), "no visits"),
        (lambda data: fu.plot.histogram(fu.fit("change ~ arm", data), by="sex"), "pass the table"),
    ],
)
def test_bad_input_is_named(trial, call, message):
    with pytest.raises(fu.FollowupError, match=message):
        call(trial)
