"""Tables as users have them: each gives the clean table's result, or an error that names the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trials import FORMULA, assert_same, trial

import followup as fu
from followup.design.factors import by_number

DATA = trial()
FIT = fu.fit(FORMULA, DATA)


@given(st.integers(0, 10**6))
def test_shuffled_rows_with_a_repeated_index_give_the_same_fit_and_line_up(seed):
    order = np.random.default_rng(seed).permutation(len(DATA))
    shuffled = DATA.iloc[order].set_axis(np.arange(len(DATA)) % 7)
    fit = fu.fit(FORMULA, shuffled)
    assert_same(fit.coefficients(), FIT.coefficients())
    for kind in ("raw", "pearson", "normalized"):
        np.testing.assert_allclose(fit.residuals(kind), FIT.residuals(kind).to_numpy()[order], atol=1e-6)
    shuffled["fitted"], shuffled["residual"] = fit.predict()["estimate"], fit.residuals()
    np.testing.assert_allclose(shuffled["fitted"] + shuffled["residual"], shuffled["y"])


def test_ids_with_leading_zeros_stay_apart():
    ids = DATA["id"].map(lambda number: "00" * (number % 2) + str(number // 2))
    fit = fu.fit(FORMULA, DATA.assign(id=ids))
    assert fit.n_subjects == FIT.n_subjects
    assert fit.loglik == pytest.approx(FIT.loglik)


@pytest.mark.parametrize("dtype", [str, object, "category"])
def test_numbered_visits_are_ordered_by_number(dtype):
    data = trial(visits=11)
    labels = data["visit"].str.replace("V", "VISIT").astype(dtype)
    fit = fu.fit("y ~ visit + ar1(visit | id)", data.assign(visit=labels))
    assert list(fit.covariance.index) == [f"VISIT{number}" for number in range(1, 12)]
    assert fit.means("visit")["visit"].tolist() == list(fit.covariance.index)
    assert "VISIT9, VISIT10, VISIT11" in repr(fit)
    assert fit.loglik == pytest.approx(fu.fit("y ~ C(week) + ar1(week | id)", data).loglik)


@pytest.mark.parametrize(
    "labels",
    [
        ["Day -7", "Day 1", "Day 14"],
        ["Visit-1", "Visit-2", "Visit-10"],
        ["1 week", "2 weeks", "12 weeks"],
        ["HAMD17_W2", "HAMD17_W10", "HAMD17_W11"],
        ["Month 0.5", "Month 1", "Month 12"],
        ["W10", "W12", "W100"],
        ["2", "10", "11"],
    ],
)
def test_labels_that_differ_in_one_number_are_ordered(labels):
    assert by_number(sorted(labels, reverse=True)) == labels


@pytest.mark.parametrize(
    "labels", [["Day 14", "Month 3"], ["Baseline", "Week 2"], ["C1D8", "C2D1"], ["V1", "V01"], ["V1.2", "V1.10"]]
)
def test_other_labels_give_no_order(labels):
    assert by_number(labels) is None


def test_visits_without_a_plain_order_need_one_only_where_it_matters():
    order = ["Baseline", "Week 2", "Month 3", "End"]
    named = DATA.assign(visit=DATA["visit"].map(dict(zip(["V1", "V2", "V3", "V4"], order, strict=True))))
    formula = FORMULA.replace("us(", "ar1(")
    expected = fu.fit(formula, DATA).loglik
    for table in (named, named.astype({"visit": "category"})):
        with pytest.raises(fu.DataError, match=r"ar1 depends on the order.*visit_order"):
            fu.fit(formula, table)
    assert fu.fit(formula, named, visit_order=order).loglik == pytest.approx(expected)
    ordered = named.assign(visit=pd.Categorical(named["visit"], order, ordered=True))
    assert fu.fit(formula, ordered).loglik == pytest.approx(expected)
    assert fu.fit(FORMULA, named).loglik == pytest.approx(FIT.loglik)
    with pytest.raises(fu.OptionError, match="lacks 'End'"):
        fu.fit(formula, named, visit_order=order[:3])


@pytest.mark.parametrize("declared_by", ["category", "empty rows"])
def test_a_visit_that_nobody_attended_keeps_its_lag_and_has_no_column(declared_by):
    data = DATA.assign(y=DATA["y"].mask(DATA["visit"] == "V2"), step=DATA["visit"].str[1:].astype(int))
    if declared_by == "category":
        data = data.astype({"visit": "category"}).dropna()
    fit = fu.fit("y ~ arm * visit + ar1(visit | id)", data)
    assert not any("V2" in term for term in fit.coefficients()["term"])
    assert fit.correlation.loc["V1", "V3"] == pytest.approx(fit.correlation.loc["V3", "V4"] ** 2)
    assert fit.loglik == pytest.approx(fu.fit("y ~ arm * visit + sp_exp(step | id)", data).loglik)


@pytest.mark.parametrize("levels", [["Placebo", "drug"], ["Dose 10", "Dose 5"], ["b", "a"]])
def test_a_categorical_keeps_its_reference_level(levels):
    arm = pd.Categorical.from_codes((DATA["arm"] == "b").astype(int), levels)
    assert fu.fit("y ~ arm", DATA.assign(arm=arm)).coefficients()["term"][1] == f"arm[T.{levels[1]}]"


def test_two_rows_for_a_subject_and_visit_are_named():
    with pytest.raises(fu.DataError, match=r"Subject 2 has two rows at visit V2 \(rows 6 and 241\)"):
        fu.fit(FORMULA, pd.concat([DATA, DATA.iloc[[5]]]))


def test_a_subject_in_two_groups_is_named():
    data = DATA.assign(arm=DATA["arm"].mask(DATA.index == 5, "b"))
    with pytest.raises(fu.DataError, match=r"Subject 2 is in arm 'b' \(row 6\) and also in 'a'"):
        fu.fit("y ~ visit + us(visit | arm / id)", data)


def test_rows_and_subjects_left_out_are_counted():
    data = trial(dropout=None).assign(unused=np.nan)
    data.loc[data["id"] == 1, "y"] = np.nan
    data.loc[data["id"] == 2, "base"] = np.nan
    data.loc[8, "arm"] = None
    data.loc[12, "id"] = np.nan
    fit = fu.fit(FORMULA, data)
    assert fit.exclusions.rows_by_reason == {"with no y": 4, "with no id": 1, "with no base": 4, "with no arm": 1}
    assert fit.exclusions.subjects_by_reason == {"with no y": 1, "with no base": 1}
    assert (fit.n_subjects, fit.n_observations) == (58, 230)
    assert "left out 10" in repr(fit)
    assert_same(fit.coefficients(), fu.fit(FORMULA, data.drop(columns="unused").dropna()).coefficients())
    complete = fu.fit(FORMULA, data, missing="complete")
    assert complete.exclusions.subjects_by_reason["with a missed visit"] == 2
    assert complete.n_observations + complete.exclusions.rows_left_out == len(data)


@pytest.mark.parametrize("column", ["y", "base"])
@pytest.mark.parametrize("cell", ["<5", "ND", np.inf])
@pytest.mark.parametrize("dtype", [object, str, "category"])
def test_text_or_infinity_in_a_numeric_column_is_named(column, cell, dtype):
    values = DATA[column].astype(object).mask(DATA.index == 9, cell).astype(dtype).where(DATA[column].notna())
    if cell == np.inf and dtype is not object:
        values = values.astype(float)
    with pytest.raises(fu.DataError, match=rf"'{column}'.*{cell}'? \(row 10\)"):
        fu.fit(FORMULA, DATA.assign(**{column: values}))


@pytest.mark.parametrize("written", ["{:.1f}", "{:.1f} kg"])
def test_measurements_held_as_text_never_become_a_factor(written):
    with pytest.raises(fu.DataError, match=r"'base' holds .* numbers as text"):
        fu.fit(FORMULA, DATA.assign(base=DATA["base"].map(written.format)))


@pytest.mark.parametrize("twin", ["A", "a ", "a."])
def test_labels_that_look_alike_are_named(twin):
    with pytest.raises(fu.DataError, match=rf"both 'a' \(row 1\), '{twin}' \(row 3\)"):
        fu.fit(FORMULA, DATA.assign(arm=DATA["arm"].mask(DATA.index == 2, twin)))


def test_collinear_columns_are_named_and_means_keep_their_value():
    with pytest.warns(fu.FollowupWarning, match="twice"):
        fit = fu.fit(FORMULA + " + twice", DATA.assign(twice=2 * DATA["base"] - 1))
    table = fit.coefficients().set_index("term")
    assert table.loc["twice"].isna().all()
    assert_same(table.drop("twice"), FIT.coefficients())
    assert_same(fit.means("arm", by="visit"), FIT.means("arm", by="visit"))
    assert fit.means("arm", at={"twice": 0})["estimate"].isna().all()
    assert fit.loglik == pytest.approx(FIT.loglik)


@pytest.mark.parametrize(("arm", "visit"), [("a", "V1"), ("b", "V4"), ("a", "V3")])
def test_an_empty_cell_is_not_estimable_and_the_others_stand(arm, visit):
    data = DATA[(DATA["arm"] != arm) | (DATA["visit"] != visit)]
    with pytest.warns(fu.FollowupWarning, match="not estimable"):
        fit = fu.fit(FORMULA, data)
    means = fit.means("arm", by="visit").set_index(["arm", "visit"])
    assert means.index[means["estimate"].isna()].tolist() == [(arm, visit)]
    cells = fu.fit("y ~ base + cell + us(visit | id)", data.assign(cell=data["visit"] + data["arm"]))
    assert_same(means.dropna(), cells.means("cell"))
    assert fit.contrasts("arm", by="visit")["estimate"].isna().sum() == 1
    assert fit.anova().set_index("term").loc["arm:visit", "df_num"] == 2


@pytest.mark.parametrize(
    ("formula", "change"), [(FORMULA, {"arm": "z"}), ("y ~ C(week)", {"week": 99}), (FORMULA, {"visit": "V9"})]
)
def test_a_level_that_the_fit_never_saw_is_refused(formula, change):
    with pytest.raises(fu.DataError, match="never saw"):
        fu.fit(formula, DATA).predict(DATA.head(1).assign(**change))


def test_polars_strings_and_enums():
    frame = pl.DataFrame({name: column.to_list() for name, column in DATA.items()})
    assert_same(fu.fit(FORMULA, frame).coefficients(), FIT.coefficients())
    order = ["V2", "V1", "V4", "V3"]
    fit = fu.fit(FORMULA, frame.with_columns(pl.col("visit").cast(pl.Enum(order))))
    assert list(fit.covariance.columns) == order
    assert fit.loglik == pytest.approx(FIT.loglik)


def test_a_fit_does_not_change_with_its_table():
    data = DATA.copy()
    fit = fu.fit(FORMULA, data)
    data.loc[:, "base"] = 0.0
    assert_same(fit.means("arm"), FIT.means("arm"))
    with pytest.raises(ValueError, match="read-only"):
        fit.beta[0] = 1


def test_arrays_give_the_fit_of_the_formula():
    design = FIT.design
    y = np.where(design.layout.observed, design.y, np.nan)
    assert_same(fu.fit(y, design.X).coefficients(), FIT.coefficients())
    named = fu.fit(y=y, X=design.X, terms=design.terms, structure="ar1")
    assert named.coefficients()["term"].tolist() == list(design.terms)
    assert named.loglik == pytest.approx(fu.fit(FORMULA, DATA, structure="ar1").loglik)
    with pytest.raises(fu.DataError, match="shape"):
        fu.fit(y, design.X[:, :2])


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("y ~ C(row)", "coefficients; the limit"),
        ("y ~ 1 + ar1(row | id)", "visits; the limit"),
        ("y ~ 1 + us(visit | copy / id)", "covariance parameters; the limit"),
    ],
)
def test_requests_past_a_limit_are_refused(formula, cause):
    data = trial(n=200)
    with pytest.raises(fu.LimitError, match=cause):
        fu.fit(formula, data.assign(row=np.arange(len(data)), copy=data["id"]))


def test_empty_baseline_rows_change_nothing():
    baseline = DATA.drop_duplicates("id").assign(visit="Baseline", y=np.nan, w=0.0)
    data, formula = DATA.assign(w=1 + DATA["id"] % 3), FORMULA.replace("us(", "ar1(")
    fit = fu.fit(formula, pd.concat([baseline, data]), weights="w")
    assert_same(fit.coefficients(), fu.fit(formula, data, weights="w").coefficients())


@pytest.mark.parametrize("convert", [lambda days: days, lambda days: days.dt.date, lambda days: days.dt.to_period("D")])
def test_dates_order_themselves(convert):
    visits = convert(pd.Timestamp("2020-01-01") + pd.to_timedelta(DATA["week"], "W"))
    fit = fu.fit(FORMULA, DATA.assign(visit=visits).sample(frac=1, random_state=0), structure="ar1")
    assert fit.loglik == pytest.approx(fu.fit(FORMULA, DATA, structure="ar1").loglik)


def test_ids_written_once_a_subject_are_refused():
    with pytest.raises(fu.DataError, match="Write the id in every row"):
        fu.fit(FORMULA, DATA.assign(id=DATA["id"].mask(DATA["id"].duplicated())))


def test_long_codes_stay_apart():
    fit = fu.fit("y ~ C(code)", DATA.assign(code=2**60 + (DATA["arm"] == "b")))
    assert_same(fit.coefficients(), fu.fit("y ~ arm", DATA).coefficients())
