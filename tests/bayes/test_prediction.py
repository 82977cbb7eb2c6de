"""Log-likelihoods and predictive draws, against dense formulas for one subject at a time."""

import numpy as np
import pandas as pd
import pytest
from bayes.invented import MODELS, US, invent, law_of_subject, trial
from scipy import stats

import followup as fu
from followup.bayes import pointwise, prediction

pytestmark = pytest.mark.filterwarnings("ignore:Convergence cannot be judged")


@pytest.fixture(scope="module")
def data():
    return trial().sample(frac=1, random_state=1).set_axis([7] * 90)


def build(name, data, **options):
    term, more = MODELS[name]
    return invent(f"y ~ x + week + {term}", data, **more, **options)


def df_of(post, chain=0, draw=0):
    return post["df"][chain, draw] if "df" in post else np.inf


def assert_law(draws, mean, scale, df):
    """Whitened draws have mean zero, and their squared length is k times an F variable."""
    z = np.linalg.solve(np.linalg.cholesky(scale), (draws.reshape(-1, len(mean)) - mean).T)
    k, size = z.shape
    assert np.abs(z.mean(axis=1)).max() < 5 * z.std() / np.sqrt(size)
    length = stats.chi2(k, scale=1 / k) if df == np.inf else stats.f(k, df)
    assert stats.kstest((z**2).mean(axis=0), length.cdf).pvalue > 1e-6
    assert np.abs(np.atleast_2d(np.corrcoef(z)) - np.eye(k)).max() < 8 / np.sqrt(size)


@pytest.mark.parametrize("name", MODELS)
def test_log_likelihood_is_scipys(data, name):
    post = build(name, data, chains=2, draws=3)
    found = post.log_likelihood()
    assert found.shape == (2, 3, len(post.subjects))
    for subject, rows in data.dropna().groupby("subject", observed=True):
        mean, Sigma = law_of_subject(post, rows, 1, 2)
        expected = stats.multivariate_t(mean, Sigma, df_of(post, 1, 2)).logpdf(rows["y"])
        assert found[1, 2, post.subjects.get_loc(subject)] == pytest.approx(expected, rel=1e-10)


def test_log_likelihood_of_a_regression_and_in_small_batches(data, monkeypatch):
    post, used = invent("y ~ x + week", data, weights="w", draws=5), data.dropna()
    mean = post.beta @ np.array([np.ones(len(used)), used["x"], used["week"]])
    expected = stats.norm(mean, post["sigma"][..., None] / np.sqrt(used["w"].to_numpy())).logpdf(used["y"])
    monkeypatch.setattr("followup.bayes.panel.BATCH", 50)
    np.testing.assert_allclose(post.log_likelihood(), expected)


@pytest.mark.parametrize("name", MODELS)
def test_new_subjects_follow_the_model(data, name):
    post = build(name, data, spread=0, draws=1500)
    for given, table in ((None, data.dropna()), (data.drop(columns="y"), data)):
        found = post.predict(given)
        assert list(found.rows["subject"]) == list(table["subject"])
        for subject in post.subjects[:6]:
            own = (table["subject"] == subject).to_numpy()
            assert_law(found.draws[..., own], *law_of_subject(post, table[own]), df_of(post))


@pytest.mark.parametrize("name", MODELS)
def test_missed_visits_follow_the_conditional_law(data, name):
    post = build(name, data, spread=0, draws=1500)
    found = post.predict_missed()
    fitted = data[data["subject"].isin(post.subjects)]
    assert len(found.rows) == fitted["y"].isna().sum() > 10
    for subject, rows in fitted.sort_values("week").groupby("subject", observed=True):
        if (seen := rows["y"].notna().to_numpy()).all():
            continue
        (mean, Sigma), df = law_of_subject(post, rows), df_of(post)
        residual, inverse = (rows["y"].to_numpy() - mean)[seen], np.linalg.inv(Sigma[seen][:, seen])
        slope = Sigma[~seen][:, seen] @ inverse
        scale = Sigma[~seen][:, ~seen] - slope @ Sigma[seen][:, ~seen]
        if df < np.inf:
            scale = scale * (df + residual @ inverse @ residual) / (df + seen.sum())
        own = (found.rows["subject"] == subject).to_numpy()
        assert_law(found.draws[..., own], mean[~seen] + slope @ residual, scale, df + seen.sum())


def test_each_prediction_uses_its_own_draw(data):
    post = build("us", data, spread=0.01)
    far = pd.DataFrame({"visit": ["V1"], "x": [1e9], "week": [0]})
    np.testing.assert_allclose(post.predict(far).draws[..., 0], 1e9 * post["x"], rtol=1e-6)
    np.testing.assert_allclose(post.predict(far, draws=5).draws[..., 0], 1e9 * post["x"][:, ::100], rtol=1e-6)


def test_missed_visits_need_no_rows(data):
    ordered = data.sort_values(["subject", "week"])
    blank = ordered.assign(x=ordered["x"].where(ordered["y"].notna()))
    listed, *others = (build("ar1h, site", table).predict_missed() for table in (ordered, ordered.dropna(), blank))
    for other in others:
        np.testing.assert_allclose(other.draws, listed.draws)
        assert other.rows.astype(str).equals(listed.rows.astype(str))


def test_a_covariate_that_varies_is_not_made_up(data):
    post = invent("y ~ w + us(visit | subject)", data.dropna())
    with pytest.warns(fu.FollowupWarning, match="rows have no prediction, because they lack"):
        assert np.isnan(post.predict_missed().draws).all()


def test_a_level_seen_only_at_missed_visits_costs_only_those_predictions(data):
    late = data["y"].isna() & (data["week"] == 8)
    post = invent("y ~ dose + us(visit | subject)", data.assign(dose=np.where(late, "none", data["arm"])))
    with pytest.warns(fu.FollowupWarning, match="rows have no prediction"):
        table = post.predict_missed().summary()
    np.testing.assert_array_equal(table["mean"].isna(), table["visit"] == "V3")


@pytest.mark.parametrize("formula", [US, "y ~ x"])
def test_complete_cases_miss_nothing(data, formula):
    assert invent(formula, data, missing="complete").predict_missed().summary().empty


def test_a_new_patients_outcomes_are_read_as_the_fit_read_its_own(data):
    post = invent("(y - 20) / 5 ~ x + us(visit | subject)", data)
    y = data["y"]
    plain = invent("y ~ x + us(visit | subject)", data.assign(y=(y - 20) / 5))
    new = pd.DataFrame({"subject": "new", "visit": ["V1", "V2", "V3"], "x": 0.5, "y": [9, 7, np.nan]})
    found, expected = post.predict_missed(new), plain.predict_missed(new.assign(y=(new["y"] - 20) / 5))
    np.testing.assert_allclose(found.draws, expected.draws)
    assert list(found.rows["visit"]) == ["V3"]


def test_new_sites_get_new_effects_that_their_subjects_share(data):
    post = build("ar1h, site", data, spread=0, draws=5000)
    known = post.draws.sites.labels[0]
    new = pd.DataFrame({"site": ["far", "far", "farther", None, None, known], "x": 0.0, "week": 1})
    draws = post.predict(new).draws.reshape(-1, 6)
    between = np.diag([1.0, 1, 1, 1, 1, 0])
    between[0, 1] = between[1, 0] = 1
    mean = post["Intercept"][0, 0] + post["week"][0, 0] + np.eye(6)[5] * post[f"site[{known}]"][0, 0]
    assert_law(draws, mean, post["site_sd"][0, 0] ** 2 * between + post["Sigma[1,1]"][0, 0] * np.eye(6), np.inf)
    with pytest.raises(fu.DataError, match="site that the model has seen"):
        post.predict_missed(data.assign(site="far"))


def test_a_mean_that_is_not_estimable_is_not_predicted(data):
    empty = ((data["arm"] == "active") & (data["week"] == 8)).to_numpy()
    post = invent(US, data[~empty])
    with pytest.warns(fu.FollowupWarning, match="15 rows have no prediction, because the data do not determine"):
        np.testing.assert_array_equal(np.isnan(post.predict(data).draws).any(axis=(0, 1)), empty)


def test_the_seed_fixes_predictions(data):
    post, state = build("t", data), np.random.get_state()[1].copy()
    np.testing.assert_array_equal(post.predict().draws, post.predict().draws)
    assert (post.predict(seed=1).draws != post.predict(seed=2).draws).all()
    np.testing.assert_array_equal(np.random.get_state()[1], state)


def test_summary_of_predictions(data):
    found = build("us", data).predict(data.assign(mean=1))
    table = found.summary(level=0.8)
    assert list(table.columns) == [*data.columns, "mean_", "mean", "sd", "median", "lower", "upper"]
    np.testing.assert_allclose(table["lower"], np.quantile(found.draws, 0.1, axis=(0, 1)))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda data: data.assign(arm="other"), "other"),
        (lambda data: data.assign(visit=data["visit"].cat.rename_categories({"V3": "V9"})), "V9"),
        (lambda data: data.drop(columns="w"), "'w'"),
        (lambda data: pd.concat([data, data]), "two rows"),
        (lambda data: data.assign(x=np.inf), "inf"),
    ],
)
def test_bad_new_rows_are_refused(data, change, words):
    with pytest.raises(fu.DataError, match=words):
        build("groups and weights", data).predict(change(data))


def test_limits_are_stated(data, monkeypatch):
    post = build("us", data)
    for module in (pointwise, prediction):
        monkeypatch.setattr(module, "MAX_VALUES", 3600)
    with pytest.raises(fu.LimitError, match="draws=10 "):
        post.predict(data)
    assert post.predict(data, draws=10).draws.shape == (4, 10, 90)
    with pytest.raises(fu.LimitError, match="loo"):
        post.log_likelihood()
    monkeypatch.setattr("followup.bayes.export.MOST_UNASKED", 3600)
    with pytest.warns(fu.FollowupWarning, match="left out"):
        assert "log_likelihood" not in post.to_arviz().children
    with pytest.raises(fu.OptionError, match="each chain holds 500"):
        post.predict(draws=501)


@pytest.mark.parametrize("options", [{}, {"site": "site", "errors": "student-t"}])
def test_sampled_predictions_of_outcomes_withheld_at_random_are_calibrated(options):
    truth = {"n": 600, "sites": 12, "site_sd": 2} | ({"t_df": 4} if options else {"site_sd": 0})
    complete, held = (trial(dropout=dropout, **truth) for dropout in (0, fu.Dropout(0.5, previous=1.5)))
    found = fu.sample(US, held, draws=300, seed=1, **options).predict_missed()
    last = (found.rows["visit"] == "V3").to_numpy()  # one row a subject, so that the ranks are independent
    withheld = found.rows[last].drop(columns="y").merge(complete, on=["subject", "visit"])["y"].to_numpy()
    ranks = (found.draws[..., last] < withheld).mean(axis=(0, 1))
    assert len(ranks) > 300
    assert stats.kstest(ranks, "uniform").pvalue > 1e-5
