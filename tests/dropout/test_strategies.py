"""Imputed values against the slow dense version."""

import numpy as np
import pandas as pd
import pytest
from dropout import dense
from dropout.dense import ANCOVA, BY_ARM, MODEL, STRATEGIES, means, trial
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import followup as fu

QUICK = {"resampling": "bootstrap", "resamples": 2, "seed": 0}  # where only the imputed values matter


@pytest.mark.parametrize("formula", [MODEL, BY_ARM, MODEL.replace("us(", "ar1h(")])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_conditional_means_follow_the_published_formulas(strategy, formula):
    data = trial(n=50, arms=3, gaps=0.15)
    events = {subject: (position, strategy) for subject, position in dense.dropouts(data).items()}
    completed = means(data, formula, strategy=strategy, **QUICK).completed()
    assert_allclose(completed.y, dense.complete(data, events, formula).y, atol=1e-5)
    assert completed.imputed.tolist() == data.y.isna().tolist()


@settings(max_examples=10)
@given(st.integers(0, 10_000), st.sampled_from([MODEL, BY_ARM]))
def test_any_table_of_events_with_outcomes_after_them(seed, formula):
    data, rng = trial(n=60, seed=seed, gaps=0.15), np.random.default_rng(seed)
    events = {}
    for subject in rng.choice(data.subject.unique(), 35, replace=False):
        strategy = STRATEGIES[rng.integers(5)]
        events[subject] = (rng.integers(strategy == "last-mean", 4), strategy)
    completed = means(data, formula, events=dense.as_table(events), **QUICK).completed()
    assert_allclose(completed.y, dense.complete(data, events, formula).y, atol=1e-4)


def test_outcomes_after_the_event_leave_the_model_and_stay_in_the_analysis():
    data = trial()
    subject = data.dropna().query("arm == 'active'").groupby("subject").size().idxmax()
    events = pd.DataFrame({"subject": [subject], "visit": ["V4"]})
    changed = data.assign(y=data.y + 50 * ((data.subject == subject) & (data.visit == "V4")))
    before, after = (means(rows, strategy="jump-to-reference", events=events) for rows in (data, changed))
    assert_allclose(after.fit.beta, before.fit.beta, atol=1e-9)
    assert_allclose(after.completed().y - before.completed().y, (changed.y - data.y).fillna(0), atol=1e-8)
    assert after.analyze().contrasts().estimate[3] > before.analyze().contrasts().estimate[3] + 1
    assert after.summary().observed_after_event.sum() == 1
    assert_allclose(after.with_strategy("MAR").fit.beta, fu.fit(MODEL, changed).beta, atol=1e-6)


@pytest.mark.parametrize("strategy", STRATEGIES[1:])
def test_a_gap_before_the_event_is_missing_at_random_and_not_shifted_unless_asked(strategy):
    data = trial(gaps=0)
    subject = data.dropna().query("arm == 'active'").groupby("subject").size().idxmax()
    data.loc[(data.subject == subject) & data.visit.isin(["V2", "V4"]), "y"] = np.nan
    at_random = means(data, **QUICK)
    imputed = at_random.with_strategy(strategy)

    def course(result, **options):
        return result.completed(**options).query("subject == @subject", local_dict={"subject": subject}).y.to_numpy()

    assert_allclose(course(imputed)[:3], course(at_random)[:3], atol=1e-10)
    assert abs(course(imputed)[3] - course(at_random)[3]) > 0.1
    assert_allclose(course(imputed, delta=3) - course(imputed), [0, 0, 0, 3], atol=1e-10)
    assert_allclose(course(imputed, delta=3, shift_gaps=True) - course(imputed), [0, 3, 0, 3], atol=1e-10)


def test_the_reference_arm_is_missing_at_random_under_reference_based_strategies():
    imputed = means(trial(), BY_ARM, **QUICK)
    at_random = imputed.completed().query("arm == 'placebo'").y
    for strategy in STRATEGIES[1:4]:
        assert_allclose(imputed.with_strategy(strategy).completed().query("arm == 'placebo'").y, at_random, atol=1e-10)


def test_dropout_before_the_first_visit():
    data = trial()
    subject = data.query("arm == 'active'").subject.iloc[0]
    data.loc[data.subject == subject, "y"] = np.nan
    imputed = means(data, strategy="copy-increments")
    expected = fu.fit(MODEL, data).predict(data[data.subject == subject].assign(arm="placebo")).estimate
    assert_allclose(imputed.completed().query("subject == @subject").y, expected, atol=1e-6)
    assert imputed.exclusions.subjects_used == 60
    assert imputed.compare().strategy.unique().tolist() == STRATEGIES[:4]
    with pytest.raises(fu.DataError, match=f"last-mean needs a visit before the event, but subject {subject} "):
        imputed.with_strategy("last-mean")


@pytest.mark.parametrize("formula", [MODEL, BY_ARM])
def test_the_jackknife_equals_starting_afresh_without_each_subject(formula):
    data = trial(n=35)  # enough completers to be replaced by pseudo-subjects
    data.loc[data.subject == 3, "y"] = np.nan
    events = {subject: (position, "jump-to-reference") for subject, position in dense.dropouts(data).items()}

    def estimates(rows):
        completed = dense.complete(rows, events, formula)
        fit = fu.fit(ANCOVA, completed.query("visit == 'V4'"))
        return [*dense.ancova(completed)[0], *fit.means("arm").estimate]

    analysis = means(data, formula, strategy="jump-to-reference").analyze(ANCOVA)
    found = pd.concat([analysis.contrasts(), analysis.means().tail(2)])
    assert_allclose(found.estimate, estimates(data), atol=1e-6)
    assert_allclose(found.std_error, dense.jackknife(data, estimates), rtol=1e-4)


def test_the_bootstrap_keeps_its_strata_and_equals_starting_afresh():
    data = trial().assign(sex=lambda rows: np.where(rows.subject % 3, "F", "M"))
    options = {"strategy": "copy-reference", "resampling": "bootstrap", "resamples": 8, "strata": "sex"}
    imputed = means(data, seed=5, **options)
    subjects, estimates = data.drop_duplicates("subject"), []
    for counts in imputed.parameters.resamples.drawn[1:]:
        chosen = subjects.iloc[np.repeat(np.arange(60), counts)]
        assert chosen.value_counts(["arm", "sex"]).to_dict() == subjects.value_counts(["arm", "sex"]).to_dict()
        rows = pd.concat([data[data.subject == old].assign(subject=new) for new, old in enumerate(chosen.subject)])
        events = {subject: (position, "copy-reference") for subject, position in dense.dropouts(rows).items()}
        estimates.append(dense.ancova(dense.complete(rows.reset_index(drop=True), events))[0])
    table = imputed.analyze(ANCOVA).contrasts()
    assert_allclose(table.std_error, np.std(estimates, axis=0, ddof=1), rtol=1e-4)
    assert table.equals(means(data, seed=5, **options).analyze(ANCOVA).contrasts())
    assert not table.equals(means(data, seed=6, **options).analyze(ANCOVA).contrasts())


def test_at_random_conditional_means_give_the_estimate_of_the_mmrm():
    data = trial(arms=3)
    expected = fu.fit(MODEL, data).contrasts("arm", by="visit", reference="placebo")
    found = means(data).analyze().contrasts()
    assert list(found.columns) == list(expected.columns)
    assert found[["contrast", "visit"]].equals(expected[["contrast", "visit"]])
    assert_allclose(found.estimate, expected.estimate, atol=1e-6)


def test_strategies_side_by_side_are_those_imputed_one_by_one():
    data = trial()
    table = means(data).compare(ANCOVA, strategies=["JR", "copy increments"], delta=1, level=0.9)
    for strategy in ("jump-to-reference", "copy-increments"):
        alone = means(data, strategy=strategy).analyze(ANCOVA, delta=1).contrasts(level=0.9)
        found = table[table.strategy == strategy].drop(columns="strategy").reset_index(drop=True)
        pd.testing.assert_frame_equal(found, alone)
