"""Posteriors whose draws are invented, so that what is computed from draws can be tested apart from any sampler."""

import numpy as np

import followup as fu
from followup.bayes.draws import Draws, Settings, Sites
from followup.bayes.posterior import Posterior
from followup.bayes.resolved import ResolvedPrior
from followup.likelihood.model import prepare

WEEKS = [1, 4, 8]
US = "y ~ arm * visit + x + us(visit | subject)"


def trial(n=15, seed=1, **options):
    """Two arms at three visits, with dropouts, gaps, sites, weights `w` and each subject's own `day`."""
    settings = {"dropout": fu.Dropout(0.3, gaps=0.15), "sites": 4, "site_sd": 1} | options
    data = fu.simulate(
        means={"placebo": [0, -1, -2], "active": [0, -2, -4]},
        n=n,
        sd=[2, 3, 4],
        correlation=0.5,
        covariates={"x": fu.Covariate(effect=1)},
        times={"week": WEEKS},
        seed=seed,
        **settings,
    )
    rng = np.random.default_rng(seed)
    return data.astype({"week": int}).assign(
        w=rng.uniform(0.5, 3, len(data)), day=7 * data["week"] + rng.uniform(-2, 2, len(data))
    )


def invent(formula, data, *, chains=4, draws=500, spread=0.1, site=False, df=None, seed=0, **options):
    """Independent draws near the least-squares fit. With spread=0 all are equal. df is a number or "estimated"."""
    rng = np.random.default_rng(seed)
    model = prepare(formula, data, **options)
    design, shape = model.design, (chains, draws)

    def noise(*size):
        return spread * rng.standard_normal((*shape, *size))

    beta = design.basis.beta(10 * noise(design.basis.rank))
    theta = 0.4 * rng.uniform(size=(model.n_groups, model.structure.size)) + noise(model.n_groups, model.structure.size)
    covariance = design.basis.scale**2 * model.schedule()[1].matrix(theta)
    extra = {}
    if site:
        by_subject = data.groupby("subject", observed=True)["site"].first()[design.layout.subjects]
        labels, codes = np.unique(by_subject.to_numpy(dtype=str), return_inverse=True)
        extra["sites"] = Sites("site", tuple(labels.tolist()), codes)
        extra |= {"site_effects": rng.normal(0, 2, len(labels)) + noise(len(labels)), "site_sd": 2 * np.exp(noise())}
    if df is not None:
        extra["df"] = 6 * np.exp(noise()) if df == "estimated" else np.full(shape, float(df))
    settings = Settings(
        chains=chains,
        warmup=0,
        draws=draws,
        thin=1,
        init="dispersed",
        seed=seed,
        site="site" if site else None,
        errors="normal" if df is None else "student-t",
        df=None if df == "estimated" else df,
    )
    prior = ResolvedPrior(np.zeros((0, len(design.terms))), np.zeros(0), (("beta", "flat"),))
    found = Draws(beta, covariance, None if model.structure.name == "us" else theta, **extra)
    return Posterior(model=model, prior=prior, draws=found, settings=settings)


def law_of_subject(post, rows, chain=0, draw=0):
    """The mean and scale matrix of these rows of one subject, from the named parameters, for `y ~ x + week`."""

    def value(name):
        return post[name][chain, draw]

    term = post.design.formula.covariance
    mean = value("Intercept") + value("x") * rows["x"].to_numpy() + value("week") * rows["week"].to_numpy()
    if post.settings.site:
        mean = mean + value(f"site[{rows['site'].iloc[0]}]")
    group = f"[{rows[term.group].iloc[0]}]" if term and term.group else ""
    if term is None:
        Sigma = np.array([[value("sigma2")]])
    elif term.structure == "sp_exp":
        times = rows[term.visit].to_numpy(dtype=float)
        Sigma = value("sd" + group) ** 2 * np.exp(-np.abs(times[:, None] - times) / value("range" + group))
    else:
        Sigma = np.array([[value(f"Sigma[{a},{b}]{group}") for b in rows[term.visit]] for a in rows[term.visit]])
    if post.design.weights is not None:
        Sigma = Sigma / np.sqrt(np.outer(rows["w"], rows["w"]))
    return mean, Sigma


MODELS = {
    "us": ("us(visit | subject)", {}),
    "groups and weights": ("us(visit | arm / subject)", {"weights": "w"}),
    "ar1h, site": ("ar1h(week | subject)", {"site": True}),
    "t": ("toep(visit | subject)", {"df": 7}),
    "shared times": ("sp_exp(week | subject)", {}),
    "own times, everything": ("sp_exp(day | arm / subject)", {"weights": "w", "site": True, "df": "estimated"}),
}
