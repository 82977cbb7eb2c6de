"""How often 95% intervals from imputation cover the true effect, in trials whose dropout is missing at random.

Prints a Markdown table, and fails if a coverage under missing-at-random is over three standard errors from 95%.
"""

import argparse

import numpy as np
import pandas as pd

import followup as fu

MODEL = "y ~ baseline * visit + arm * visit + us(visit | subject)"
EFFECT = -3.0  # at the last visit
METHODS = {"bayes": {"imputations": 100}, "conditional-mean": {}}
STRATEGIES = ["missing-at-random", "jump-to-reference"]


def simulate(n, seed):
    """Four visits; 30% leave before the last, and a high outcome at one visit makes leaving after it likelier."""
    return fu.simulate(
        means={"placebo": [0, -1, -1.5, -2], "active": [-0.5, -2, -3.5, -2 + EFFECT]},
        sd=[4, 5, 5.5, 6],
        correlation=0.6,
        covariates={"baseline": fu.Covariate(mean=20, sd=4, effect=-0.3)},
        dropout=fu.Dropout(0.3, previous=0.8, gaps=0.03),
        n=n,
        seed=seed,
    )


def true_effects():
    """Under jump to reference, only those who complete the active arm keep the effect."""
    last = simulate(500_000, seed=0).query("arm == 'active' and visit == 'V4'")
    return dict(zip(STRATEGIES, [EFFECT, EFFECT * last.y.notna().mean()], strict=True))


def one_trial(n, seed):
    data = simulate(n, seed)
    for method, options in METHODS.items():
        imputed = fu.impute(MODEL, data, arm="arm", reference="placebo", method=method, seed=seed, **options)
        yield imputed.compare(strategies=STRATEGIES).query("visit == 'V4'").assign(method=method)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--n", type=int, default=50, help="subjects in each arm")
    arguments = parser.parse_args()
    truth, error = true_effects(), np.sqrt(0.95 * 0.05 / arguments.trials)
    results = pd.concat(table for seed in range(1, arguments.trials + 1) for table in one_trial(arguments.n, seed))
    print("| Strategy | Method | Truth | Mean estimate | SD of estimates | Mean standard error | Coverage |")
    print("| --- " * 7 + "|")
    failed = False
    for (strategy, method), rows in results.groupby(["strategy", "method"], sort=False):
        coverage = ((rows.lower < truth[strategy]) & (truth[strategy] < rows.upper)).mean()
        numbers = (truth[strategy], rows.estimate.mean(), rows.estimate.std(), rows.std_error.mean())
        print(f"| {strategy} | {method} | {' | '.join(f'{x:.2f}' for x in numbers)} | {coverage:.1%} |")
        failed |= strategy == "missing-at-random" and abs(coverage - 0.95) > 3 * error
    print(
        f"\n{arguments.trials:,} trials of {2 * arguments.n} subjects; a coverage has a standard error of {error:.1%}."
    )
    raise SystemExit(int(failed))


if __name__ == "__main__":
    main()
