"""Bayesian imputations, the analyses of them, and Rubin's rules."""

import pickle

import numpy as np
import pandas as pd
import pytest
from dropout import dense
from dropout.dense import ANCOVA, BY_ARM, MODEL, draws, means, trial
from numpy.testing import assert_allclose
from scipy import stats

import followup as fu
from followup.dropout import filling

DATA = trial()
NUMBERS = ["estimate", "std_error", "df", "p_value"]


@pytest.fixture(scope="module")
def imputed():
    return draws(DATA, strategy="jump-to-reference")


def each(imputed, analysis, **options):
    return np.array([analysis(rows) for _, rows in imputed.completed(**options).groupby("imputation")])


def rubin(estimates, std_errors, complete_df):
    """Rubin (1987) and Barnard and Rubin (1999), in their own terms."""
    m, within, between = len(estimates), np.mean(std_errors**2), np.var(estimates, ddof=1)
    total, r = within + (1 + 1 / m) * between, (1 + 1 / m) * between / within
    old = (m - 1) * (1 + 1 / r) ** 2
    observed = (complete_df + 1) / (complete_df + 3) * complete_df * within / total
    df = old * observed / (old + observed)
    p_value = 2 * stats.t.sf(abs(np.mean(estimates)) / np.sqrt(total), df)
    pooled = [np.mean(estimates), np.sqrt(total), df, p_value]
    return pooled, old, (r + 2 / (old + 3)) / (r + 1), np.sqrt(between / m)


def test_ancova_and_rubins_rules_on_the_exported_data(imputed):
    estimates, std_errors, df = each(imputed, dense.ancova, delta=1.5)[:, :, 3].T
    pooled, old_df, fmi, mcse = rubin(estimates, std_errors, df[0])
    table = imputed.analyze(ANCOVA, delta=1.5).contrasts()
    assert_allclose(table.loc[3, [*NUMBERS, "fmi", "mcse"]].astype(float), [*pooled, fmi, mcse], rtol=1e-8)
    assert table.loc[0, ["fmi", "mcse", "mcse_p_value"]].tolist() == [0, 0, 0]  # nobody missed the first visit
    assert_allclose(imputed.analyze(ANCOVA, delta=1.5, df="rubin").contrasts().df[3], old_df)


@pytest.mark.parametrize("analysis", ["y ~ arm * x + sex", "I(y - x) ~ arm + dose", "abs(y) ~ arm + x"])
def test_means_and_contrasts_of_three_arms_with_covariates_that_the_imputation_lacks(analysis):
    data = trial(arms=3).assign(sex=lambda rows: np.where(rows.subject % 3, "F", "M"))
    data["dose"] = np.random.default_rng(1).normal(size=len(data))
    imputed = draws(data, imputations=5)

    def tables(result, **options):
        both = [result.means("arm", weights="proportional"), result.contrasts("arm", pairwise=True, **options)]
        return pd.concat([table.tail(3) for table in both])

    found = each(imputed, lambda rows: tables(fu.fit(analysis, rows.query("visit == 'V4'")))[NUMBERS[:3]])
    expected = [rubin(*found[:, row, :2].T, found[0, row, 2])[0] for row in range(6)]
    assert_allclose(tables(imputed.analyze(analysis), by="visit")[NUMBERS], expected, rtol=1e-5)


def test_subjects_without_an_analysis_covariate_are_counted():
    data = DATA.assign(age=(DATA.subject * 7 % 31).mask(DATA.subject < 4))
    analysis = (imputed := means(data)).analyze("y ~ arm + age")
    assert analysis.exclusions.subjects_by_reason == {"with no age": 3}
    assert analysis.notes[0].startswith("The imputation model lacks age")
    expected = fu.fit("y ~ arm + age", imputed.completed().query("visit == 'V4'")).contrasts("arm", reference="placebo")
    assert_allclose(analysis.contrasts().estimate[3], expected.estimate[0])


def test_mmrm_analysis_pools_a_fit_of_each_data_set(imputed):
    formula = "y ~ x + arm * visit + us(visit | subject)"
    own = imputed.analyze(lambda rows: fu.fit(formula, rows).contrasts("arm", by="visit", reference="placebo"))
    table = imputed.analyze(formula).contrasts()
    assert table[["contrast", "visit"]].equals(own.contrasts()[["contrast", "visit"]])
    assert_allclose(table[NUMBERS[:2]], own.contrasts()[NUMBERS[:2]], rtol=1e-5)
    assert_allclose(table.df, own.contrasts().df, rtol=1e-2)


@pytest.mark.parametrize("options", [{}, {"resampling": "bootstrap", "resamples": 10, "seed": 1}])
def test_a_saturated_mmrm_and_a_linear_function_equal_the_ancova_under_resampling(options):
    imputed = means(DATA, strategy="copy-reference", **options)
    expected = imputed.analyze(ANCOVA).contrasts()[NUMBERS]
    assert_allclose(imputed.analyze(MODEL).contrasts()[NUMBERS], expected, rtol=1e-6)
    own = imputed.analyze(lambda rows: dict(enumerate(dense.ancova(rows)[0])))
    assert_allclose(own.contrasts()[NUMBERS], expected, rtol=1e-6)


def responders(rows):
    last = rows[rows.visit == "V4"]
    shares = (last.y < -3).groupby(last.arm).agg(["mean", "size"])
    variance = (shares["mean"] * (1 - shares["mean"]) / shares["size"]).sum()
    return shares["mean"]["active"] - shares["mean"]["placebo"], np.sqrt(variance)


def test_a_responder_analysis_is_pooled_but_not_on_conditional_means(imputed):
    pooled, old_df, _, _ = rubin(*each(imputed, responders).T, 1e12)
    assert_allclose(imputed.analyze(responders).contrasts().loc[0, NUMBERS].astype(float), pooled, rtol=1e-6)
    assert_allclose(imputed.analyze(lambda rows: {"risk": responders(rows)}).contrasts().df, old_df)
    with pytest.raises(fu.OptionError, match="linear in the imputed outcome"):
        means(DATA).analyze(responders)


@pytest.mark.parametrize(
    "result", ["text", (1.0, -1.0), (1.0,), (1.0, np.nan), (1, 2, 3, 4), None, {}, pd.DataFrame({"a": [1]})]
)
def test_a_function_must_return_numbers(imputed, result):
    with pytest.raises(fu.OptionError, match="analysis function"):
        imputed.analyze(lambda rows: result)


@pytest.mark.parametrize("strategy", ["jump-to-reference", "copy-increments", "last-mean"])
def test_draws_have_the_conditional_law_of_their_own_parameters(strategy):
    """Whitened by the dense formulas, the imputed values of each subject must be independent standard normals."""
    data = trial(n=40, gaps=0.15)
    data["y"] *= np.where(data.arm == "active", 3, 1)
    imputed = draws(data, BY_ARM, strategy=strategy, imputations=150)
    parameters, events = imputed.parameters, dense.dropouts(data)
    model, groups = parameters.model.design.model, parameters.model.design.layout.groups
    own, reference = (
        model.matrix({**imputed.inputs.columns, **moved}, len(data)).reshape(80, 4, -1) for moved in ({}, imputed.moved)
    )
    y, completed = data.y.to_numpy().reshape(80, 4), imputed.completed().y.to_numpy().reshape(150, 80, 4)
    white = []
    for i, subject in enumerate(data.subject[::4]):
        if subject not in events or data.arm[4 * i] == "placebo":
            continue
        for beta, Sigma, values in zip(parameters.beta, parameters.covariance, completed[:, i], strict=True):
            matrices = (Sigma[groups.index(arm)] for arm in ("active", "placebo"))
            law = dense.assumed(strategy, events[subject], own[i] @ beta, reference[i] @ beta, *matrices)
            mean, spread = dense.condition(y[i], *law)
            white.extend(np.linalg.solve(np.linalg.cholesky(spread), (values - mean)[np.isnan(y[i])]))
    assert abs(np.mean(white)) < 4 / np.sqrt(len(white))
    assert abs(np.var(white) - 1) < 4 * np.sqrt(2 / len(white))


def test_at_random_imputation_agrees_with_the_mmrm():
    data = trial(n=150)
    table = draws(data, imputations=2000).analyze().contrasts().iloc[3]
    expected = fu.fit(MODEL, data).contrasts("arm", by="visit", reference="placebo").iloc[3]
    assert abs(table.estimate - expected.estimate) < 4 * table.mcse
    assert table.std_error == pytest.approx(expected.std_error, rel=0.03)


def test_monte_carlo_errors_match_the_spread_between_seeds():
    runs = pd.DataFrame(
        [draws(DATA, imputations=100, seed=seed).analyze(delta=5).contrasts().iloc[3] for seed in range(60)]
    )
    for column, error in [("estimate", "mcse"), ("p_value", "mcse_p_value")]:
        assert runs[column].std() / np.sqrt((runs[error] ** 2).mean()) == pytest.approx(1, abs=4 / np.sqrt(2 * 59))


def test_a_seed_fixes_everything_and_is_recorded(monkeypatch):
    state = np.random.get_state()[1].copy()
    first = draws(DATA, seed=None, threads=1)
    monkeypatch.setattr(filling, "KEPT_VALUES", 0)
    again = fu.impute(MODEL, DATA, **(first.options | {"threads": 2}))
    assert again.completed().equals(first.completed())
    assert not draws(DATA, seed=first.seed + 1).completed().equals(first.completed())
    assert np.array_equal(np.random.get_state()[1], state)


def test_blocks_of_imputations_are_distinct_and_can_be_taken_one_by_one(monkeypatch):
    monkeypatch.setattr(filling, "BLOCK_CELLS", 3 * len(DATA))
    imputed = draws(DATA)
    stacked = imputed.completed()
    assert stacked.query("imputed").y.is_unique
    assert imputed.completed(17).equals(stacked.query("imputation == 17").reset_index(drop=True))
    assert_allclose(imputed.analyze().contrasts().estimate, each(imputed, dense.ancova)[:, 0].mean(axis=0))
    with pytest.raises(fu.OptionError, match="numbered 1 to 20"):
        imputed.completed(21)


def test_chains_are_thinned_until_independent_or_say_that_they_are_not():
    data = trial(n=100, gaps=0)
    data["y"] = data.y.mask((data.visit == "V2") & (data.subject % 8 > 0))  # gaps that slow the sampler down
    imputed = draws(data)
    assert imputed.posterior.settings.thin > 1
    assert imputed.notes == ()
    with pytest.warns(fu.FollowupWarning) as caught:
        hurried = draws(data, thin=1)
    assert any("not independent" in note for note in hurried.notes)
    assert [str(warning.message) for warning in caught] == list(hurried.analyze().notes)


def test_adjusted_p_values_lie_between_the_plain_ones_and_bonferroni():
    data = trial(arms=3, n=20)
    for analysis in (draws(data).analyze(), means(data).analyze()):
        plain, dunnett = (analysis.contrasts(adjust=adjust).p_value[:2] for adjust in (None, "dunnett"))
        assert ((plain < dunnett) & (dunnett < 2 * plain)).all()


@pytest.mark.parametrize(
    ("delta", "placebo", "active"),
    [
        (2, 0, 2),
        ([0, 1, 2, 3], 0, [0, 1, 2, 3]),
        ({"V4": 5}, 0, [0, 0, 0, 5]),
        ({"placebo": -1}, -1, 0),
        ({"placebo": {"V3": 1}, "active": np.arange(4)}, [0, 0, 1, 0], [0, 1, 2, 3]),
    ],
)
def test_delta_by_arm_and_visit(imputed, delta, placebo, active):
    after = DATA.visit.cat.codes >= DATA.subject.map(dense.dropouts(DATA))
    by_arm = [np.tile(np.broadcast_to(shift, 4), 60) for shift in (active, placebo)]
    shift = imputed.completed(1, delta=delta).y - imputed.completed(1).y
    assert_allclose(shift, after * np.where(DATA.arm == "active", *by_arm), atol=1e-12)


@pytest.mark.parametrize(
    "delta", [np.nan, "3", True, [1, 2], {"drug": 1}, {"active": {"V9": 1}}, {"active": 1, "V2": 1}]
)
def test_bad_deltas_are_refused(imputed, delta):
    with pytest.raises(fu.FollowupError, match=r"delta|V9"):
        imputed.analyze(delta=delta)


def test_a_delta_for_no_arm_needs_a_stated_reference():
    with pytest.raises(fu.OptionError, match="needs to know the reference arm"):
        means(DATA, reference=None).analyze(delta=1)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x ~ arm", "cannot be computed from the imputed y"),
        ("y ~ arm + us(week | subject)", "same visits and subjects"),
    ],
)
def test_an_analysis_of_something_else_is_refused(imputed, formula, message):
    with pytest.raises(fu.FormulaError, match=message):
        imputed.analyze(formula)


def test_an_analysis_can_be_stored(imputed):
    for formula in ("I(y - x) ~ arm", MODEL):
        analysis = imputed.analyze(formula)
        assert pickle.loads(pickle.dumps(analysis)).contrasts().equals(analysis.contrasts())


def test_bayesian_imputation_of_awkward_trials():
    """Three arms, a subject without outcomes and a level that one subject holds, at four visits and at one."""
    data = trial(arms=3).assign(site=lambda rows: np.where(rows.subject == 2, "A", "B"))
    data.loc[data.subject == 40, "y"] = np.nan
    data.loc[(data.subject == 2) & (data.visit == "V4"), "y"] = 1.0
    for rows in (data, data.query("visit == 'V4'")):
        options = {"formula": f"{MODEL} + site", "strategy": "jump-to-reference"}
        found = draws(rows, imputations=1000, **options).analyze().contrasts().tail(2)
        expected = means(rows, **options).analyze().contrasts().tail(2)
        assert (abs(found.estimate - expected.estimate) < 4 * found.mcse).all()


def test_results_print_and_keep_labels_as_text():
    imputed = means(DATA.assign(arm=DATA.arm.replace("active", "<b>")))
    for result in (imputed, imputed.analyze(delta=1), imputed.tipping_point()):
        assert "<b>" in repr(result)
        assert "&lt;b&gt;" in result._repr_html_()
        assert "missing-at-random" in repr(result)


def test_an_mmrm_with_the_visit_and_the_week_takes_each_visit_at_its_own_week():
    imputed, formula = means(DATA), "y ~ visit + arm:week + us(visit | subject)"
    rows = imputed.completed().drop_duplicates(["arm", "visit"])
    expected = fu.fit("y ~ visit + I(1 * (arm == 'active')):week + us(visit | subject)", imputed.completed())
    placebo, active = expected.predict(rows).estimate.to_numpy().reshape(2, 4)
    analysis = imputed.analyze(formula)
    assert_allclose(analysis.contrasts().estimate, active - placebo, rtol=1e-5)
    assert_allclose(analysis.means().query("arm == 'active'").estimate, active, rtol=1e-5)
    assert_allclose(analysis.means("visit").estimate, (active + placebo) / 2, rtol=1e-5)
    assert_allclose(analysis.effect(0, 2)[0], active[2] - placebo[2], rtol=1e-5)


def test_at_chooses_among_the_ancovas(imputed):
    analysis = imputed.analyze()
    assert analysis.contrasts(at={"visit": ["V4", "V2"]}).visit.tolist() == ["V4", "V2"]
    assert_allclose(analysis.contrasts(at={"visit": ["V4", "V2"]})[NUMBERS], analysis.contrasts().loc[[3, 1], NUMBERS])
    assert_allclose(analysis.means(at={"visit": "V4", "x": 3})[NUMBERS], analysis.means(at={"x": 3})[NUMBERS].tail(2))
    with pytest.raises(fu.DataError, match="no level 'V9'"):
        analysis.contrasts(at={"visit": "V9"})


def test_a_function_that_is_undefined_nearby_does_not_pass_for_linear():
    with pytest.raises(fu.OptionError, match="linear in the imputed outcome"):
        means(DATA.assign(y=DATA.y - DATA.y.min() + 1)).analyze(lambda rows: np.log(rows.y.to_numpy()).mean())


def test_a_labelled_series_holds_estimates_and_no_standard_error(imputed):
    def by_arm(rows):
        return rows.groupby("arm").y.mean()

    exact = means(DATA)
    assert_allclose(exact.analyze(by_arm).contrasts().estimate, by_arm(exact.completed()))
    with pytest.raises(fu.OptionError, match="Pooling needs a number"):
        imputed.analyze(by_arm)


def test_mistyped_options_are_named(imputed):
    with pytest.raises(fu.OptionError, match=r"compare has no option 'strategy'\. Did you mean 'strategies'"):
        imputed.compare(strategy="JR")
    with pytest.raises(fu.OptionError, match=r"tipping_point has no option 'visits'\. Did you mean 'visit'"):
        imputed.tipping_point(visits="V2")
