"""Check type I error, bias and power by simulation. Exits with 1 if a figure is not as theory says."""

import argparse
import sys
from dataclasses import replace

import numpy as np
from scipy import stats

import followup as fu

FORMULA = "y ~ arm * visit + us(visit | subject)"
N, EFFECT = 20, 0.8
NULL = fu.Trial(means={"placebo": [0] * 4, "active": [0] * 4}, sd=1, correlation=0.6, n=N)
EFFECTIVE = replace(NULL, means={"placebo": [0] * 4, "active": np.linspace(0.25, 1, 4) * EFFECT})
MONTE_CARLO_ERRORS = 3


def t_test_power():
    df, shift = 2 * N - 2, EFFECT / np.sqrt(2 / N)
    critical = stats.t.ppf(0.975, df)
    return stats.nct.sf(critical, df, shift) + stats.nct.cdf(-critical, df, shift)


def checks():
    """Name, trial, options, measure, its value in theory, and whether the analysis should attain it."""
    selective, exact = fu.Dropout(0.3, previous=1.5), {"df": "kenward-roger"}
    yield "Type I error, Kenward-Roger, 30% leave at random", replace(NULL, dropout=0.3), exact, "power", 0.05, True
    null, effective = replace(NULL, dropout=selective), replace(EFFECTIVE, dropout=selective)
    yield "Type I error, Kenward-Roger, 30% leave by earlier outcome", null, exact, "power", 0.05, True
    yield "Bias, every observed outcome, same dropout", effective, {}, "bias", 0, True
    yield "Bias, complete cases, same dropout", effective, {"missing": "complete"}, "bias", 0, False
    yield "Power without dropout, against the t-test's formula", EFFECTIVE, {}, "power", t_test_power(), True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int)
    settings = vars(parser.parse_args())
    print(f"The last of 4 visits, {N} subjects an arm, {settings['replicates']:,} replicates.\n")
    print("| Check | Found | Monte Carlo error | Theory | Failed replicates | As expected |\n" + "| --- " * 6 + "|")
    passed = []
    for name, trial, options, measure, theory, attained in checks():
        row = fu.study(trial, FORMULA, at={"visit": "V4"}, **options, **settings).summary().iloc[0]
        found, error = row[measure], row[f"{measure}_mcse"]
        passed.append((abs(found - theory) < MONTE_CARLO_ERRORS * error) == attained)
        expected, verdict = f"{theory:.4g}" if attained else f"not {theory}", "yes" if passed[-1] else "**no**"
        print(f"| {name} | {found:.4f} | {error:.4f} | {expected} | {row['failed']} | {verdict} |", flush=True)
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
