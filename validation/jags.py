"""The repeated-measures model in JAGS, with a mean for each arm and visit: the independent sampler.

JAGS cannot take a partly observed multivariate node, so each visit is regressed on the earlier ones.
"""

import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

COMMAND = os.environ.get("JAGS", "jags")

LIKELIHOOD = """
for (a in 1:2) {{ for (j in 1:K) {{ m[a, j] ~ dnorm(mean_centre, 1 / mean_sd^2) }} }}
for (i in 1:n) {{
  for (j in 1:last[i]) {{
    mu[i, j] <- m[arm[i], j] {site}
    e[i, j] <- y[i, j] - mu[i, j]
  }}
  y[i, 1] ~ dnorm(mu[i, 1], precision[1] {weight})
  for (j in 2:last[i]) {{ y[i, j] ~ dnorm(mu[i, j] + {earlier}, precision[j] {weight}) }}
}}"""
AUTOREGRESSION = """
rho ~ dunif(-1, 1)
precision[1] <- 1 / sd[1]^2
for (j in 2:K) {
  slope[j, j - 1] <- rho * sd[j] / sd[j - 1]
  precision[j] <- 1 / (sd[j]^2 * (1 - rho^2))
}"""
ONE_SD = "\ninverse ~ dgamma(shape, rate)\nfor (j in 1:K) { sd[j] <- 1 / sqrt(inverse) }"
COVARIANCES = {
    # InverseWishart(nu, V I), and the variance of each visit given the earlier ones as sd.
    "us": """
for (j in 1:K) {
  precision[j] ~ dgamma((nu - K + j) / 2, V / 2)
  sd[j] <- 1 / sqrt(precision[j])
  for (k in 1:(j - 1)) { slope[j, k] ~ dnorm(0, precision[j] * V) }
}""",
    "ar1": AUTOREGRESSION + ONE_SD,
    "ar1h": AUTOREGRESSION + "\nfor (j in 1:K) { inverse[j] ~ dgamma(shape, rate)\n sd[j] <- 1 / sqrt(inverse[j]) }",
    # Uniform on partial autocorrelations, which is not followup's prior: for timing only.
    "toep": ONE_SD
    + """
precision[1] <- inverse
for (j in 2:K) {
  rho[j - 1] ~ dunif(-1, 1)
  precision[j] <- precision[j - 1] / (1 - rho[j - 1]^2)
  slope[j, 1] <- rho[j - 1]
  for (k in 2:(j - 1)) { slope[j, k] <- slope[j - 1, k - 1] - rho[j - 1] * slope[j - 1, j - k] }
}""",
}
SITES = "\nsite_sd ~ dt(0, 1 / site_scale^2, 3) T(0,)\nfor (s in 1:max(site)) { b[s] ~ dnorm(0, 1 / site_sd^2) }"
STUDENT = "\ndf ~ dgamma(df_shape, df_rate) T(1,)\nfor (i in 1:n) { w[i] ~ dgamma(df / 2, df / 2) }"


def run_jags(structure, y, arm, priors, *, site=None, student=False, warmup, draws, chains=2):
    """y is (n, K) with NaN, and arm and site count from 0. Returns name: (chain, draw), and the seconds sampling."""
    nearest = structure.startswith("ar1")
    text = LIKELIHOOD.format(
        site="+ b[site[i]]" * (site is not None),
        weight="* w[i]" * student,
        earlier="slope[j, j - 1] * e[i, j - 1]" if nearest else "inprod(slope[j, 1:(j - 1)], e[i, 1:(j - 1)])",
    )
    text += COVARIANCES[structure] + SITES * (site is not None) + STUDENT * student
    last = y.shape[1] - np.isfinite(y)[:, ::-1].argmax(axis=1)
    data = {"y": y, "n": len(y), "K": y.shape[1], "last": last, "arm": arm + 1, **priors}
    data |= {} if site is None else {"site": site + 1}
    watched = ["m", "sd", "slope" if structure == "us" else "rho"] + ["site_sd"] * (site is not None) + ["df"] * student
    start = {"m": np.tile(np.nanmean(y, axis=0), (2, 1)), **({} if site is None else {"site_sd": np.nanstd(y) / 4})}

    def one_chain(seed):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "model.bug").write_text(f"model {{{text}\n}}\n")
            (folder / "data.R").write_text(_dump(data))
            (folder / "start.R").write_text(
                _dump({**start, ".RNG.seed": seed}) + '".RNG.name" <- "base::Mersenne-Twister"\n'
            )
            steps = ["model in model.bug", "data in data.R", "compile", "parameters in start.R", "initialize"]
            steps += [f"adapt {warmup}", "parameters to warm.R", *(f"monitor {node}" for node in watched)]
            (folder / "script").write_text("\n".join([*steps, f"update {draws}", "coda *", ""]))
            done = subprocess.run([COMMAND, "script"], cwd=folder, capture_output=True, text=True, check=False)
            if not (folder / "CODAchain1.txt").exists():
                raise SystemExit(f"JAGS failed:\n{done.stdout}\n{done.stderr}")
            taken = time.time() - (folder / "warm.R").stat().st_mtime
            names = [line.split()[0] for line in (folder / "CODAindex.txt").read_text().splitlines()]
            values = pd.read_csv(folder / "CODAchain1.txt", sep=r"\s+", header=None)[1].to_numpy(dtype=float)
            return dict(zip(names, values.reshape(len(names), draws), strict=True)), taken

    with ThreadPoolExecutor(chains) as pool:
        results, times = zip(*pool.map(one_chain, range(1, chains + 1)), strict=True)
    return {name: np.array([result[name] for result in results]) for name in results[0]}, max(times)


def _dump(values):
    """The format of R's dump(), which JAGS reads."""
    lines = []
    for name, value in values.items():
        array = np.asarray(value, dtype=float)
        text = "c({})".format(", ".join("NA" if np.isnan(x) else repr(x) for x in array.ravel(order="F").tolist()))
        lines.append(f'"{name}" <- ' + (f"structure({text}, .Dim = c{array.shape})" if array.ndim > 1 else text))
    return "\n".join(lines) + "\n"
