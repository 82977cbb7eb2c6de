"""Informative priors on a small trial, against JAGS. validation/independent_sampler.py wrote jags.json."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import followup as fu

JAGS = json.loads(Path(__file__).with_name("jags.json").read_text())


def sample(name):
    y, given = np.array(JAGS["y"], dtype=float), JAGS[name]["priors"]
    subject, visit = np.indices(y.shape).reshape(2, -1)
    data = pd.DataFrame({"subject": subject, "visit": visit, "y": y.ravel()})
    data = data.assign(arm=np.array(JAGS["arm"])[subject], site=np.array(JAGS["sites"])[subject])
    prior = fu.Prior(
        effects={fu.Means("arm", by="visit"): fu.Normal(given["mean_centre"], sd=given["mean_sd"])},
        residual=fu.InverseGamma(given["shape"], given["rate"])
        if name == "ar1"
        else fu.InverseWishart(given["nu"], given["V"]),
        site=fu.HalfT(3, given["site_scale"]) if name == "site" else None,
        df=fu.Gamma(given["df_shape"], given["df_rate"]) if name == "t" else None,
    )
    options = {"site": {"site": "site"}, "t": {"errors": "student-t"}}.get(name, {})
    formula = f"y ~ arm * C(visit) + {JAGS[name]['structure']}(visit | subject)"
    return fu.sample(formula, data, prior=prior, draws=10_000, seed=1, **options)


def as_in_jags(post):
    """Means by arm and visit; for us, each visit's slopes on the earlier ones and its residual sd."""
    means = post.beta @ fu.Means("arm", by="visit").rows(post.design).L.T
    M = np.linalg.inv(np.linalg.cholesky(post.covariance))
    nodes = {name: post[name] for name in ("rho", "site_sd", "df") if name in post}
    for j in range(4):
        nodes |= {f"m[{arm + 1},{j + 1}]": means[..., 2 * j + arm] for arm in (0, 1)}
        nodes |= {f"slope[{j + 1},{k + 1}]": -M[..., j, k] / M[..., j, j] for k in range(j)}
        nodes[f"sd[{j + 1}]"] = post["sd"] if "rho" in post else 1 / M[..., j, j]
    return nodes


@pytest.mark.parametrize("name", ["us", "ar1", "site", "t"])
def test_means_and_spreads_agree_with_jags(name):
    nodes = as_in_jags(sample(name))
    assert len(JAGS[name]["posterior"]) >= 13
    for node, (mean, mean_error, spread, spread_error) in JAGS[name]["posterior"].items():
        for draws, expected, error in [
            (nodes[node], mean, mean_error),
            (np.abs(nodes[node] - mean), spread, spread_error),
        ]:
            assert abs(draws.mean() - expected) < 4.5 * np.hypot(error, fu.mcse_mean(draws)), node
