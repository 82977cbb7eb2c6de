"""Simulated trials and many outcomes beside a loop over mmrm and emmeans, and on two workers beside one."""

import json
from functools import partial

import numpy as np
import pandas as pd
from harness import faster, in_turns, timed

import followup as fu

FORMULA = "y ~ baseline + arm * visit + us(visit | subject)"
MEANS = {"placebo": [0, 0, 0, 0], "active": [0.1, 0.2, 0.3, 0.4]}
SETTINGS = {"n": 100, "covariance": (0.4 * np.eye(4) + 0.6).tolist(), "dropout": 0.2}
EFFECT = 0.5
REPLICATES = OUTCOMES = 2_000
OUTCOMES_IN_R = 20  # R fits each on its own, so its time is proportional to their number


def run(bench):
    trial = fu.Trial(means=MEANS, covariates={"baseline": fu.Covariate(effect=EFFECT)}, **SETTINGS)
    markers = {f"marker{index}": fu.simulate(trial, seed=index + 1)["y"] for index in range(OUTCOMES)}
    subjects = fu.simulate(trial, seed=0).drop(columns="y")
    data = pd.concat([subjects, pd.DataFrame(markers)], axis=1)

    def replicates(workers):
        return fu.study(trial, FORMULA, replicates=REPLICATES, seed=1, workers=workers, progress=False).summary()

    def outcomes(workers, which="marker*"):
        options = {"contrasts": "arm", "by": "visit", "reference": "active", "workers": workers, "progress": False}
        return fu.fit_many(FORMULA, data, which, **options)

    settings, table = bench.scratch / "trial.json", bench.scratch / "markers.csv"
    settings.write_text(json.dumps(SETTINGS | {"means": list(MEANS.values()), "effect": EFFECT}))
    data.iloc[:, : subjects.shape[1] + OUTCOMES_IN_R].to_csv(table, index=False)
    peer = partial(bench.r, "simulation.R", settings, table)
    np.testing.assert_allclose(outcomes(1, "marker0")["estimate"], peer("check")["estimate"], atol=1e-4)

    for what, work, count in [("trials", replicates, REPLICATES), ("outcomes", outcomes, OUTCOMES)]:
        work(2)  # starts the workers
        one, two, in_r = in_turns(
            partial(timed, partial(work, 1)),
            partial(timed, partial(work, 2)),
            lambda what=what, count=count: count * peer(what)["seconds"],
        )
        name = f"{count:,} {what} of 200 subjects x 4 visits, with contrasts, one core"
        yield faster(name, one, "mmrm and emmeans, scaled from a shorter loop", in_r, 30)
        yield faster("The same on two workers", two, "one worker", one, 1.7)
