"""Simulate 10,000 subjects at 3 visits with 5 predictors, and see ML and the sampler recover the truth.

python examples/recovery.py
"""

import numpy as np
import pandas as pd

import followup as fu

FORMULA = "y ~ 0 + x1 + x2 + x3 + x4 + x5 + us(visit | subject)"
BETA = {"x1": -0.5, "x2": -0.25, "x3": 1.5, "x4": 0.05, "x5": 0.15}
SIGMA = np.array([[3.5, 1.2, -2.9], [1.2, 0.6, -1.1], [-2.9, -1.1, 3.1]])


def simulate(seed=1):
    predictors = {name: fu.Covariate(effect=effect, varies="visit") for name, effect in BETA.items()}
    return fu.simulate(means=[0, 0, 0], n=10_000, covariance=SIGMA, covariates=predictors, visits=[1, 2, 3], seed=seed)


def analyze(data, seed=1):
    prior = fu.Prior(beta=fu.Normal(0, var=1), residual=fu.InverseWishart(df=3, scale=1))
    # Four chains of 500, started from the prior, with the first half of each discarded.
    post = fu.sample(FORMULA, data, prior=prior, chains=4, warmup=250, draws=250, init="prior", seed=seed)
    return fu.fit(FORMULA, data, method="ml"), post


def compare(fit, post):
    upper = np.triu_indices(3)  # the order of the summary's rows
    posterior = post.summary(["beta", "Sigma"])
    estimates = {"truth": [*BETA.values(), *SIGMA[upper]], "ml": [*fit.beta, *fit.covariance.to_numpy()[upper]]}
    columns = posterior[["mean", "sd", "lower", "upper", "rhat"]].rename(columns={"mean": "posterior_mean"})
    return pd.concat([posterior["term"], pd.DataFrame(estimates), columns], axis=1)


if __name__ == "__main__":
    fit, post = analyze(simulate())
    print(FORMULA, post.exclusions, "", sep="\n")
    print(compare(fit, post).to_string(index=False, float_format="{:.4f}".format))
