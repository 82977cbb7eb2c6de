"""Posteriors of a small simulated trial under informative priors, from JAGS.

    JAGS=/path/to/jags python validation/independent_sampler.py

writes tests/bayes/jags.json, with the trial, and tests/bayes/test_independent.py holds `sample` to it.
"""

import json
from pathlib import Path

import numpy as np
from jags import run_jags

import followup as fu

OUT = Path(__file__).parents[1] / "tests" / "bayes" / "jags.json"
MEANS = {"mean_centre": 1.0, "mean_sd": 0.8}
WISHART = {"nu": 6.0, "V": 9.0}
CASES = {
    "us": ("us", WISHART),
    "ar1": ("ar1", {"shape": 3.0, "rate": 6.0}),
    "site": ("us", {**WISHART, "site_scale": 1.0}),
    "t": ("us", {**WISHART, "df_shape": 3.0, "df_rate": 0.4}),
}


def main():
    rng = np.random.default_rng(2)
    n, K = 30, 4
    arm, site = np.arange(n) % 2, np.arange(n) // 5
    errors = rng.multivariate_normal(np.zeros(K), 3 * 0.7 ** np.abs(np.subtract.outer(range(K), range(K))), n)
    y = 0.7 * np.outer(arm, range(K)) + rng.normal(size=6)[site, None] + errors / np.sqrt(rng.chisquare(4, (n, 1)) / 4)
    y[np.arange(K) >= rng.choice([1, 2, 3, 4], (n, 1), p=[0.1, 0.1, 0.15, 0.65])] = np.nan
    y[[3, 8, 8, 20, 21], [1, 1, 2, 0, 2]] = np.nan
    y = y.round(2)
    cases = {}
    for name, (structure, priors) in CASES.items():
        options = {"site": site if name == "site" else None, "student": name == "t", "warmup": 2000, "draws": 100_000}
        draws, _ = run_jags(structure, y, arm, MEANS | priors, **options)
        summaries = {node: summarize(values) for node, values in draws.items() if np.isfinite(values).all()}
        cases[name] = {"structure": structure, "priors": MEANS | priors, "posterior": summaries}
    trial = {"arm": arm.tolist(), "sites": site.tolist(), "y": np.where(np.isnan(y), None, y).tolist()}
    source = "JAGS 4.3.2, 2 chains of 100,000 draws, by validation/independent_sampler.py"
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in {"source": source, **trial, **cases}.items()]
    OUT.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def summarize(values):
    """The mean and the mean absolute deviation, each with its Monte Carlo error."""
    deviation = np.abs(values - values.mean())
    return [float(f"{x:.6g}") for x in (values.mean(), fu.mcse_mean(values), deviation.mean(), fu.mcse_mean(deviation))]


if __name__ == "__main__":
    main()
