"""Simulation-based calibration of the samplers.

Parameters are drawn from the prior and a trial from the parameters, both by code that the samplers do not share.
If the posterior is right, the rank of each true value among the posterior draws is uniform.

    python validation/calibration.py --replicates 5000
    python validation/calibration.py --only us --wrong-df 1     # must fail
"""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc, expit, ndtr

import followup as fu
from followup.covariance import STRUCTURES
from followup.design import parse_formula, read_inputs
from followup.likelihood.model import build_model

DRAWS, BINS = 29, 10
TIMES = np.array([0.0, 1, 3, 4])
K = len(TIMES)
MEAN = np.array([10.0, -1, 0.5, 2])
BETA_COV = 2.0 * (0.4 + 0.6 * np.eye(4))
WISHART_DF, WISHART_SCALE = 6.0, 12 * (0.5 + 0.5 * np.eye(K)) * np.sqrt(np.outer(1 + TIMES / 2, 1 + TIMES / 2))
SHAPE, RATE = 3.0, 12.0
SITES, SITE_SD = 5, 2.0
DF_SHAPE, DF_RATE = 4.0, 0.7
FALSE_ALARM = 1e-3  # the chance that a correct sampler fails one case


@dataclass(frozen=True)
class Case:
    structure: str | None = "us"  # None is an ordinary regression
    subjects: int = 14
    missed: bool = True
    groups: int = 1
    weights: bool = False
    own_times: bool = False
    site: bool = False
    student: bool = False


CASES = {
    "regression": Case(None, subjects=8, missed=False),
    "us-complete": Case(subjects=8, missed=False),
    **{name: Case(name) for name in STRUCTURES},
    "us-groups-weights": Case(groups=2, weights=True),
    "sp_exp-own-times": Case("sp_exp", own_times=True, groups=2, subjects=24),
    "rs-own-times": Case("rs", own_times=True),
    "site": Case(site=True, weights=True),
    "t": Case(student=True, subjects=24),
    "us-site-t": Case(site=True, student=True, groups=2, subjects=24),
    "ar1h-site-t": Case("ar1h", site=True, student=True, groups=2, weights=True, subjects=24),
}


def draw_covariance(rng, case, structure):
    """The default priors on correlations, as docs/priors.md states them. Returns theta, or Sigma for us."""
    if case.structure is None:
        return np.full((1, 1), RATE / rng.gamma(SHAPE))
    if case.structure == "us":
        normals = rng.multivariate_normal(np.zeros(K), np.linalg.inv(WISHART_SCALE), int(WISHART_DF))
        return np.linalg.inv(normals.T @ normals)
    while True:
        z = np.arctanh(rng.uniform(-1, 1, structure.size - structure.n_scales))
        if case.structure.startswith("sp_"):
            z = -np.log(-np.log(rng.random(1))) / structure.power
        elif case.structure == "rs":
            z[:2] = np.log(np.abs(rng.standard_cauchy(2)))
        theta = np.concatenate([np.log(RATE / rng.gamma(SHAPE, size=structure.n_scales)) / 2, z])
        if structure.continuous or np.linalg.eigvalsh(structure.matrix(theta))[0] > 0:
            return theta


def lay_out(rng, case):
    """The design of one trial, its formula, and its structure."""
    n, visits = case.subjects, K if case.structure else 1
    subject, visit = np.divmod(np.arange(n * visits), visits)
    table = pd.DataFrame({"subject": subject, "arm": subject % 2, "site": subject % SITES, "time": TIMES[visit]})
    table["time"] += rng.uniform(0, 0.8, len(table)) * case.own_times
    table["x"], table["z"] = rng.normal(size=n)[subject], rng.normal(size=len(table))
    table["w"], table["y"] = rng.uniform(0.3, 3, len(table)) ** case.weights, rng.normal(size=len(table))
    if case.structure is None:
        return table, "y ~ arm + x + z", None
    formula = f"y ~ arm + x + z + {case.structure}(time | {'arm / ' * (case.groups > 1)}subject)"
    return table, formula, build_model(read_inputs(parse_formula(formula), table)).structure


def miss_visits(rng, y):
    """Dropout that depends on the last observed outcome, and gaps at random. The first two subjects miss nothing."""
    seen = rng.random(y.shape) > 0.15
    for visit in range(1, K):
        leaves = seen[:, visit - 1] & (rng.random(len(y)) < 0.4 * expit((y[:, visit - 1] - MEAN[0]) / 2))
        seen[leaves, visit:] = False
    seen[:2] = True
    return np.where(seen, y, np.nan)


def one_trial(rng, case):
    """A table drawn from the prior, its formula, and the true value of what `sample` draws."""
    table, formula, structure = lay_out(rng, case)
    n = case.subjects
    beta, site_sd, df = rng.multivariate_normal(MEAN, BETA_COV), abs(rng.normal(0, SITE_SD)), 0
    while df < 1:
        df = rng.gamma(DF_SHAPE) / DF_RATE
    effects = rng.normal(0, site_sd, SITES) * case.site
    drawn = np.array([draw_covariance(rng, case, structure) for _ in range(case.groups)])
    Sigma = drawn[np.arange(n) % case.groups]
    if case.structure not in (None, "us"):
        Sigma = (structure.at(table["time"].to_numpy().reshape(n, K)) if case.own_times else structure).matrix(Sigma)
    values, vectors = np.linalg.eigh(Sigma)
    errors = np.einsum("nab,nb->na", vectors, np.sqrt(np.abs(values)) * rng.normal(size=values.shape))
    errors /= np.sqrt(rng.chisquare(df, (n, 1)) / df) ** case.student
    mean = beta[0] + table[["arm", "x", "z"]].to_numpy() @ beta[1:] + effects[table["site"]]
    y = (mean + errors.ravel() / np.sqrt(table["w"].to_numpy())).reshape(n, -1)
    table["y"] = (miss_visits(rng, y) if case.missed and not case.own_times else y).ravel()
    return table, formula, {"beta": beta, "covariance": drawn, "site_sd": site_sd, "effect": effects[0], "df": df}


def quantities(case, beta, covariance, site_sd, effect, df):
    """What is ranked, along the last axis. Sums and products test the joint law, not only its margins."""
    if case.structure in (None, "us"):
        own = covariance[..., np.tri(covariance.shape[-1], dtype=bool)]
        size = np.linalg.slogdet(covariance)[1]
    else:
        own, size = covariance, covariance.sum(axis=-1)
    single = [size.sum(axis=-1), beta.sum(axis=-1), np.abs(beta[..., 1] - MEAN[1]) * np.exp(-size[..., 0] / K)]
    single += [site_sd, effect, effect + beta[..., 0]] if case.site else []
    single += [df] if case.student else []
    return np.concatenate([beta, own.reshape(*beta.shape[:-1], -1), np.stack(single, axis=-1)], axis=-1)


def ranks(case, replicates, seed, wrong_df=0.0, thin=10):
    """(replicates, quantities). `wrong_df` is added to every degree of freedom in the sampler's draws of Sigma."""
    is_us = case.structure == "us"
    prior = fu.Prior(
        beta=fu.Normal(MEAN, cov=BETA_COV),
        residual=fu.InverseWishart(WISHART_DF + wrong_df, WISHART_SCALE)
        if is_us
        else fu.InverseGamma(SHAPE + wrong_df / 2, RATE),
        site=fu.HalfNormal(sd=SITE_SD) if case.site else None,
        df=fu.Gamma(DF_SHAPE, DF_RATE) if case.student else None,
    )
    options = {"site": "site" if case.site else None, "errors": "student-t" if case.student else "normal"}
    options |= {"weights": "w" if case.weights else None, "chains": 1, "warmup": 20 * thin, "draws": DRAWS}
    found = []
    for rng in np.random.default_rng(seed).spawn(replicates):
        table, formula, truth = one_trial(rng, case)
        post = fu.sample(formula, table, prior=prior, thin=thin, seed=int(rng.integers(2**32)), **options)
        draws, covariance = post.draws, post.draws.covariance[0]
        if draws.theta is not None:
            covariance = draws.theta[0].copy()
            covariance[..., : post.model.structure.n_scales] += np.log(post.design.basis.scale)
        sites = (draws.site_sd[0], draws.site_effects[0, :, 0]) if case.site else (None, None)
        drawn = quantities(case, draws.beta[0], covariance, *sites, draws.df[0] if case.student else None)
        found.append((drawn < quantities(case, **truth)).sum(axis=0))
    return np.array(found)


def p_value(found):
    """The smallest of three tests of each quantity's ranks (shift, spread, histogram), after Bonferroni."""
    centred = np.arange(DRAWS + 1) - DRAWS / 2
    tests = []
    for score in (centred, centred**2):
        z = (score[found].mean(axis=0) - score.mean()) / score.std() * np.sqrt(len(found))
        tests.append(2 * ndtr(-np.abs(z)))
    counts = (found[..., None] * BINS // (DRAWS + 1) == np.arange(BINS)).sum(axis=0)
    expected = len(found) / BINS
    tests.append(chdtrc(BINS - 1, ((counts - expected) ** 2 / expected).sum(axis=1)))
    return min(1.0, float(np.min(tests) * np.size(tests)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--replicates", type=int, default=2000)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--wrong-df", type=float, default=0.0, help="add this to the sampler's degrees of freedom")
    arguments = parser.parse_args()
    print("| Case | Replicates | Quantities | Adjusted p | Passed |\n| --- | --- | --- | --- | --- |")
    failed = False
    for name in arguments.only:
        found = ranks(CASES[name], arguments.replicates, [arguments.seed, *name.encode()], arguments.wrong_df, thin=20)
        p = p_value(found)
        failed |= p < FALSE_ALARM
        print(
            f"| {name} | {len(found)} | {found.shape[1]} | {p:.2g} | {'yes' if p >= FALSE_ALARM else '**no**'} |",
            flush=True,
        )
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
