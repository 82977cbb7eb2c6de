"""Figures of a posterior, against its draws and closed forms."""

import numpy as np
import pytest
from plot_checks import drawn, interval_ends, layout_faults, legend_texts, notes
from scipy import stats

import followup as fu

FORMULA = "y ~ arm * visit + us(visit | subject)"
pytestmark = pytest.mark.filterwarnings("ignore::followup.FollowupWarning")


@pytest.fixture(scope="module")
def data():
    means = {"a": [0, 1, 2, 3], "b": [0, 2, 4, 6]}
    covariates = {"x": fu.Covariate(effect=1)}
    return fu.simulate(means=means, n=60, sd=2, correlation=0.5, dropout=0.2, covariates=covariates, seed=1)


@pytest.fixture(scope="module")
def post(data):
    return fu.sample(FORMULA, data, draws=1000, seed=1)


@pytest.fixture(scope="module")
def ordinary(data):
    prior = fu.Prior(beta=fu.Normal(0.5, sd=0.4), residual=fu.InverseGamma(shape=6, rate=20))
    return fu.sample("y ~ x", data[data["visit"] == "V1"], prior=prior, seed=1)


def names_of(figure):
    return [axes.get_title().split("\n")[0] for axes in figure.axes]


def test_a_trace_has_each_chains_draws_at_their_places(post):
    figure = fu.plot.trace(post, ["sd[V2]", "Intercept"])
    for axes, row in zip(figure.axes, post.summary(["sd[V2]", "Intercept"]).itertuples(), strict=True):
        assert axes.get_title() == f"{row.term}\nR-hat {row.rhat:.3f}, ESS {row.ess_bulk:,.0f}"
        for line, chain in zip(axes.lines, post[row.term], strict=True):
            np.testing.assert_array_equal(line.get_ydata(), chain[line.get_xdata() - 1])
    assert f"One draw in {np.diff(line.get_xdata())[0]} is shown" in notes(figure)


def test_the_default_never_hides_the_worst_parameter(post):
    figure, table = fu.plot.trace(post), post.summary(post.parameters.main)
    assert len(figure.axes) == 12
    assert set(table.nlargest(6, "rhat")["term"]) <= set(names_of(figure))
    assert "Of 18 parameters" in notes(figure)


def test_ranks_expose_a_chain_that_lies_apart():
    draws = np.random.default_rng(1).normal(size=(4, 500))
    draws[0] += 100
    first, *others = (patch.get_data() for patch in fu.plot.rank({"apart": draws}).axes[0].patches)
    assert np.flatnonzero(first.values > first.baseline).tolist() == list(range(15, 20))
    heights = np.array([each.values - each.baseline for each in (first, *others)])
    counts = [np.histogram(row, np.arange(21) * 100 + 0.5)[0] for row in stats.rankdata(draws).reshape(4, 500)]
    np.testing.assert_allclose(heights / heights.max(), np.divide(counts, np.max(counts)), atol=1e-12)


def test_autocorrelation_is_the_sample_one():
    draws = np.random.default_rng(1).normal(size=(2, 300)).cumsum(axis=1)
    lines = drawn(fu.plot.autocorrelation({"walk": draws}, lags=5).axes[0], "chain")
    for points, chain in zip(lines, draws - draws.mean(axis=1, keepdims=True), strict=True):
        expected = [chain[lag:] @ chain[: 300 - lag] / (chain @ chain) for lag in range(6)]
        np.testing.assert_allclose(points[:, 1], expected)


def test_density_matches_a_known_law_and_respects_its_bound():
    draws = np.abs(np.random.default_rng(1).normal(size=(4, 50_000)))
    axes = fu.plot.density({"half": draws}, level=0.8).axes[0]
    x, height = drawn(axes, "density")[0].T
    assert x.min() > 0
    np.testing.assert_allclose(height, stats.halfnorm.pdf(x), atol=0.025)  # its standard error is at most 0.006
    shaded = axes.collections[0].get_paths()[0].vertices[:, 0]
    np.testing.assert_allclose([shaded.min(), shaded.max()], np.quantile(draws, [0.1, 0.9]))
    assert drawn(axes, "mean")[0][0, 0] == pytest.approx(draws.mean())


@pytest.mark.parametrize("name", ["trace", "rank", "autocorrelation", "density"])
def test_stuck_or_broken_draws_are_drawn_as_such(name):
    broken = np.random.default_rng(1).normal(size=(2, 50))
    broken[0, 3] = np.nan
    figure = getattr(fu.plot, name)({"stuck": np.full((2, 50), 3.0), "broken": broken})
    said = [axes.texts[0].get_text() if name == "density" else axes.get_title().split("\n")[1] for axes in figure.axes]
    assert said == (["Constant at 3", "Not all draws are finite"] if name == "density" else ["R-hat undefined"] * 2)
    assert not layout_faults(figure)


def test_priors_are_the_stated_densities(ordinary):
    slope, variance = fu.plot.prior_posterior(ordinary, ["x", "sigma2"]).axes
    x, height = drawn(slope, "prior")[0].T
    np.testing.assert_allclose(height, stats.norm.pdf(x, 0.5, 0.4))
    x, height = drawn(variance, "prior")[0].T
    np.testing.assert_allclose(height, stats.invgamma.pdf(x, 6, scale=20), atol=0.03)  # the peak is 0.3


def test_a_flat_prior_is_not_drawn_as_a_density(data, post):
    with pytest.raises(fu.OptionError, match="proper prior"):
        fu.plot.prior_posterior(post)
    partly = fu.sample("y ~ x", data, prior=fu.Prior(effects={"x": fu.Normal(1, sd=0.2)}), draws=500, seed=1)
    assert names_of(fu.plot.prior_posterior(partly)) == ["x"]
    intercept, slope = fu.plot.prior_posterior(partly, "beta").axes
    assert "flat prior" in intercept.get_title()
    x, height = drawn(slope, "prior")[0].T
    np.testing.assert_allclose(height, stats.norm.pdf(x, 1, 0.2))


def test_posterior_intervals_are_called_credible(post, data):
    figure, table = fu.plot.contrasts(post, "arm", level=0.9), post.contrasts("arm", by="visit", level=0.9)
    np.testing.assert_allclose(drawn(figure.axes[0], "estimates")[0][:, 1], table["mean"])
    np.testing.assert_allclose(interval_ends(figure.axes[0])[0], table[["lower", "upper"]])
    assert notes(figure) == "Bars are 90% credible intervals."
    both = fu.plot.coefficients([fu.fit(FORMULA, data), post])
    assert legend_texts(both) == ["REML estimate, 95% confidence interval", "Posterior mean, 95% credible interval"]
    np.testing.assert_allclose(drawn(both.axes[0], "estimates")[1][:, 0], post.beta.mean(axis=(0, 1))[1:])


def test_correlations_are_posterior_means(post):
    cells = fu.plot.correlation(post).axes[0].collections[0].get_array().reshape(4, 4)
    assert cells[0, 3] == pytest.approx(post["corr[V1,V4]"].mean())


def test_short_chains_are_flagged_on_the_figure(data):
    assert "Do not rely" in notes(fu.plot.means(fu.sample(FORMULA, data, draws=10, seed=1), "arm"))


def test_the_predictive_check_sets_percentiles_against_replicates(post, data):
    figure = fu.plot.predictive_check(post, by="arm", seed=5)
    predicted = post.predict(draws=50, seed=5)
    for axes, arm in zip(figure.axes[1::2], "ab", strict=True):
        observed = data[data["arm"] == arm].groupby("visit", observed=True)["y"].quantile(0.9)
        np.testing.assert_allclose(axes.lines[2].get_ydata(), observed)
        last = predicted.draws[:, :, (predicted.rows["arm"] == arm) & (predicted.rows["visit"] == "V4")]
        expected = np.quantile(np.median(last, axis=2), [0.025, 0.975])
        np.testing.assert_allclose(axes.collections[1].get_segments()[-1][:, 1], expected)


@pytest.mark.parametrize(
    "name", ["trace", "rank", "autocorrelation", "density", "prior_posterior", "predictive_check", "regression"]
)
def test_few_parameters_are_laid_out(ordinary, name):
    assert not layout_faults(getattr(fu.plot, name)(ordinary))


@pytest.mark.parametrize("name", ["trace", "density"])
def test_sixty_parameters_are_laid_out(name):
    generator = np.random.default_rng(1)
    draws = {f"arm[T.dose {k}]:visit[T.Week 12]": generator.normal(k, 10.0 ** (k % 7 - 3), (4, 100)) for k in range(60)}
    figure = getattr(fu.plot, name)(draws)
    assert len(figure.axes) == 60
    assert not layout_faults(figure)


def test_bad_choices_are_named(post):
    with pytest.raises(fu.OptionError, match="Did you mean 'Intercept'"):
        fu.plot.trace(post, "intercept")
    with pytest.raises(fu.OptionError, match="predictive_check"):
        fu.plot.residuals(post)
    with pytest.raises(fu.LimitError, match="121 panels"):
        fu.plot.trace({str(k): post["Intercept"] for k in range(121)})


def test_a_heavy_tail_is_cut_off_and_counted():
    draws = np.random.default_rng(1).standard_cauchy((4, 5_000))
    axes = fu.plot.density({"wild": draws}).axes[0]
    assert 19 < drawn(axes, "density")[0][-1, 0] < 23  # the third quartile and ten interquartile ranges: 21
    assert f"{2 * stats.cauchy.sf(21):.0%} of draws lie beyond" in axes.get_title()
