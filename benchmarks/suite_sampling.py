"""Effective draws per second: the smallest bulk ESS of any parameter, over the time from a table to the draws.

Our time includes warm-up. bayesm and norm run one chain with no warm-up. JAGS runs two chains side by side, and
only its sampling is timed; the environment variable JAGS names it if it is not on the path.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from harness import Row, faster, seconds

import followup as fu
from followup.bayes import sample_model
from followup.likelihood.model import prepare

sys.path.append(str(Path(__file__).parents[1] / "validation"))
import jags

WEEKS = ["Week1", "Week2", "Week4", "Week6", "Week8"]
BY_VISIT = "panss ~ Treat * C(week) + {}(week | Id)"
BCVA = "BCVA_CHG ~ BCVA_BL + RACE + ARMCD * AVISIT + us(AVISIT | USUBJID)"


def effective_draws(formula, data, **options):
    """The smallest bulk ESS, and the seconds that it took."""
    post = fu.sample(formula, data, seed=1, progress=False, **options)
    every = np.stack([post[name] for name in post.names], axis=-1)
    if not (rhat := np.nanmax(fu.rhat(every))) <= 1.01:
        raise SystemExit(f"{formula} with {options}: R-hat is {rhat:.3f}")
    return np.nanmin(fu.ess_bulk(every)), seconds(lambda: fu.sample(formula, data, seed=1, progress=False, **options))


def race(work, peer_name, peer, target, formula, data, **options):
    size, time = effective_draws(formula, data, **options)
    return Row(
        work, f"{size / time:,.0f} ESS/s", f"{peer_name}: {peer:,.{int(peer < 100)}f} ESS/s", size / time / peer, target
    )


def in_r(bench, sampler, table):
    table.to_csv(bench.scratch / "table.csv", index=False)
    return bench.r("sampling.R", sampler, bench.scratch / "table.csv")["rate"]


def in_jags(wide, structure, site=False, student=False):
    priors = {"mean_centre": 0, "mean_sd": 1000, "nu": 5, "V": 1, "shape": 0.01, "rate": 0.01}
    priors |= {"site_scale": 20, "df_shape": 2, "df_rate": 0.1}
    sites = wide["InvestId"].factorize()[0] if site else None
    y, arm = wide[WEEKS].to_numpy(dtype=float), (wide["Treat"] > 0).to_numpy(dtype=int)
    draws, time = jags.run_jags(structure, y, arm, priors, site=sites, student=student, warmup=200, draws=600)
    return np.nanmin(fu.ess_bulk(np.stack(list(draws.values()), axis=-1))) / time


def sweep_seconds(subjects):
    """The time that each further sweep adds, with dropouts and gaps."""
    means, dropout = {"a": [0, 0, 0, 0], "b": [0, 1, 2, 3]}, fu.Dropout(0.3, gaps=0.1)
    trial = fu.simulate(means=means, n=subjects // 2, sd=3, correlation=0.6, dropout=dropout, seed=1)
    model = prepare("y ~ arm * visit + us(visit | subject)", trial)
    short, long = (
        seconds(
            lambda thin=thin: sample_model(model, chains=1, warmup=200, draws=100, thin=thin, seed=1, progress=False)
        )
        for thin in (1, 1001)
    )
    return (long - short) / 100_000


def run(bench):
    wide = fu.read(bench.data / "Schizo_PANSS.rda").dropna(subset=WEEKS, how="all")
    three = ["Week1", "Week4", "Week8"]
    complete = wide.dropna(subset=three)
    prior = fu.Prior(beta=fu.Normal(0, var=1), residual=fu.InverseWishart(df=3, scale=1))
    peer, long = (
        in_r(bench, "sur", complete[["Treat", *three]]),
        fu.to_long(complete, three, visit="week", outcome="panss"),
    )
    for mean, label in [("Treat * week", "a line"), ("0 + C(week) + C(week):Treat", "a mean a visit")]:
        work, formula = f"PANSS complete cases, {label}, 4 x 50,000 draws", f"panss ~ {mean} + us(week | Id)"
        yield race(work, "bayesm", peer, 50, formula, long, prior=prior, draws=50_000)

    glaucoma = fu.read(bench.data / "glaucoma.rds")
    prior = fu.Prior(beta=fu.Normal(0, var=10), residual=fu.InverseGamma(shape=3, rate=1))
    work, peer = "Glaucoma, 4 x 200,000 draws", in_r(bench, "regression", glaucoma)
    yield race(work, "bayesm", peer, 10, "progression ~ iop", glaucoma, prior=prior, draws=200_000)

    long, peer = fu.to_long(wide, WEEKS, visit="week", outcome="panss"), in_r(bench, "norm", wide[["Treat", *WEEKS]])
    yield race("PANSS with dropouts, `us`, default settings", "norm", peer, 50, BY_VISIT.format("us"), long)

    bcva = fu.read(bench.data / "bcva_data.rda")
    size, time = effective_draws(BCVA, bcva, warmup=100, draws=600, thin=1)
    bcva.to_csv(bench.scratch / "table.csv", index=False)
    options = '{"reml": true, "df": "Satterthwaite", "vcov": "Asymptotic", "factors": ["USUBJID"], "contrasts": null}'
    peer = bench.r("fitting.R", bench.scratch / "table.csv", BCVA, options)["seconds"]
    work = f"BCVA, 1,000 effective draws of the worst parameter ({size:,.0f} from 4 x 600 draws)"
    yield faster(work, time * max(1, 1000 / size), "one mmrm fit", peer, 5)

    small, large = sweep_seconds(1_000), sweep_seconds(1_000_000)
    ours, other = f"{1e6 * large:.2f} \N{MICRO SIGN}s", f"1,000 subjects: {1e6 * small:.2f} \N{MICRO SIGN}s"
    yield Row("One sweep at 1,000,000 subjects, with dropouts and gaps", ours, other, small / large, 0.9)

    if shutil.which(jags.COMMAND) is None:
        print("JAGS was not found, so its rows are left out. Set the environment variable JAGS.", file=sys.stderr)
        return
    for label, structure, options in [
        ("`ar1h`", "ar1h", {}),
        ("`toep`", "toep", {}),
        ("site effects", "us", {"site": "InvestId"}),
        ("t errors", "us", {"errors": "student-t"}),
    ]:
        peer = in_jags(wide, structure, "site" in options, "errors" in options)
        work = f"PANSS with dropouts, {label}, default settings"
        yield race(work, "JAGS", peer, 20, BY_VISIT.format(structure), long, **options)
