"""Write three_arms.csv, the simulated trial on which make_mmrm.R computes reference numbers."""

from pathlib import Path

import numpy as np

import followup as fu

weeks = np.array([1, 2, 4, 8, 12])
data = fu.simulate(
    means={"a": -0.1 * weeks, "b": -0.3 * weeks, "c": -0.5 * weeks},
    n=30,
    covariance=6 + 0.08 * np.outer(weeks, weeks) + 8 * np.exp(-np.abs(np.subtract.outer(weeks, weeks)) / 2),
    dropout=fu.Dropout(0.3, previous=0.5, gaps=0.08),
    covariates={
        "baseline": fu.Covariate(mean=20, sd=4, effect=0.5),
        "sex": fu.Covariate(levels={"F": 0.35, "M": 0.65}),
    },
    times={"week": weeks},
    seed=1,
)
rng = np.random.default_rng(2)
data = data.assign(day=7 * data["week"] + rng.uniform(-3, 3, len(data)), weight=rng.uniform(0.5, 2, len(data)))
data.round(2).to_csv(Path(__file__).with_name("three_arms.csv"), index=False)
