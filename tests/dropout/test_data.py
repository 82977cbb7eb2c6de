"""The same trial written down in different ways, and trials that cannot be imputed."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from dropout import dense
from dropout.dense import ANCOVA, MODEL, VISITS, trial
from numpy.testing import assert_allclose

import followup as fu

DATA = trial()
NUMBERS = ["estimate", "std_error"]


def means(data, formula=MODEL, **options):
    return dense.means(data, formula, **({"strategy": "jump-to-reference"} | options))


def effects(data, formula=MODEL, analysis=ANCOVA, **options):
    return means(data, formula, **options).analyze(analysis).contrasts()[NUMBERS].to_numpy()


@pytest.fixture(scope="module")
def expected():
    return effects(DATA)


REWRITTEN = {
    "no rows for missed visits": lambda: DATA.dropna(),
    "shuffled, with a repeated index": lambda: DATA.sample(frac=1, random_state=1).set_axis([0] * len(DATA)),
    "missed visits without covariates": lambda: DATA.assign(
        x=DATA.x.mask(DATA.y.isna()), arm=DATA.arm.mask(DATA.y.isna())
    ),
    "ids with leading zeros": lambda: DATA.assign(subject=["0" * (i % 2) + str(i // 2) for i in DATA.subject]),
    "visits as text": lambda: DATA.assign(visit=[f"VISIT{week + 7}" for week in DATA.week]),
    "a declared visit that nobody attended": lambda: DATA.assign(
        visit=DATA.visit.cat.set_categories(["V1", "V2", "V2b", "V3", "V4"])
    ),
    "gaps in a column that is not used": lambda: DATA.assign(note=np.nan, tags=[[1]] * len(DATA)),
    "polars": lambda: pl.DataFrame(DATA.dropna().astype({"visit": str}).to_dict("list")),
}


@pytest.mark.parametrize("name", REWRITTEN)
def test_the_layout_of_the_table_changes_nothing(expected, name):
    imputed = means(REWRITTEN[name]())
    assert_allclose(imputed.analyze(ANCOVA).contrasts()[NUMBERS], expected, rtol=1e-5)
    assert imputed.completed()[["subject", "arm", "visit", "x", "y"]].notna().sum().tolist() == [240] * 5


@pytest.mark.parametrize(("scale", "offset"), [(1e6, 0), (1e-6, 0), (1, 1e8)])
def test_units_change_nothing(expected, scale, offset):
    assert_allclose(effects(DATA.assign(y=DATA.y * scale + offset, x=DATA.x + 2000)) / scale, expected, rtol=1e-4)


def test_a_numeric_arm_and_columns_derived_from_the_arm_and_the_visit():
    data = DATA.assign(treat=np.where(DATA.arm == "active", 1, -1)).dropna()
    data["exposure"] = (data.treat > 0) * data.week
    expected = effects(data, "y ~ x + arm * week + us(visit | subject)")
    numeric = {"arm": "treat", "reference": "-1", "analysis": "y ~ treat + x"}
    assert_allclose(effects(data, "y ~ x + treat * week + us(week | subject)", **numeric), expected, rtol=1e-5)
    assert_allclose(effects(data, "y ~ x + treat + week + exposure + us(visit | subject)"), expected, rtol=1e-5)


def test_a_dose_that_varies_within_the_active_arm_is_lost_in_the_reference_arm():
    data = DATA.assign(dose=(DATA.arm == "active") * DATA.x, rare=(DATA.subject == 40) * 1.0)
    assert_allclose(effects(data, f"{MODEL} + dose + rare"), effects(data, f"{MODEL} + arm:x + rare"), rtol=1e-5)
    assert list(means(data, f"{MODEL} + dose + rare").moved) == ["arm", "dose"]


def test_a_column_that_hides_an_interaction_with_the_arm_is_refused():
    data = DATA.assign(product=np.where(DATA.arm == "active", 1, -1) * DATA.x)
    with pytest.raises(fu.FormulaError, match="'x' and 'product', one is the other times a code for arm"):
        means(data, f"{MODEL} + product")
    at_random = {"strategy": "missing-at-random"}
    assert_allclose(
        effects(data, f"{MODEL} + product", **at_random), effects(data, f"{MODEL} + arm:x", **at_random), 1e-5
    )


def test_a_covariate_that_varies_is_never_guessed():
    data = DATA.assign(dose=np.random.default_rng(1).normal(size=len(DATA)))
    events = {subject: (position, "jump-to-reference") for subject, position in dense.dropouts(data).items()}
    formula = f"{MODEL} + dose"
    assert_allclose(means(data, formula).completed().y, dense.complete(data, events, formula).y, atol=1e-5)
    with pytest.raises(fu.DataError, match=r"'dose' varies within subjects.*such as subject \d+ at visit V"):
        means(data.dropna(), formula)
    imputed = means(data.dropna())
    assert imputed.completed().dose.isna().tolist() == data.y.isna().tolist()
    with pytest.raises(fu.DataError, match="'dose' varies within subjects"):
        imputed.analyze("y ~ arm + dose")


def test_a_column_recorded_at_one_visit_is_not_spread_over_the_export():
    data = DATA.assign(scan=DATA.x.where(DATA.visit == "V1")).dropna(subset="y")
    assert means(data).completed().query("visit != 'V1'").scan.isna().all()


def test_subjects_without_a_covariate_or_an_arm_are_left_out_and_counted():
    data = DATA.assign(x=DATA.x.mask(DATA.subject.isin([2, 40])), arm=DATA.arm.mask(DATA.subject == 5))
    imputed = means(data)
    assert imputed.exclusions.subjects_by_reason == {"with no arm": 1, "with no x": 2}
    assert (imputed.exclusions.rows_used, imputed.exclusions.rows_left_out) == (228, 12)
    assert_allclose(imputed.analyze().contrasts()[NUMBERS], effects(DATA[~DATA.subject.isin([2, 5, 40])]), rtol=1e-6)


def test_a_subject_who_has_only_a_baseline_row_is_imputed():
    data = DATA.assign(y=DATA.y.mask(DATA.subject == 40))
    baseline = data.query("visit == 'V1'").assign(visit="V0", y=np.nan)
    imputed = means(pd.concat([baseline, data.dropna().astype({"visit": str})]))
    assert imputed.exclusions.rows_by_reason == {"at a visit with no outcome": 60}
    assert_allclose(imputed.analyze().contrasts()[NUMBERS], effects(data), rtol=1e-6)


def test_a_visit_that_the_covariates_reproduce_gets_no_test_of_rounding_errors():
    data = DATA.assign(start=DATA.groupby("subject").y.transform("first"))
    for imputed in (means(data), dense.draws(data)):
        assert imputed.analyze("y ~ arm + start").contrasts().p_value.isna().tolist() == [True, False, False, False]


def test_one_visit_after_baseline():
    data = DATA.query("visit == 'V4'")
    formula = "y ~ arm + x + us(visit | subject)"
    expected = fu.fit(ANCOVA, data).contrasts("arm", reference="placebo")
    assert_allclose(effects(data, formula, strategy="missing-at-random")[:, 0], expected.estimate)
    completed = means(data, formula).completed().query("imputed")
    assert_allclose(completed.y, fu.fit(ANCOVA, data).predict(completed.assign(arm="placebo")).estimate)


def test_a_level_that_one_subject_holds():
    loner = next(subject for subject, position in dense.dropouts(DATA).items() if subject > 30 and position > 0)
    data = DATA.assign(site=np.where(DATA.subject == loner, "A", np.where(DATA.subject % 2, "B", "C")))
    formula, analysis = f"{MODEL} + site", "y ~ arm + x + site"
    events = {subject: (position, "jump-to-reference") for subject, position in dense.dropouts(data).items()}

    def estimate(rows):
        last = dense.complete(rows, events, formula).query("visit == 'V4'")
        return fu.fit(analysis, last).contrasts("arm", reference="placebo").estimate[0]

    assert_allclose(effects(data, formula, analysis)[3], [estimate(data), dense.jackknife(data, estimate)], rtol=1e-4)
    assert np.isfinite(effects(data, formula, analysis, resampling="bootstrap", resamples=20, seed=1)).all()
    with pytest.warns(fu.FollowupWarning, match="No standard error for"):
        assert means(data, formula).analyze(analysis).coefficients().query("term == 'site[T.B]'").std_error.isna().all()


def test_a_level_whose_mean_is_unknown_says_exactly_why():
    data = DATA.assign(y=DATA.y.mask(DATA.subject == 1), site=np.where(DATA.subject == 1, "A", "B"))
    with pytest.raises(fu.DataError, match="Cannot impute subject 1: nobody with site 'A' has an outcome"):
        means(data, f"{MODEL} + site")
    data.loc[data.subject == 2, "site"] = "A"
    with pytest.raises(fu.DataError, match=r"In the jackknife, without subject 2, .* subject 1 at visit V1"):
        means(data, f"{MODEL} + site")


def test_an_empty_cell_and_a_covariance_that_nobody_shows_are_refused():
    empty = DATA.assign(y=DATA.y.mask((DATA.arm == "placebo") & (DATA.visit == "V4")))
    with pytest.raises(fu.DataError, match=r"do not determine the mean assumed for subject \d+ at visit V4"):
        means(empty)
    apart = DATA.assign(y=DATA.y.mask(DATA.visit == np.where(DATA.subject % 2, "V1", "V2")))
    with pytest.raises(fu.ConvergenceError, match="No subject has outcomes at V1 and V2"):
        means(apart)
    with pytest.warns(fu.FollowupWarning, match="Used cs in place of us"):
        assert_allclose(effects(apart, fallback="cs"), effects(apart, structure="cs"))


def test_visits_need_an_order(expected):
    order = ["Day 10", "Week 2", "Month 3", "End"]
    data = DATA.assign(visit=DATA.visit.astype(str).map(dict(zip(VISITS, order, strict=True))))
    with pytest.raises(fu.DataError, match="visit_order"):
        means(data)
    assert_allclose(effects(data, visit_order=order), expected, rtol=1e-6)


def test_a_transformed_outcome_is_imputed_and_shifted_on_its_own_scale():
    data = DATA.assign(level=np.exp(DATA.y)).drop(columns="y")
    imputed = means(data, MODEL.replace("y ~", "log(level) ~"))
    plain = means(DATA)
    assert_allclose(imputed.analyze(delta=1).contrasts()[NUMBERS], plain.analyze(delta=1).contrasts()[NUMBERS], 1e-6)
    assert_allclose(imputed.completed().level, np.exp(plain.completed().y), rtol=1e-6)
    assert_allclose(imputed.completed()["log(level)"], plain.completed().y, atol=1e-6)
    with pytest.raises(fu.OptionError, match="linear in the imputed outcome"):
        imputed.analyze("level ~ arm")


def test_awkward_names_do_not_clash():
    names = {"arm": "study arm", "visit": "estimate", "x": "imputed", "y": "total score"}
    formula = "`total score` ~ imputed * estimate + `study arm` * estimate + us(estimate | subject)"
    imputed = means(DATA.rename(columns=names), formula, arm="study arm")
    table = imputed.analyze().contrasts()
    assert table.estimate_.tolist() == VISITS
    assert_allclose(table[NUMBERS], effects(DATA))
    assert imputed.completed().imputed_.sum() == DATA.y.isna().sum()


def test_the_result_does_not_change_with_the_table():
    data = DATA.copy()
    imputed = means(data)
    data.loc[:, ["x", "y"]] = 0.0
    assert_allclose(imputed.analyze(ANCOVA).contrasts()[NUMBERS], effects(DATA))


def test_the_events_of_a_result_can_be_given_back(expected):
    events = means(DATA).events()
    assert_allclose(effects(DATA, events=events.astype(str), strategy="missing-at-random"), expected)
    assert_allclose(effects(DATA, events=events[["subject"]]), expected)
    assert_allclose(effects(DATA, events=events[["subject", "visit"]].assign(reason="moved")), expected)
    assert "2 dropouts without an event" in repr(means(DATA, events=events.iloc[2:]))
    assert_allclose(effects(DATA, events=events.iloc[:0]), effects(DATA, strategy="missing-at-random"))


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ({"subject": [1, 1], "visit": ["V2", "V3"]}, "Subject 1 has several rows"),
        ({"subject": [999], "visit": ["V2"]}, "subject '999' is not in the data"),
        ({"subject": [1], "visit": ["V9"]}, "visit has no level 'V9'"),
        ({"subject": [1, None], "visit": ["V2", "V2"]}, "Row 2 has no subject"),
        ({"subject": [1], "visit": ["V2"], "strategy": ["jump"]}, "no strategy 'jump'"),
        ({"subject": [1], "visit": ["V2"], "stratgy": ["JR"]}, "no column 'strategy', but there is 'stratgy'"),
        ({"subject": [1], "AVISIT": ["V2"], "strategy": ["JR"]}, "no column 'visit'"),
        ({"id": [1], "visit": ["V2"]}, "table of events: .*no column 'subject'"),
    ],
)
def test_bad_events_are_refused(events, message):
    with pytest.raises(fu.FollowupError, match=message):
        means(DATA, events=events)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": None}, "jump-to-reference needs to know the reference arm"),
        ({"reference": "Placebo"}, "Did you mean 'placebo'"),
        ({"arm": "week"}, "Give each subject one week"),
        ({"arm": "group"}, "no column 'group'"),
        ({"formula": "y ~ arm * visit"}, "needs a covariance term"),
        ({"formula": "y ~ x * visit + us(visit | subject)"}, "does not depend on 'arm'"),
        ({"method": "reml"}, "bayes, conditional-mean"),
        ({"imputations": 10}, 'imputations goes with method="bayes"'),
        ({"resamples": 10}, 'resampling="bootstrap"'),
        ({"method": "bayes", "resampling": "jackknife"}, 'method="conditional-mean"'),
        ({"method": "bayes", "imputations": 1}, "at least 2"),
        ({"method": "bayes", "imputations": 10**9}, "past the limit"),
        ({"resampling": "bootstrap", "strata": "week"}, "one value of 'week' for each subject"),
        ({"resampling": "bootstrap", "strata": "x"}, "alone in their stratum"),
        ({"weights": "x"}, "a missed visit has no weight"),
        ({"missing": "complete"}, "nothing to impute"),
        ({"stratgy": "JR"}, "Did you mean 'strategy'"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(fu.FollowupError, match=message):
        means(DATA, **options)


def test_a_jackknife_past_the_limit_is_refused():
    with pytest.raises(fu.LimitError, match='Use resampling="bootstrap"'):
        means(trial(n=25_001))


def test_one_arm_and_own_times_are_refused():
    with pytest.raises(fu.DataError, match="has only 'placebo'"):
        means(DATA.query("arm == 'placebo'"))
    days = DATA.assign(day=7 * DATA.week + DATA.subject / 100)
    with pytest.raises(fu.DataError, match="a missed visit has no known time"):
        means(days, "y ~ arm * day + sp_exp(day | subject)")


def test_an_event_at_a_visit_without_outcomes_needs_its_place():
    def first_affected(label, **options):
        data = pd.concat([DATA.astype({"visit": str}), DATA.query("visit == 'V1'").assign(visit=label, y=np.nan)])
        return means(data, events={"subject": [50], "visit": [label]}, **options).events().visit.item()

    with pytest.raises(fu.DataError, match="'Early end' has no outcomes, and its label does not place it"):
        first_affected("Early end")
    assert first_affected("Early end", visit_order=["V1", "V2", "Early end", "V3", "V4"]) == "V3"
    assert (first_affected("V0"), first_affected("V3.5")) == ("V1", "V4")


def test_a_yes_or_no_column_that_hides_an_interaction_is_refused_but_not_a_rare_trait():
    data = DATA.assign(male=DATA.subject % 3 == 0, treated_male=(DATA.subject % 3 == 0) & (DATA.arm == "active"))
    with pytest.raises(fu.FormulaError, match="'treated_male' and 'male'"):
        means(data, f"{MODEL} + male + treated_male")
    data = DATA.assign(site=np.where(DATA.subject.isin([1, 2, 40]), "A", "B"), rare=(DATA.subject == 40) * 1.0)
    assert list(dense.draws(data, f"{MODEL} + site + rare", strategy="JR").moved) == ["arm"]


def test_the_columns_that_follow_the_arm_are_shown():
    assert "the arm decides dose" in repr(means(DATA.assign(dose=(DATA.arm == "active") * DATA.x), f"{MODEL} + dose"))


def test_a_percent_change_keeps_its_baseline_at_visits_without_a_row():
    outcome = "I(100 * (y - x) / x)"
    imputed = means(DATA.dropna(), f"{outcome} ~ arm * visit + us(visit | subject)")
    assert_allclose(imputed.completed().x, DATA.x)
    expected = effects(DATA.assign(y=100 * (DATA.y - DATA.x) / DATA.x), "y ~ arm * visit + us(visit | subject)")
    assert_allclose(imputed.analyze(f"{outcome} ~ arm + x").contrasts()[NUMBERS], expected, rtol=1e-6)


def test_names_may_come_as_arrays():
    data = DATA.assign(half=DATA.subject % 2 == 0, third=DATA.subject % 3)
    tables = [
        means(data, resampling="bootstrap", resamples=5, seed=1, strata=kind(["half", "third"]))
        .analyze("y ~ arm * half")
        .contrasts(by=kind(["half", "visit"]))
        for kind in (list, np.array, pd.Index)
    ]
    assert all(table.equals(tables[0]) for table in tables)


def test_a_baseline_row_may_hold_another_dose():
    data = DATA.assign(dose=(DATA.arm == "active") * DATA.x).astype({"visit": str})
    baseline = data.query("visit == 'V1'").assign(visit="Baseline", y=np.nan, dose=0.0)
    formula, rows = f"{MODEL} + dose", pd.concat([baseline, data.dropna()])
    assert_allclose(effects(rows, formula), effects(data, formula), rtol=1e-6)
    with pytest.raises(fu.DataError, match=r"'dose' varies within subjects"):
        means(rows.query("subject != 40 or visit == 'Baseline'"), formula)
