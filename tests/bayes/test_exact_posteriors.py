"""The samplers against closed forms, quadrature, and ways of computing that must agree."""

import numpy as np
import pandas as pd
import pytest

import followup as fu
from followup.bayes.samplers import arrangement, tuning
from followup.design import patterns

US = "y ~ arm * visit + us(visit | subject)"


def trial(n=10, visits=3, seed=1, **options):
    means = {"a": [0] * visits, "b": list(range(visits))}
    return fu.simulate(means=means, n=n, sd=list(range(2, 2 + visits)), correlation=0.6, seed=seed, **options)


def wide(data):
    y = data["y"].to_numpy().reshape(data["subject"].nunique(), -1)
    arm = (data["arm"] == "b").to_numpy(dtype=float)[:: y.shape[1]]
    return y, np.column_stack([np.ones(len(y)), arm])


def assert_mean(draws, expected):
    assert np.all(np.abs(draws.mean(axis=(0, 1)) - expected) < 4.5 * fu.mcse_mean(draws))


def assert_same_law(first, second):
    for name in first.names:
        centre = first[name].mean()
        for a, b in [(first[name], second[name]), (np.abs(first[name] - centre), np.abs(second[name] - centre))]:
            assert abs(a.mean() - b.mean()) < 4.5 * np.hypot(fu.mcse_mean(a), fu.mcse_mean(b)), name


def test_weighted_regression_has_the_t_posterior():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=12), "y": rng.normal(size=12), "w": rng.uniform(0.2, 5, 12)})
    X, y = np.column_stack([np.ones(12), data["x"]]) * np.sqrt(data[["w"]].to_numpy()), data["y"] * np.sqrt(data["w"])
    beta, (rss,) = np.linalg.lstsq(X, y)[:2]
    post = fu.sample("y ~ x", data, weights="w", draws=10_000, seed=1)
    assert_mean(post.beta, beta)
    assert_mean((post.beta - beta) ** 2, rss / (10 - 2) * np.linalg.inv(X.T @ X).diagonal())
    assert_mean(1 / post["sigma2"], 10 / rss)


def test_dropouts_give_the_closed_form_of_each_visits_regression():
    data = trial(n=12, visits=4, dropout=0.35)
    y, X = wide(data)
    post = fu.sample(US, data, draws=10_000, seed=1)
    M = np.linalg.inv(np.linalg.cholesky(post.covariance))
    assert len(set(np.isfinite(y).sum(axis=0))) > 2
    for j in range(4):
        seen = np.isfinite(y[:, j])
        slopes, (rss,) = np.linalg.lstsq(np.column_stack([X, y[:, :j]])[seen], y[seen, j])[:2]
        assert_mean(M[..., j, j] ** 2, (seen.sum() - 2 - (4 - 1 - j)) / rss)
        if j:
            assert_mean(-M[..., j, :j] / M[..., j, j, None], slopes[2:])


def test_each_group_has_its_own_wishart_posterior():
    data = trial(n=9)
    y, X = wide(data)
    scale = np.array([[9.0, 2, 1], [2, 4, 0], [1, 0, 16]])
    prior = fu.Prior(residual=fu.InverseWishart(5, scale))
    post = fu.sample("y ~ arm * visit + us(visit | arm / subject)", data, prior=prior, draws=5000, seed=1)
    for group in (0, 1):
        scatter = 8 * np.cov(y[X[:, 1] == group].T)
        assert_mean(np.linalg.inv(post.covariance[:, :, group]), (5 + 8) * np.linalg.inv(scale + scatter))


def integrated_likelihood(V, X, y):
    """log of the normal likelihood with beta integrated out under a flat prior, and beta's mean, for a stack of V."""
    white = np.linalg.inv(np.linalg.cholesky(V))
    Xw, yw = white @ X, white @ y
    beta = np.linalg.solve(Xw.mT @ Xw, Xw.mT @ yw[..., None])
    squares = ((yw - (Xw @ beta)[..., 0]) ** 2).sum(axis=-1)
    return -(np.linalg.slogdet(V)[1] + np.linalg.slogdet(Xw.mT @ Xw)[1] + squares) / 2, beta[..., 0]


def shares(log_density):
    weight = np.exp(log_density - log_density.max())
    return weight / weight.sum()


def test_ar1_with_gaps_matches_quadrature():
    data = trial(n=4, visits=4, dropout=fu.Dropout(0.2, gaps=0.25)).dropna()
    post = fu.sample("y ~ arm + ar1(visit | subject)", data, draws=5000, seed=1)
    assert post.design.layout.observed[:, -1].sum() > post.design.layout.observed.all(axis=1).sum()
    log_sd, rho = (grid.ravel() for grid in np.meshgrid(np.linspace(0, 4, 50), np.linspace(-0.995, 0.995, 120)))
    place, subject = data["visit"].cat.codes.to_numpy(dtype=int), data["subject"].factorize()[0]
    V = np.exp(2 * log_sd)[:, None, None] * rho[:, None, None] ** np.abs(place[:, None] - place)
    X = np.column_stack([np.ones(len(data)), data["arm"] == "b"])
    log_density, beta = integrated_likelihood(V * (subject[:, None] == subject), X, data["y"].to_numpy())
    assert_mean(np.stack([np.log(post["sd"]), post["rho"]], axis=-1), shares(log_density) @ np.c_[log_sd, rho])
    assert_mean(post.beta, shares(log_density) @ beta)


@pytest.mark.parametrize("site_sd", [0, 3])
def test_site_effects_match_quadrature_and_mix_also_near_zero(site_sd):
    data = trial(n=10, visits=1, sites=5, site_sd=site_sd)
    prior = fu.Prior(site=fu.HalfT(df=4, scale=1.5), residual=fu.HalfNormal(sd=2))
    post = fu.sample("y ~ arm", data, site="site", prior=prior, draws=5000, seed=1)
    sd, tau = (grid.ravel() for grid in np.meshgrid(np.arange(0.5, 6, 0.1), np.arange(0.05, 20, 0.1)))
    site = data["site"].factorize()[0]
    V = sd[:, None, None] ** 2 * np.eye(20) + tau[:, None, None] ** 2 * (site[:, None] == site)
    log_density, beta = integrated_likelihood(V, wide(data)[1], data["y"].to_numpy())
    weight = shares(log_density - sd**2 / 8 - 2.5 * np.log1p((tau / 1.5) ** 2 / 4))
    assert_mean(np.stack([post["sigma"], post["site_sd"]], axis=-1), weight @ np.c_[sd, tau])
    assert_mean(post.beta, weight @ beta)
    assert fu.ess_bulk(post["site_sd"]) > 0.25 * post.n_draws


def test_t_errors_with_fixed_df_match_quadrature():
    y = np.array([-1.2, 0.3, 0.1, 0.9, -0.4, 1.5, 0.6, 9.0])
    post = fu.sample("y ~ 1", pd.DataFrame({"y": y}), errors="student-t", df=3, draws=10_000, seed=1)
    mean, log_sd = (grid.ravel() for grid in np.meshgrid(np.linspace(-12, 12, 400), np.linspace(-3, 4, 200)))
    weight = shares(-8 * log_sd - 2 * np.log1p(((y[:, None] - mean) / np.exp(log_sd)) ** 2 / 3).sum(axis=0))
    assert_mean(np.stack([post["Intercept"], np.log(post["sigma"])], axis=-1), weight @ np.c_[mean, log_sd])
    assert (post.draws.df == 3).all()


@pytest.mark.parametrize("site", [None, "site"])
def test_pseudo_subjects_give_the_posterior_of_the_real_rows(monkeypatch, site):
    data = trial(n=40, visits=4, sites=3, site_sd=1)
    number = data["subject"].factorize()[0]
    data.loc[(number % 2 == 0) & data["visit"].isin(["V2", "V3"]), "y"] = np.nan
    data.loc[(number % 8 == 1) & (data["visit"] == "V4"), "y"] = np.nan
    data.loc[(number % 8 == 3) & (data["visit"] == "V1"), "y"] = np.nan
    posteriors = []
    for small in (2, 1000):
        monkeypatch.setattr(patterns, "SMALL_PATTERN", small)
        monkeypatch.setattr(arrangement, "SMALL_SITE", small)
        posteriors.append(fu.sample(US, data, site=site, draws=4000, thin=1, seed=small))
    assert len(posteriors[0].design.patterns.Z) < len(posteriors[1].design.patterns.Z) / 2
    assert_same_law(*posteriors)


@pytest.mark.parametrize("structure", ["sp_exp", "rs"])
def test_jumps_and_slices_give_the_same_posterior(monkeypatch, structure):
    data = trial(n=10, visits=4, dropout=0.2, times={"week": [0, 1, 2, 3]})
    data["week"] += np.random.default_rng(0).uniform(0, 0.8, len(data))
    monkeypatch.setattr(tuning, "LEAST_ACCEPTED", 0)
    thetas = []
    for share in (0.0, 0.9):
        monkeypatch.setattr(tuning, "JUMP_SHARE", share)
        post = fu.sample(f"y ~ week + {structure}(week | subject)", data, draws=2500, thin=1, seed=1)
        thetas.append(post.draws.theta)
    assert (np.diff(thetas[1], axis=1) == 0).any()  # only a jump can be refused
    centre = thetas[0].mean(axis=(0, 1))
    assert_mean(thetas[0] - thetas[1], 0)
    assert_mean(np.abs(thetas[0] - centre) - np.abs(thetas[1] - centre), 0)


def test_fixed_cross_products_and_rows_give_the_same_draws(monkeypatch):
    data = trial(n=40, dropout=fu.Dropout(0.3, gaps=0.15))
    options = {"chains": 1, "warmup": 40, "draws": 20, "seed": 1}
    first = fu.sample(US, data, **options)
    monkeypatch.setattr(arrangement, "FEW_PRODUCTS", 0)
    monkeypatch.setattr(arrangement, "MOST_PRODUCTS", 0)
    monkeypatch.setattr(arrangement, "RUN", 3)
    np.testing.assert_allclose(fu.sample(US, data, **options).covariance, first.covariance, rtol=1e-8)


def test_the_order_of_visits_does_not_matter_for_us():
    data = trial(n=12, dropout=0.4)
    scale = pd.DataFrame([[9.0, 2, 1], [2, 4, 0], [1, 0, 16]], *[["V1", "V2", "V3"]] * 2)
    options = {"prior": fu.Prior(residual=fu.InverseWishart(5, scale)), "draws": 5000}
    forward = fu.sample(US, data, seed=1, **options)
    backward = fu.sample(US, data, visit_order=["V3", "V2", "V1"], seed=2, **options)
    difference = forward.covariance - backward.covariance[..., ::-1, ::-1]
    assert_mean(difference, 0)


def test_visits_that_are_reordered_to_avoid_gaps_keep_their_lags(monkeypatch):
    data = trial(n=12, visits=4)
    data.loc[(data["subject"].factorize()[0] % 2 == 0) & (data["visit"] == "V2"), "y"] = np.nan
    reordered = fu.sample("y ~ arm + adh(visit | subject)", data, seed=1)
    monkeypatch.setattr(arrangement, "_order_with_fewest_gaps", lambda observed, _: np.arange(observed.shape[1]))
    assert_same_law(reordered, fu.sample("y ~ arm + adh(visit | subject)", data, seed=2))


@pytest.mark.parametrize("structure", ["us", "toeph"])
@pytest.mark.parametrize(("factor", "shift"), [(1e6, 0), (1e-6, 0), (1, 1e8)])
def test_the_default_prior_is_free_of_units(structure, factor, shift):
    data = trial(n=10, dropout=fu.Dropout(0.2, gaps=0.1), sites=4, site_sd=1)
    formula, options = US.replace("us(", f"{structure}("), {"site": "site", "warmup": 40, "draws": 10, "seed": 1}
    plain = fu.sample(formula, data, **options)
    moved = fu.sample(formula, data.assign(y=data["y"] * factor + shift), **options)
    np.testing.assert_allclose(moved.covariance / factor**2, plain.covariance, rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose((moved["Intercept"] - shift) / factor, plain["Intercept"], atol=1e-4)
    np.testing.assert_allclose(moved["site_sd"] / factor, plain["site_sd"], rtol=1e-4)


def test_baseline_by_visit_terms_agree_with_the_least_squares_means():
    data = trial(n=30, covariates={"base": fu.Covariate(mean=50, sd=8, effect=[0.1, 0.3, 0.6])})
    formula = "y ~ base * visit + arm * visit + us(visit | subject)"
    means = fu.sample(formula, data, seed=1).means("arm", by="visit")
    assert (
        np.abs(means["mean"] - fu.fit(formula, data).means("arm", by="visit")["estimate"]) < 4.5 * means["mcse"]
    ).all()


@pytest.mark.parametrize("structure", ["us", "ar1h", "toep"])
def test_panss_under_the_default_prior_is_close_to_reml(dataset, structure):
    weeks = ["Week1", "Week2", "Week4", "Week6", "Week8"]
    data = fu.to_long(dataset("Schizo_PANSS.rda"), weeks, visit="week", outcome="panss")
    formula = f"panss ~ Treat * C(week) + {structure}(week | Id)"
    post, reml = fu.sample(formula, data, seed=1), fu.fit(formula, data).contrasts("Treat", by="week")
    contrasts = post.contrasts("Treat", by="week")
    assert (np.abs(contrasts["mean"] - reml["estimate"]) < 0.06 * reml["std_error"]).all()
    np.testing.assert_allclose(contrasts["sd"], reml["std_error"], rtol=0.04)
    assert (post.summary()["rhat"] <= 1.01).all()


@pytest.mark.parametrize("model", ["panss", "glaucoma"])
def test_posteriors_match_long_runs_in_r(dataset, reference, model):
    if model == "panss":
        data = fu.to_long(dataset("Schizo_PANSS.rda"), ["Week1", "Week4", "Week8"], visit="week", outcome="panss")
        formula, prior = (
            "panss ~ Treat * week + us(week | Id)",
            ["beta ~ Normal(0, var=1)", "residual ~ InverseWishart(3, 1)"],
        )
    else:
        data, formula = dataset("glaucoma.rds"), "progression ~ iop"
        prior = ["beta ~ Normal(0, var=10)", "residual ~ InverseGamma(3, 1)"]
    post = fu.sample(formula, data, missing="complete", prior=prior, init="prior", seed=1)
    names = {"var1": "Sigma[1,1]", "var2": "Sigma[4,4]", "var3": "Sigma[8,8]"}
    names |= {"corr21": "corr[1,4]", "corr31": "corr[1,8]", "corr32": "corr[4,8]"}
    for name, expected in reference("core")[model]["posterior"].items():
        draws = post[names.get(name, name)]
        assert_mean(draws, expected["mean"])
        assert_mean((draws - expected["mean"]) ** 2, expected["sd"] ** 2)
