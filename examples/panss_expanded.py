"""Expand the PANSS model step by step, and see what each step does to the week-8 effect and to predictive fit.

    python examples/panss_expanded.py PATH

PATH is Schizo_PANSS.rda, from the R package Surrogate, or the folder that holds it. Needs the extra "arviz".
Every step uses weeks 1, 4 and 8 and the default priors, so that only the named change separates it from the last.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import followup as fu

LINE = "panss ~ Treat * week + us(week | Id)"
BY_VISIT = "panss ~ Treat * C(week) + us(week | Id)"
STEPS = {
    "line, complete cases": (LINE, {"missing": "complete"}),
    "+ all patients": (LINE, {}),
    "+ a mean per visit": (BY_VISIT, {}),
    "+ investigator effects": (BY_VISIT, {"site": "InvestId"}),
    "+ t errors": (BY_VISIT, {"site": "InvestId", "errors": "student-t"}),
}


def analyze(path, seed=1):
    wide = fu.read(path / "Schizo_PANSS.rda" if path.is_dir() else path)
    data = fu.to_long(wide, ["Week1", "Week4", "Week8"], visit="week", outcome="panss")
    return {step: fu.sample(formula, data, seed=seed, **options) for step, (formula, options) in STEPS.items()}


def week_8_effects(posts):
    tables = [post.contrasts("Treat", at={"week": 8}, reference=-1, threshold=0) for post in posts.values()]
    effects = pd.concat(tables, ignore_index=True)[["mean", "sd", "lower", "upper", "prob_below", "rhat"]]
    steps = pd.DataFrame({"step": list(posts), "patients": [len(post.subjects) for post in posts.values()]})
    return steps.join(effects)


def fit_to_complete_cases(posts):
    """The complete cases have the same rows in every model, so every model can be scored on them."""
    scores = pd.DataFrame({step: post.loo().pointwise.set_index("subject")["elpd"] for step, post in posts.items()})
    scores = scores.dropna()
    gain = scores.diff(axis=1)
    table = {"elpd": scores.sum(), "gain": gain.sum(min_count=1), "se_gain": gain.std() * np.sqrt(len(gain))}
    return pd.DataFrame(table).reset_index(names="step")


def show(title, table, decimals):
    print(title, table.to_string(index=False, na_rep="", float_format=f"{{:.{decimals}f}}".format), "", sep="\n")


def main(path):
    posts = analyze(path)
    show("Risperidone minus control at week 8; prob_below is P(effect < 0):", week_8_effects(posts), 3)
    of_everybody = dict(list(posts.items())[1:])
    show("Predicting each patient from all the others; a higher elpd is better:", fu.compare_loo(of_everybody), 1)
    show("The same for the complete cases alone, with the gain from each step:", fit_to_complete_cases(posts), 1)
    print("The first model is fitted to those who stayed, so it has an edge on them. That is no reason to prefer it.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", metavar="PATH", type=Path)
    try:
        main(parser.parse_args().path)
    except fu.FollowupError as error:
        raise SystemExit(error) from None
