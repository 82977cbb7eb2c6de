"""Imputation of the antidepressant trial, in units of one mmrm fit of its model; and the jackknife on all of PANSS.

Run as a script, this does the PANSS jackknife alone, so that its memory is that of a process of its own.
"""

import json
import resource
import subprocess
import sys

import numpy as np
from harness import Row, duration, faster, seconds, timed

import followup as fu

MODEL = "CHANGE ~ BASVAL*VISIT + THERAPY*VISIT + us(VISIT | PATIENT)"
ANCOVA = "CHANGE ~ THERAPY + BASVAL"


def run(bench):
    path = bench.data / "antidepressant_data.rda"
    trial, peer = fu.read(path), bench.r("imputation.R", path)
    if abs(fu.fit(MODEL, trial).loglik - peer["loglik"]) > 1e-3:
        raise SystemExit("mmrm and followup did not fit the same model")

    def impute(**options):
        return fu.impute(MODEL, trial, arm="THERAPY", reference="PLACEBO", strategy="jump-to-reference", **options)

    imputed = impute(seed=1)
    axes = {"deltas": np.linspace(0, 10, 50), "reference_deltas": np.linspace(-5, 5, 50)}
    jobs = [
        ("conditional mean with jackknife", 6, lambda: impute(method="conditional-mean").analyze(ANCOVA).contrasts()),
        ("1,000 Bayesian imputations, pooled", 4, lambda: impute(seed=1).analyze(ANCOVA).contrasts()),
        ("50 x 50 tipping-point grid", 4, lambda: imputed.tipping_point(ANCOVA, **axes).grid),
    ]
    for name, fits, work in jobs:
        yield faster(f"Antidepressant, {name}", seconds(work), f"{fits} mmrm fits", fits * peer["fit"], 1)

    command = [sys.executable, __file__, str(bench.data / "Schizo_PANSS.rda")]
    taken, megabytes = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    yield Row("PANSS, jackknife of 2,151 patients", duration(taken), "budget: 10 s", 10 / taken, 1)
    yield Row("The same, peak memory of the process", f"{megabytes:.0f} MB", "budget: 1,000 MB", 1000 / megabytes, 1)


def panss_jackknife(path):
    data = fu.to_long(fu.read(path), ["Week1", "Week2", "Week4", "Week6", "Week8"], visit="week", outcome="panss")
    options = {"arm": "Treat", "reference": -1, "strategy": "jump-to-reference", "method": "conditional-mean"}
    taken = timed(lambda: fu.impute("panss ~ Treat * C(week) + us(week | Id)", data, **options).analyze().contrasts())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return taken, peak * (1 if sys.platform == "darwin" else 1024) / 1e6


if __name__ == "__main__":
    print(json.dumps(panss_jackknife(sys.argv[1])))
