"""Priors: their arguments, their text, and that drawing from them gives what was stated."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import followup as fu

US = "y ~ arm * visit + us(visit | subject)"
DATA = fu.simulate(means={"a": [100, 90, 80], "b": [100, 80, 60]}, n=15, sd=20, correlation=0.5, sites=4, seed=1)
WISHART = fu.InverseWishart(9, [[9.0, 2, 1], [2, 4, 0], [1, 0, 16]])
WIDE = fu.Normal(1, sd=30)


def from_prior(formula=US, options=None, **parts):
    prior = fu.Prior(**{"beta": WIDE, "residual": WISHART} | parts)
    return fu.sample_prior(formula, DATA, prior=prior, draws=4000, seed=1, **options or {})


def assert_mean(draws, expected):
    assert np.all(np.abs(draws.mean(axis=(0, 1)) - expected) < 4.5 * fu.mcse_mean(draws))


def assert_normal(draws, mean, covariance):
    assert_mean(draws, mean)
    assert_mean((draws - mean)[..., None] * (draws - mean)[..., None, :], covariance)


def test_draws_from_a_normal_and_wishart_prior_have_its_moments():
    mean, covariance = np.arange(6.0), np.diag(np.arange(1.0, 7)) + 0.5
    post = from_prior(beta=fu.Normal(mean, cov=covariance))
    assert_normal(post.beta, mean, covariance)
    assert_mean(np.linalg.inv(post.covariance), 9 * np.linalg.inv(WISHART.scale))
    np.testing.assert_allclose(post.prior.precision, np.linalg.inv(covariance))
    np.testing.assert_allclose(post.prior.mean, mean, atol=1e-12)


@pytest.mark.parametrize(
    ("prior", "median"),
    [(fu.HalfNormal(sd=3), 3 * 0.67449), (fu.HalfT(1, 7), 7), (fu.InverseGamma(1, 4), 2 / np.log(2) ** 0.5)],
)
def test_priors_on_sds_have_their_medians(prior, median):
    options = {"site": "site", "errors": "student-t"}
    post = from_prior("y ~ arm + ar1h(visit | subject)", options, residual=prior, site=prior, df=fu.Gamma(1, 0.2))
    for name in ("sd[V1]", "sd[V3]", "site_sd"):
        assert_mean(1.0 * (post[name] < median), 0.5)
    assert_mean(post["rho"] ** 2, 1 / 3)
    assert_mean(post["df"], 1 + 5)
    assert_mean((post.draws.site_effects / post["site_sd"][..., None]) ** 2, 1)


def test_a_prior_by_name_takes_the_place_of_betas_for_that_term():
    post = from_prior(effects={"arm[T.b]": fu.Normal(-5, sd=50)})
    chosen = np.array(post.terms) == "arm[T.b]"
    assert_normal(post.beta, np.where(chosen, -5, 1), np.diag(np.where(chosen, 2500, 900)))
    assert repr(post.prior).splitlines()[:2] == ["arm[T.b]     ~ Normal(-5, sd=50)", "rest of beta ~ Normal(1, sd=30)"]


def test_priors_on_contrasts_means_and_sums_hold_exactly():
    contrasts, mean = fu.Contrasts("arm", by="visit", at={"visit": ["V2", "V3"]}), fu.Means("arm", at={"arm": "a"})
    covariance = np.array([[4.0, 3], [3, 9]])
    effects = {contrasts: fu.Normal([-2, -4], cov=covariance), mean: fu.Normal(90, sd=100), "2 * arm[T.b] - 1": WIDE}
    post = from_prior(effects=effects)
    assert_normal(post.beta @ contrasts.rows(post.design).L.T, [-2, -4], covariance)
    assert_normal(post.beta @ mean.rows(post.design).L.T, 90, 100**2)
    assert_normal(2 * post["arm[T.b]"][..., None] - 1, 1, 900)


def test_a_nearly_exact_prior_on_one_term_acts_as_an_offset():
    pinned = fu.sample(US, DATA, prior=fu.Prior(beta={"arm[T.b]:visit[T.V3]": fu.Normal(7, sd=1e-10)}), seed=1)
    assert np.abs(pinned["arm[T.b]:visit[T.V3]"] - 7).max() < 1e-8
    in_b = DATA["arm"] == "b"
    moved = DATA.assign(y=DATA["y"] - 7 * (in_b & (DATA["visit"] == "V3")), x=1.0 * (in_b & (DATA["visit"] == "V2")))
    assert_mean(
        pinned["arm[T.b]"] - fu.sample("y ~ arm + visit + x + us(visit | subject)", moved, seed=2)["arm[T.b]"], 0
    )


def test_labelled_priors_are_matched_by_label():
    post = from_prior(
        "y ~ arm", beta=fu.Normal(pd.Series({"arm[T.b]": 5, "Intercept": -3}), sd=1), residual=fu.InverseGamma(3, 1)
    )
    assert_mean(post.beta, [-3, 5])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fu.Normal(0), "exactly one"),
        (lambda: fu.Normal(0, sd=1, var=1), "exactly one"),
        (lambda: fu.Normal(0, sd=0), "positive"),
        (lambda: fu.Normal(0, sd=np.inf), "finite"),
        (lambda: fu.Normal("0", sd=1), "a number"),
        (lambda: fu.Normal(0, var=np.eye(2)), "a list of numbers"),
        (lambda: fu.Normal(0, cov=[[1, 2], [2, 1]]), "positive definite"),
        (lambda: fu.Normal(0, cov=[[1, 0], [0.5, 1]]), "symmetric"),
        (lambda: fu.InverseGamma(-1, 1), "positive"),
        (lambda: fu.Prior(beta=fu.InverseGamma(1, 1)), "takes a Normal"),
        (lambda: fu.Prior(df=4), "Gamma"),
        (lambda: from_prior(beta=fu.Normal([0, 1], sd=1)), "has 2 entries, but needs 6: Intercept"),
        (lambda: from_prior("y ~ arm", beta=fu.Normal(pd.Series({"a": 1, "b": 2}), sd=1)), "labelled a, b"),
        (lambda: from_prior(beta=fu.Normal(0, sd=1e-150)), "too narrow"),
        (lambda: from_prior(beta={"Intercept": WIDE}), "none for all of beta"),
        (lambda: from_prior(effects={"arm[T.c]": WIDE}), "The prior names 'arm.T.c.'.*Did you mean"),
        (lambda: from_prior("y ~ arm + visit", effects={fu.Contrasts("arm", by="visit"): WIDE}), "same thing twice"),
        (lambda: from_prior(residual=fu.InverseWishart(2, 1)), "df above 2"),
        (lambda: from_prior(residual=fu.InverseGamma(2, 1)), "us has 3 visits"),
        (lambda: from_prior("y ~ arm + cs(visit | subject)"), "not for cs"),
        (lambda: from_prior(site=fu.HalfT(3, 1)), "no sites"),
        (lambda: from_prior(df=fu.Gamma(3, 1)), "student-t"),
    ],
)
def test_bad_priors_are_refused(make, message):
    with pytest.raises(fu.FollowupError, match=message):
        make()


def test_text_gives_every_kind_of_prior():
    parsed = fu.parse_prior(
        [
            "beta ~ Normal([0, -1/2], cov=[[2^2, 1], [1, 4]])",
            "residual ~ InverseWishart(df=3, scale=1)",
            "site ~ halfnormal(sd=sqrt(4))",
            "df ~ Gamma(2, 0.1)",
            "Treat:week ~ Normal(0, sd=2)",
            "site ~ Normal(1, var=3)",
            'contrasts(arm, by=`my visit`, reference=-1, at={`my visit`: "Week 8", base.line: [1, 2]})'
            " ~ Normal(-3, sd=1)",
        ]
    )
    contrasts = fu.Contrasts("arm", by="my visit", reference=-1.0, at={"my visit": "Week 8", "base.line": [1.0, 2.0]})
    expected = fu.Prior(
        beta=fu.Normal([0, -0.5], cov=[[4, 1], [1, 4]]),
        effects={"Treat:week": fu.Normal(0, sd=2), "site": fu.Normal(1, var=3), contrasts: fu.Normal(-3, sd=1)},
        residual=fu.InverseWishart(3, 1),
        site=fu.HalfNormal(sd=2),
        df=fu.Gamma(2, 0.1),
    )
    assert repr(parsed) == repr(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("beta Normal(0, sd=1)", "needs a name"),
        ("beta ~ Normal(0, 1)", "sd=, var=, cov="),
        ("beta ~ Normol(0, sd=1)", "Did you mean 'Normal'"),
        ("beta ~ Normal(0, sd=__import__('os').getpid())", "Cannot read"),
        ("Treat ~ Gamma(1, 1)", "Terms take a Normal"),
        (["df ~ Gamma(1, 1)", "df ~ Gamma(2, 1)"], "two priors"),
    ],
)
def test_bad_text_is_refused(text, message):
    with pytest.raises(fu.FollowupError, match=message):
        fu.parse_prior(text)


VALUES = st.recursive(
    st.sampled_from(
        ["0", "1", "3.5", "-2", "1e999", "1e-190", "9^9^9", "arm", "visit", "'V1'", "None", "True", "1j", "`"]
    ),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]"),
        st.tuples(inner, inner).map(lambda pair: "{{{}: {}}}".format(*pair)),
    ),
    max_leaves=5,
)
KEYWORDS = st.sampled_from(["", "", "sd=", "var=", "cov=", "scale=", "by=", "at=", "reference=", "weights=", "*", "**"])
ARGUMENTS = st.lists(st.tuples(KEYWORDS, VALUES).map("".join), max_size=3).map(", ".join)
LEFT = st.one_of(
    st.sampled_from(["beta", "residual", "site", "df", "Intercept", "2 * Intercept - arm[T.b]"]),
    st.builds("{}(arm, {})".format, st.sampled_from(["means", "contrasts"]), ARGUMENTS),
    st.builds("means({})".format, ARGUMENTS),
    st.text(max_size=8),
)
RIGHT = st.one_of(
    st.builds(
        "{}({})".format, st.sampled_from(["Normal", "InverseWishart", "InverseGamma", "HalfT", "Gamma"]), ARGUMENTS
    ),
    st.builds("Normal({}, {}={})".format, VALUES, st.sampled_from(["sd", "var", "cov"]), VALUES),
    st.just("Normal(0, sd=1)"),
    st.text(max_size=8),
)


@settings(max_examples=300)
@given(LEFT, RIGHT)
def test_any_text_gives_finite_draws_or_one_of_our_errors(left, right):
    try:
        post = fu.sample(US, DATA, prior=f"{left} ~ {right}", chains=1, warmup=2, draws=2, seed=1)
    except fu.FollowupError as error:
        assert str(error)
    else:
        assert np.isfinite(post.beta).all()
