"""Fits beside mmrm: from a table in memory to the table of coefficients, or of contrasts where the row says so."""

import json

import numpy as np
from harness import faster, seconds

import followup as fu

FEV = "FEV1 ~ RACE + SEX + ARMCD * AVISIT + us(AVISIT | USUBJID)"
BCVA = "BCVA_CHG ~ BCVA_BL + RACE + ARMCD * AVISIT + {}({} | USUBJID)"
R_VCOV = {"cr0": "Empirical", "cr2": "Empirical-Bias-Reduced", "cr3": "Empirical-Jackknife"}


def race(bench, work, formula, data, target, contrasts=None, r_formula=None, r_factors=(), **options):
    def ours():
        fit = fu.fit(formula, data, **options)
        return fit, fit.contrasts(contrasts[0], by=contrasts[1]) if contrasts else fit.coefficients()

    fit, time = ours()[0], seconds(ours)
    term, path, kenward_roger = fit.design.formula.covariance, bench.scratch / "table.csv", "df" in options
    data.to_csv(path, index=False)
    r_options = {
        "reml": options.get("method") != "ml",
        # mmrm takes minutes over a sandwich's Satterthwaite df, so it is let off them; we compute them.
        "df": "Kenward-Roger" if kenward_roger else "Residual" if "vcov" in options else "Satterthwaite",
        "vcov": "Kenward-Roger-Linear" if kenward_roger else R_VCOV.get(options.get("vcov"), "Asymptotic"),
        "factors": [term.subject, *r_factors],
        "contrasts": contrasts and "~ {} | {}".format(*contrasts),
    }
    peer = bench.r("fitting.R", path, r_formula or formula, json.dumps(r_options))
    if not -1e-4 < fit.loglik - peer["loglik"] < 0.05:
        raise SystemExit(f"{work}: the log-likelihoods differ, {fit.loglik} and {peer['loglik']}")
    return faster(work, time, "mmrm and emmeans" if contrasts else "mmrm", peer["seconds"], target)


def run(bench):
    weeks = ["Week1", "Week4", "Week8"]
    panss = fu.to_long(fu.read(bench.data / "Schizo_PANSS.rda").dropna(subset=weeks), weeks, visit="week", outcome="y")
    panss = panss.assign(visit=panss["week"])
    formula = "y ~ Treat * week + us(visit | Id)"
    yield race(bench, "PANSS complete cases, ML", formula, panss, 15, r_factors=["visit"], method="ml")
    simulated, formula = fu.read(bench.data / "simulated.csv.gz"), "y ~ 0 + x1 + x2 + x3 + x4 + x5 + us(visit | id)"
    yield race(bench, "10,000 subjects x 3 visits, ML", formula, simulated, 100, r_factors=["visit"], method="ml")
    yield race(bench, "FEV, REML and contrasts", FEV, fu.read(bench.data / "fev_data.rda"), 6, ("ARMCD", "AVISIT"))
    bcva, formula = fu.read(bench.data / "bcva_data.rda"), BCVA.format("us", "AVISIT")
    yield race(bench, "BCVA, Satterthwaite", formula, bcva, 75)
    yield race(bench, "BCVA, Kenward-Roger", formula, bcva, 200, df="kenward-roger")
    for vcov in R_VCOV:
        yield race(bench, f"BCVA, {vcov.upper()} sandwich", formula, bcva, 10, vcov=vcov)
    for name in ("cs", "csh", "ar1", "ar1h", "toep", "toeph", "ad", "adh", "sp_exp", "sp_gau"):
        yield race(bench, f"BCVA, `{name}`", BCVA.format(name, "VISITN" if "sp_" in name else "AVISIT"), bcva, 10)
    steps = np.arange(20)
    long = fu.simulate(
        means={"a": 0 * steps, "b": 0.1 * steps},
        n=40,
        sd=2 + steps / 10,
        correlation=0.3 + 0.7 * 0.7 ** np.abs(np.subtract.outer(steps, steps)),
        dropout=0.2,
        seed=1,
    )
    yield race(bench, "`us`, 20 visits, 80 subjects", "y ~ arm * visit + us(visit | subject)", long, 20)
