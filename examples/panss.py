"""Risperidone against control in five schizophrenia trials: a straight line in time, by ML and by Gibbs sampling.

    python examples/panss.py PATH

PATH is Schizo_PANSS.rda, from the R package Surrogate, or the folder that holds it.
"""

import argparse
from pathlib import Path

import followup as fu

FORMULA = "panss ~ Treat * week + us(week | Id)"


def analyze(path, seed=1):
    wide = fu.read(path / "Schizo_PANSS.rda" if path.is_dir() else path)
    data = fu.to_long(wide, ["Week1", "Week4", "Week8"], visit="week", outcome="panss")
    fit = fu.fit(FORMULA, data, method="ml", missing="complete")
    prior = fu.Prior(beta=fu.Normal(0, var=1), residual=fu.InverseWishart(df=3, scale=1))
    # Four chains of 500, started from the prior, with the first half of each discarded. Chains this short
    # have an R-hat above 1.01 by chance in about one run in twenty, and the posterior then says so.
    post = fu.sample(
        FORMULA, data, missing="complete", prior=prior, chains=4, warmup=250, draws=250, init="prior", seed=seed
    )
    return fit, post


def main(path):
    fit, post = analyze(path)
    print("MAXIMUM LIKELIHOOD", fit, sep="\n\n")
    print("\nSigma:", fit.covariance.round(3), sep="\n")
    print("\nCorrelations:", fit.correlation.round(3), sep="\n")
    print("\nPOSTERIOR", post, sep="\n\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", metavar="PATH", type=Path)
    try:
        main(parser.parse_args().path)
    except fu.FollowupError as error:
        raise SystemExit(error) from None
