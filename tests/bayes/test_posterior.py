"""Names, summaries, probabilities, means and contrasts, on invented draws."""

import pickle
import warnings
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pandas as pd
import pytest
from bayes.invented import US, invent, trial
from hypothesis import given, settings
from hypothesis import strategies as st

import followup as fu

pytestmark = pytest.mark.filterwarnings("error::followup.errors.FollowupWarning")

COLUMNS = ["mean", "sd", "median", "lower", "upper", "mcse", "rhat", "ess_bulk", "ess_tail"]
LINE = "y ~ arm * week + x + us(week | subject)"
ARM, SLOPE = "arm[T.active]", "arm[T.active]:week"


@pytest.fixture(scope="module")
def data():
    return trial()


@pytest.fixture(scope="module")
def post(data):
    return invent(LINE, data)


def with_draws(post, **changes):
    return replace(post, draws=replace(post.draws, **changes))


def test_names_give_the_entries_of_beta_and_sigma(post):
    Sigma = post.covariance
    assert (post.beta.shape, Sigma.shape) == ((4, 500, 5), (4, 500, 3, 3))
    np.testing.assert_array_equal(post[SLOPE], post.beta[..., post.terms.index(SLOPE)])
    np.testing.assert_allclose(post["sd[8]"] ** 2, Sigma[..., 2, 2])
    for pair in ("1,8", "8,1", "1, 8"):
        np.testing.assert_array_equal(post[f"Sigma[{pair}]"], Sigma[..., 0, 2])
        np.testing.assert_allclose(post[f"corr[{pair}]"] * post["sd[1]"] * post["sd[8]"], Sigma[..., 0, 2])
    assert (post["corr[4,4]"] == 1).all()
    assert all(post[name].shape == (4, 500) for name in post)


def test_a_posterior_is_immutable_and_pickles(post):
    for array in (post["x"], post["sd[1]"], post.beta, post.covariance):
        with pytest.raises(ValueError, match="read-only"):
            array[0, 0] = 0
    with pytest.raises(FrozenInstanceError):
        post.draws = None
    rich = invent(LINE, trial(), site=True, df="estimated", structure="ar1")
    table = rich.summary()
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(rich)).summary(), table)


@pytest.mark.parametrize(("name", "answer"), [("Week", "Did you mean 'week'"), ("sd[9]", r"mean 'sd\["), (3, "Choose")])
def test_an_unknown_name_is_answered_with_the_nearest(post, name, answer):
    assert name not in post
    for kind in (fu.OptionError, KeyError):
        with pytest.raises(kind, match=f"^There is no parameter.*{answer}"):
            post[name]


def test_a_column_named_like_a_parameter_keeps_its_name(data):
    post = invent(
        "y ~ sigma + df + chain", data.assign(sigma=data["x"], df=data["w"], chain=data["day"]), df="estimated"
    )
    assert list(post.summary()["term"]) == ["Intercept", "sigma", "df", "chain", "sigma2", "sigma_", "df_"]
    np.testing.assert_array_equal(post["sigma"], post.beta[..., 1])
    np.testing.assert_allclose(post["sigma_"] ** 2, post["sigma2"])
    assert list(post.to_frame().columns[:2]) == ["chain_", "draw"]
    assert post.probability("sigma_ > 0 and df_ > 0") == 1


def test_structures_groups_sites_and_df_have_names(data):
    post = invent("y ~ x + ar1(week | arm / subject)", data, site=True, df="estimated")
    own = ["sd[placebo]", "rho[placebo]", "sd[active]", "rho[active]", "site_sd", "df"]
    assert list(post.summary()["term"]) == ["Intercept", "x", *own]
    assert post.covariance.shape == (4, 500, 2, 3, 3)
    np.testing.assert_allclose(post["corr[8,1][active]"], post["rho[active]"] ** 2)
    np.testing.assert_allclose(post["sd[4][placebo]"], post["sd[placebo]"])
    np.testing.assert_allclose(post.summary("site")["mean"], post.draws.site_effects.mean(axis=(0, 1)))
    assert post.probability("sd[active] > sd[placebo]") == (post["sd[active]"] > post["sd[placebo]"]).mean()


@pytest.mark.parametrize("level", [0.5, 0.95, 0.9999])
def test_summary_is_numpys_and_the_diagnostics(post, level):
    table = post.summary(level=level)
    assert list(table.columns) == ["term", *COLUMNS]
    assert table.index.equals(pd.RangeIndex(5 + 3 + 3 + 6))
    for name, *row in table.itertuples(index=False):
        x = post[name]
        expected = [x.mean(), x.std(ddof=1), *np.quantile(x, [0.5, (1 - level) / 2, (1 + level) / 2])]
        np.testing.assert_allclose(row, [*expected, fu.mcse_mean(x), fu.rhat(x), fu.ess_bulk(x), fu.ess_tail(x)])


def test_summary_picks_names_and_blocks(post):
    assert list(post.summary(["x", "corr"])["term"]) == ["x", "corr[1,4]", "corr[1,8]", "corr[4,8]"]
    assert list(post.summary([]).columns) == ["term", *COLUMNS]
    with pytest.raises(fu.OptionError, match="level"):
        post.summary(level=95)
    with pytest.raises(fu.OptionError, match=r"no parameter 0\.9"):
        post.summary(0.9)


def test_summarize_takes_arrays_and_mappings(post):
    pd.testing.assert_frame_equal(fu.summarize({"x": post["x"]}, level=0.8), post.summary("x", level=0.8))
    assert list(fu.summarize(post["x"] + 8 * post["week"])["term"]) == ["value"]
    matrix = fu.summarize(post.covariance).set_index("term")
    assert matrix.loc["value[0,2]", "mean"] == pytest.approx(post["Sigma[1,8]"].mean())
    event = post["x"] < np.quantile(post["x"], 0.3)
    assert fu.summarize(event)["mean"][0] == pytest.approx(event.mean())
    assert fu.summarize(post["x"] * 1e200)["sd"][0] == pytest.approx(post["x"].std(ddof=1) * 1e200)


@pytest.mark.parametrize("x", ["text", {}, [], 3.0, None])
def test_summarize_refuses_what_is_not_draws(x):
    with pytest.raises(fu.DataError):
        fu.summarize(x)


def test_summarize_does_not_hide_a_bad_draw(post):
    x = post["x"].copy()
    x[1, 7] = np.nan
    with pytest.warns(fu.FollowupWarning, match="cannot be judged"):
        assert fu.summarize(x)[COLUMNS].isna().all(axis=None)


def apart(post):
    return with_draws(post, covariance=post.draws.covariance * np.array([1, 1, 1, 2]).reshape(4, 1, 1, 1, 1))


def stuck(post):
    return with_draws(post, beta=np.broadcast_to(post.draws.beta[0, 0], post.beta.shape))


def short(post):
    return with_draws(post, beta=post.draws.beta[:1, :300], covariance=post.draws.covariance[:1, :300])


@pytest.mark.parametrize(("spoil", "words"), [(apart, "R-hat is above"), (stuck, "cannot be judged"), (short, "few")])
@pytest.mark.parametrize(
    "ask",
    [
        lambda post: post.summary("x"),
        lambda post: post.probability("x < 0"),
        lambda post: post.means("arm"),
        lambda post: post.contrasts("arm", by="week"),
        lambda post: post.predict(draws=2),
        lambda post: post.predict_missed(draws=2),
        lambda post: fu.summarize({"x": post["x"], "sd": post["sd[1]"]}),
    ],
)
def test_nothing_comes_from_bad_chains_in_silence(post, spoil, words, ask):
    ask(post)
    bad = spoil(post)
    with pytest.warns(fu.FollowupWarning) as caught:
        ask(bad)
    assert any(words in str(warning.message) and warning.filename == __file__ for warning in caught)
    assert not bad.converged
    assert all(words in text for text in (" ".join(bad.notes), repr(bad), bad._repr_html_()))


def test_what_is_constant_by_construction_is_no_failure(data):
    post = invent("y ~ week + arm:week + diag(week | subject)", data, df=5)
    assert post.notes == ()
    assert list(post.summary(["corr[1,8]", "df"])["mean"]) == [0, 5]
    assert post.probability("corr[1,8] > 0") == 0
    assert post.contrasts("arm", at={"week": 0})["sd"][0] == 0


def test_aliased_terms_are_never_shown_as_estimated(data):
    empty_cell = data[(data["arm"] != "active") | (data["week"] != 8)]
    post = invent(US, empty_cell)
    (name,) = post.design.aliased
    assert np.isnan(post.beta[..., post.terms.index(name)]).all()
    assert name not in post.to_frame().columns
    for ask in (lambda: post[name], lambda: post.probability(f"{name} < 1")):
        with pytest.raises(fu.OptionError, match="aliased"):
            ask()
    with pytest.warns(fu.FollowupWarning, match="Not estimated"):
        assert post.summary().set_index("term").loc[name].isna().all()
    with pytest.warns(fu.FollowupWarning, match="not estimable"):
        table = post.contrasts("arm", by="visit", threshold=0)
    assert table.iloc[:2].notna().all(axis=None)
    assert table.iloc[2, 2:].isna().all()


def test_a_covariance_that_no_subject_informs_is_noted(data):
    odd = data["subject"].astype("category").cat.codes % 2 == 1
    post = invent(LINE, data[data["week"] != np.where(odd, 1, 8)])
    assert "No subject has both visits (1, 8)" in post.notes[0]


def test_probability_is_the_share_of_draws(post):
    x, arm, slope, r = post["x"], post[ARM], post[SLOPE], post["corr[1,8]"]
    a, b = np.quantile(x, [0.2, 0.7])
    statements = {
        f"x < {a}": x < a,
        f"{a} < x <= {b}": (a < x) & (x <= b),
        f"{ARM} + 8*{SLOPE} < -1": arm + 8 * slope < -1,
        f"`{SLOPE}` < 0 & !(x > {b})": (slope < 0) & (x <= b),
        f"abs(corr[8, 1]) > {np.median(r)} or x^2 > {b**2}": (abs(r) > np.median(r)) | (x**2 > b**2),
    }
    for statement, holds in statements.items():
        found = post.probability(statement)
        assert type(found) is float
        assert 0 < found == holds.mean() < 1


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("x", "not true or false"),
        ("x < 0 and week", "not true or false"),
        ("x = 0", "equality"),
        ("1 < 2", "names no parameter"),
        ("weak < 0", "Did you mean 'week'"),
        ("log(week) < 0", "undefined"),
        ("x <", "Cannot read"),
        ("__import__('os') < 0", "lacks"),
        ("", "not empty"),
        (None, "must be text"),
    ],
)
def test_probability_refuses(post, statement, words):
    with pytest.raises(fu.FormulaError, match=words):
        post.probability(statement)


PIECES = [*"<>=()+-*/^,&|![]`. ", "x", "week", ARM, "sd[8]", "0", "1e999", "abs(", "pmax(", " and ", "not ", "x<0"]


@settings(max_examples=600)
@given(st.one_of(st.text(max_size=12), st.lists(st.sampled_from(PIECES), max_size=9).map("".join)))
def test_any_text_gives_a_probability_or_a_clear_error(post, text):
    for statement in (text, f"{text} < x"):
        try:
            assert 0 <= post.probability(statement) <= 1
        except fu.FormulaError as error:
            assert "\n" not in str(error).replace(statement, "")


@pytest.mark.parametrize(
    "options", [{"by": "visit"}, {"weights": "proportional"}, {"by": "visit", "at": {"x": 2, "visit": ["V3", "V1"]}}]
)
def test_means_and_contrasts_are_those_of_a_fit(data, options):
    fit, post = fu.fit(US, data), invent(US, data)
    post = with_draws(post, beta=post.beta - post.beta.mean(axis=(0, 1)) + fit.beta)
    for verb, more in (("means", {}), ("contrasts", {"reference": "active"}), ("contrasts", {"pairwise": True})):
        ours, theirs = (getattr(result, verb)("arm", **options, **more) for result in (post, fit))
        labels = list(ours.columns[: -len(COLUMNS)])
        assert list(ours.columns) == labels + COLUMNS
        pd.testing.assert_frame_equal(ours[labels], theirs[labels])
        np.testing.assert_allclose(ours["mean"], theirs["estimate"])


def test_thresholds_and_standardized_effects(post):
    difference = np.stack([post[ARM] + week * post[SLOPE] for week in (1, 4, 8)], axis=-1)
    sd = np.stack([post[f"sd[{week}]"] for week in (1, 4, 8)], axis=-1)
    np.testing.assert_allclose(post.contrast_draws("arm", by="week"), difference)
    np.testing.assert_allclose(np.diff(post.mean_draws("arm", at={"week": 4})), difference[..., [1]])
    table = post.contrasts("arm", by="week", standardize=True, threshold=-0.2)
    np.testing.assert_allclose(table["mean"], (difference / sd).mean(axis=(0, 1)))
    np.testing.assert_allclose(table["prob_below"], (difference / sd < -0.2).mean(axis=(0, 1)))
    np.testing.assert_allclose(table["prob_below"] + table["prob_above"], 1)
    np.testing.assert_allclose(
        post.contrast_draws("arm", at={"week": "8"}, standardize=True), (difference / sd)[..., 2:]
    )
    overall = difference.mean(axis=-1) / np.sqrt((sd**2).mean(axis=-1))
    np.testing.assert_allclose(post.contrast_draws("arm", standardize=True)[..., 0], overall)
    with pytest.raises(fu.OptionError, match="no visit at week 6"):
        post.contrasts("arm", at={"week": 6}, standardize=True)


def test_the_standardizing_sd_counts_groups_sites_and_tails(data):
    post = invent("y ~ arm * week + us(visit | arm / subject)", data, site=True, df=5)
    share = data.dropna().groupby("arm", observed=True)["subject"].nunique() / len(post.subjects)
    scale = sum(share[arm] * post[f"Sigma[V3,V3][{arm}]"] for arm in ("placebo", "active"))
    expected = (post[ARM] + 8 * post[SLOPE]) / np.sqrt(scale * 5 / 3 + post["site_sd"] ** 2)
    np.testing.assert_allclose(post.contrast_draws("arm", by="week", standardize=True)[..., 2], expected)
    with pytest.raises(fu.OptionError, match="no sd"):
        invent(LINE, data, df=2).contrasts("arm", standardize=True)


@pytest.mark.parametrize("time", ["week", "day"])
def test_a_random_slope_is_standardized_at_the_time_asked_for(data, time):
    post = invent(f"y ~ arm * {time} + rs({time} | subject)", data)
    level, slope = post["sd_intercept"], 6 * post["sd_slope"]
    sd = np.sqrt(level**2 + 2 * post["rho"] * level * slope + slope**2 + post["sd_noise"] ** 2)
    found = post.contrast_draws("arm", by=time, at={time: [2, 6]}, standardize=True)
    np.testing.assert_allclose(found[..., 1], (post[ARM] + 6 * post[f"{ARM}:{time}"]) / sd)


@pytest.mark.parametrize("option", [{"adjust": "holm"}, {"alternative": "less"}, {"threshold": np.nan}, {"level": 1}])
def test_contrasts_refuse(post, option):
    with pytest.raises(fu.OptionError, match=next(iter(option))):
        post.contrasts("arm", **option)


def test_the_printed_posterior_tells_the_model_and_keeps_labels_as_text(data):
    marked = data.assign(arm=data["arm"].cat.rename_categories({"active": "<b>\x1b[31m"}))
    post = invent(LINE, marked)
    with warnings.catch_warnings(action="error"):
        text, html = repr(post), post._repr_html_()
    for words in ("1, 4, 8", "beta ~ flat", str(post.exclusions), "corr[1,8]", "seed 0"):
        assert words in text
    assert "\x1b" not in text
    assert "&lt;b&gt;" in html
    assert "T.<b>" not in html


def test_to_frame_has_a_row_for_each_draw(post):
    frame = post.to_frame()
    assert list(frame.columns) == ["chain", "draw", *post.summary()["term"]]
    np.testing.assert_array_equal(frame.pivot(index="chain", columns="draw", values="corr[1,8]"), post["corr[1,8]"])
    assert list(post.to_frame("beta").columns[2:]) == list(post.terms)
