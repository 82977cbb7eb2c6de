from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from pandas.testing import assert_frame_equal

import followup as fu
from followup.tables import as_frame, require_columns

WIDE = pd.DataFrame({"id": ["b", "a"], "Week1": [1, 2], "Week4": [3, nan], "Week8": [nan, 6]}, index=[5, 5])
WEEKS = ["Week1", "Week4", "Week8"]


def test_pandas_passes_through_and_mappings_are_taken():
    assert as_frame(WIDE) is WIDE
    assert_frame_equal(as_frame({"x": [1, 2]}), pd.DataFrame({"x": [1, 2]}))


@pytest.mark.parametrize("data", ["trial.csv", None, np.zeros((2, 2)), {"x": [1], "y": [1, 2]}, {"x": 1}])
def test_anything_else_is_refused(data):
    with pytest.raises(fu.DataError):
        as_frame(data)


@pytest.mark.parametrize("lazy", [False, True])
def test_polars(lazy, monkeypatch):
    monkeypatch.delattr(pl.Series, "to_arrow")  # the conversion must not lean on pyarrow
    frame = pl.DataFrame(
        {
            "visit": pl.Series(["late", None, "early"], dtype=pl.Enum(["late", "never", "early"])),
            "arm": pl.Series(["b", "a", "b"], dtype=pl.Categorical),
            "id": ["007", "7", "8"],
            "long": [2**53 + 1, None, 1],
            "count": [1, None, 3],
            "dose": [Decimal("1.5"), None, Decimal("2.0")],
        }
    )
    table = as_frame(frame.lazy() if lazy else frame)
    assert table["visit"].dtype == pd.CategoricalDtype(["late", "never", "early"], ordered=True)
    assert table["visit"].cat.codes.tolist() == [0, -1, 2]
    assert_frame_equal(table[["arm", "id"]], pd.DataFrame({"arm": ["b", "a", "b"], "id": ["007", "7", "8"]}))
    assert table["long"][0] == "9007199254740993"
    np.testing.assert_array_equal(table[["count", "dose"]], [[1, 1.5], [nan, nan], [3, 2]])


def test_a_wrong_name_gets_the_nearest():
    with pytest.raises(fu.DataError, match="Did you mean 'Week4'"):
        require_columns(WIDE, ["id", "week4"])


def test_to_long_keeps_missed_visits_and_records_its_call():
    wide = WIDE.copy()
    wide.attrs["source"] = {"path": "a.csv"}
    long = fu.to_long(wide, WEEKS, visit="week", outcome="y", subject="row")
    expected = {"row": [1] * 3 + [2] * 3, "id": list("bbbaaa"), "week": [1, 4, 8] * 2, "y": [1, 3, nan, 2, nan, 6]}
    assert_frame_equal(long, pd.DataFrame(expected))
    assert_frame_equal(fu.to_long(wide, **long.attrs["to_long"]), long)
    assert long.attrs["source"] == {"path": "a.csv"}
    assert "to_long" not in wide.attrs


@pytest.mark.parametrize(
    ("names", "times"),
    [
        (["Week8", "week 1", "WEEK_12"], [8, 1, 12]),
        (["HAMD17_W1", "HAMD17_W4"], [1, 4]),
        (["h0.5", "h1", "h2.25"], [0.5, 1, 2.25]),
        (["y.1", "y.2"], [1, 2]),
        (["FEV1.2", "FEV1.10"], [2, 10]),
        (["h0.25", "h0.5"], [0.25, 0.5]),
        (["h1.25", "h1.5"], None),
        (["Week-1", "Week-2"], [1, 2]),
        (["Day-7", "Day0", "Day7"], [-7, 0, 7]),
        (["Week4"], [4]),
        ([0, 6], [0, 6]),
        (["Day-14", "Day-7"], None),
        (["Day14", "Month3"], None),
        (["Baseline", "Week1"], None),
        (["C1D8", "C2D1"], None),
        (["V1", "V01"], None),
        (["pre", "post"], None),
        (["-14", "-7", "1.5"], [-14, -7, 1.5]),
        (["1.0", "1.5"], [1, 1.5]),
        (["W08", "W01"], [8, 1]),
        (["Hour1.0", "Hour1.5"], None),
        (["Day.7", "Day0", "Day14"], None),
        (["h05", "h1", "h2"], None),
        (["2024-01-15", "2024-02-15"], None),
        (["X01.02.2024", "X01.03.2024"], None),
        (["1:15", "1:30"], None),
        (["h0,25", "h0,5"], None),
    ],
)
def test_visits_from_names(names, times):
    visits = fu.to_long({name: [0.0] for name in names}, names)["visit"]
    assert visits.tolist() == (times or names)
    assert times or visits.dtype == pd.CategoricalDtype(names, ordered=True)


def test_stated_times():
    assert fu.to_long(WIDE, WEEKS, times=np.array([7, 28, 56]))["visit"].tolist() == [7, 28, 56] * 2
    assert list(fu.to_long(WIDE, WEEKS, times=["z", "y", "x"])["visit"].cat.categories) == ["z", "y", "x"]


def test_a_visit_that_nobody_attended_leaves_numbers():
    assert fu.to_long(WIDE.assign(Week4=None), WEEKS)["outcome"].dtype == float


@pytest.mark.parametrize(
    "options",
    [
        {"visit": "id"},
        {"subject": "id"},
        {"visit": "y", "outcome": "y"},
        {"times": [1, 2]},
        {"times": [1, 1, 2]},
        {"times": [1, nan, 2]},
        {"columns": []},
        {"columns": ["Week1", "Week1"]},
        {"columns": ["Week2"]},
    ],
)
def test_to_long_refuses(options):
    with pytest.raises(fu.FollowupError):
        fu.to_long(WIDE, **{"columns": WEEKS, **options})


def test_describe_by_hand():
    table = fu.describe({"y": [1, 2, 4, 8, nan], "arm": list("aabbb"), "id": ["01", "02", "03", "04", "05"]})
    assert list(table) == ["variable", "n", "missing", "min", "q1", "median", "q3", "max", "mean", "sd"]
    assert table.to_numpy().tolist() == [["y", 4, 1, 1, 1.75, 3, 5, 8, 3.75, pytest.approx((115 / 12) ** 0.5)]]


def test_groups_keep_their_order_and_missing_labels():
    arm = pd.Categorical(["active", None, "placebo", "active"], categories=["placebo", "unused", "active"])
    table = fu.describe({"mean": arm, "y": [1, 5, nan, 3]}, by="mean")
    assert table["mean_group"].tolist() == ["placebo", "active", nan]
    np.testing.assert_array_equal(table[["n", "missing", "mean"]], [[0, 1, nan], [2, 0, 2], [1, 0, 5]])


@given(
    st.lists(st.tuples(st.sampled_from(["a", "b", None]), st.sampled_from([1, 2, nan]), st.integers(-9, 9)), min_size=1)
)
def test_describe_agrees_with_pandas(rows):
    frame = pd.DataFrame(rows, columns=["arm", "week", "y"], index=[0] * len(rows))
    expected = frame.groupby(["arm", "week"], dropna=False)["y"].agg(["count", "min", "median", "max", "mean", "std"])
    table = fu.describe(frame, "y", by=["arm", "week"])
    np.testing.assert_allclose(table[["n", "min", "median", "max", "mean", "sd"]], expected, atol=1e-12)


@pytest.mark.parametrize(
    "cells", [["a", None, "a"], ["007", None, "7"], pd.Categorical([1, None, 2]), pd.to_datetime([0, None, 1])]
)
def test_a_named_column_of_labels_gets_its_counts(cells):
    table = fu.describe({"x": cells, "y": [1, 2, 3]}, ["x", "y"])
    assert table[["variable", "n", "missing"]].to_numpy().tolist() == [["x", 2, 1], ["y", 3, 0]]
    assert table.loc[0, "min":].isna().all()


def test_a_stray_cell_is_quoted_once():
    with pytest.raises(fu.DataError, match=r"has '<5' \(row 1\) and 2 more"):
        fu.describe({"y": ["<5", "<5", "<5", "7"]}, "y")


@pytest.mark.parametrize("stray", ["<5", "ND", np.inf])
def test_a_stray_cell_is_never_passed_over(stray):
    data = {"x": [1, 2, 3, 4], "y": [1.5, stray, None, 2]}
    with pytest.raises(fu.DataError, match=rf"'y'.*'{stray}' \(row 2\)"):
        fu.describe(data, "y")
    with pytest.warns(fu.FollowupWarning, match=rf"'{stray}' \(row 2\)"):
        table = fu.describe(data)
    np.testing.assert_array_equal(table[["n", "missing", "mean"]], [[4, 0, 2.5], [3, 1, nan]])


@pytest.mark.filterwarnings("error")
def test_ids_dates_and_doses_are_not_taken_for_damaged_numbers():
    data = {"id": ["101-003", "101-004"], "day": ["2024-01-03", "31.01.2024"], "dose": ["5 mg", "10 mg"], "y": [1, 2]}
    assert fu.describe(data)["variable"].tolist() == ["y"]


@pytest.mark.parametrize("twin", ["placebo", "Placebo ", "Placebo."])
def test_labels_that_look_like_one(twin):
    data = {"arm": ["Placebo", "Drug", twin], "y": [1, 2, 3]}
    with pytest.raises(fu.DataError, match=rf"'Placebo' \(row 1\), '{twin}' \(row 3\)"):
        fu.describe(data, by="arm")
    with pytest.warns(fu.FollowupWarning, match="look like one"):
        fu.describe(data)
