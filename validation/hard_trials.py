"""Fit small trials with heavy dropout and strong correlation here and in R's mmrm, and compare convergence."""

import argparse
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import followup as fu

# Half of the trials take the unstructured matrix, which is the usual first choice and the hardest.
STRUCTURES = ("us", "toeph", "us", "adh", "us", "ar1h", "us", "toep", "us", "csh")
MEAN = "y ~ baseline + arm * visit"
TOLERANCE = 1e-4


def hard_trial(number):
    rng = np.random.default_rng([2027, number])
    subjects, visits = int(rng.integers(10, 31)), int(rng.integers(6, 13))
    lag = np.abs(np.subtract.outer(np.arange(visits), np.arange(visits)))
    lasting = rng.uniform(0, 0.7)
    return fu.simulate(
        means={"placebo": np.zeros(visits), "active": -np.linspace(0, 3, visits)},
        n=subjects,
        sd=np.linspace(4, 4 * rng.uniform(1, 3), visits),
        correlation=lasting + (1 - lasting) * rng.uniform(0.8, 0.98) ** lag,
        dropout=fu.Dropout(rng.uniform(0.3, 0.6), previous=0.5, gaps=0.03),
        covariates={"baseline": fu.Covariate(mean=20, sd=4, effect=0.5)},
        visits=[f"V{visit:02}" for visit in range(1, visits + 1)],
        seed=int(rng.integers(2**31)),
    )


def our_fit(formula, data):
    try:
        with warnings.catch_warnings(action="ignore", category=fu.FollowupWarning):
            return fu.fit(formula, data).loglik, ""
    except fu.ConvergenceError as error:
        return np.nan, str(error)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the trials and mmrm's results, so that a second run is quick")
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--rscript", default="Rscript")
    arguments = parser.parse_args()
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number in range(arguments.trials):
        path, structure = folder / f"{number:04}.csv", STRUCTURES[number % len(STRUCTURES)]
        if not path.exists():
            hard_trial(number).to_csv(path, index=False)
        rows.append({"path": path, "structure": structure, "formula": f"{MEAN} + {structure}(visit | subject)"})
    table = pd.DataFrame(rows)
    table.to_csv(folder / "index.txt", index=False)
    subprocess.run([arguments.rscript, Path(__file__).with_suffix(".R"), folder / "index.txt"], check=True)
    table = table.join(pd.concat([pd.read_csv(f"{path}.mmrm") for path in table["path"]], ignore_index=True))
    table[["ours", "error"]] = [our_fit(row.formula, pd.read_csv(row.path)) for row in table.itertuples()]
    ours = table["ours"].astype(float)
    counts = pd.DataFrame(
        {
            "trials": 1,
            "followup": ours.notna(),
            "mmrm": table["mmrm"].notna(),
            "only followup": ours.notna() & table["mmrm"].isna(),
            "only mmrm": ours.isna() & table["mmrm"].notna(),
            "followup higher": ours > table["mmrm"] + TOLERANCE,
            "mmrm higher": table["mmrm"] > ours + TOLERANCE,
        }
    )
    print(pd.concat([counts.groupby(table["structure"]).sum(), counts.sum().to_frame("all").T]).to_string())
    behind = table[counts["only mmrm"] | counts["mmrm higher"]]
    if len(behind):
        print(behind.drop(columns="formula").to_string(index=False))


if __name__ == "__main__":
    main()
