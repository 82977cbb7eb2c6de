"""Simulated trials, and imputation done the slow way: one subject at a time, from the published block formulas."""

import numpy as np
import pandas as pd

import followup as fu

MODEL = "y ~ x * visit + arm * visit + us(visit | subject)"
BY_ARM = "y ~ x * visit + arm * visit + us(visit | arm / subject)"
ANCOVA = "y ~ arm + x"
VISITS = ["V1", "V2", "V3", "V4"]
STRATEGIES = ["missing-at-random", "jump-to-reference", "copy-reference", "copy-increments", "last-mean"]
MEANS = {"placebo": [0, -1, -1.5, -2], "active": [-0.5, -2, -3.5, -5], "high": [-1, -3, -4, -6]}


def trial(n=30, seed=1, arms=2, gaps=0.08):
    """Dropouts and gaps, with everybody seen at the first visit."""
    settings = {
        "means": dict(list(MEANS.items())[:arms]),
        "covariates": {"x": fu.Covariate(mean=20, sd=4, effect=[0.2, 0.3, 0.3, 0.4])},
        "times": {"week": [1, 2, 4, 8]},
    }
    whole, data = (
        fu.simulate(n=n, sd=[2, 2.5, 3, 3.5], correlation=0.6, dropout=dropout, seed=seed, **settings)
        for dropout in (0, fu.Dropout(0.3, gaps=gaps))
    )
    return data.assign(y=data.y.mask(data.visit == "V1", whole.y)).astype({"arm": str})


def means(data, formula=MODEL, **options):
    options = {"arm": "arm", "reference": "placebo", "method": "conditional-mean"} | options
    return fu.impute(formula, data, **options)


def draws(data, formula=MODEL, **options):
    return fu.impute(formula, data, **({"arm": "arm", "reference": "placebo", "imputations": 20, "seed": 1} | options))


def dropouts(data):
    """{subject: position of the first visit of the final run of missing outcomes}"""
    last = data.assign(seen=data.y.notna() * (data.visit.cat.codes + 1)).groupby("subject").seen.max()
    return last[last < data.visit.nunique()].to_dict()


def assumed(strategy, event, own, reference, A, R):
    """The mean and covariance of all visits, as in Carpenter, Roger and Kenward (2013), section 4."""
    early, late, mean = slice(event), slice(event, None), own.copy()
    if strategy == "missing-at-random":
        return own, A
    if strategy == "last-mean":
        mean[late] = own[event - 1]
        return mean, A
    if strategy == "copy-reference" or event == 0:
        return reference, R
    mean[late] = reference[late] + (strategy == "copy-increments") * (own[event - 1] - reference[event - 1])
    B = R[late, early] @ np.linalg.inv(R[early, early])
    S22 = R[late, late] - B @ (R[early, early] - A[early, early]) @ B.T
    return mean, np.block([[A[early, early], (B @ A[early, early]).T], [B @ A[early, early], S22]])


def condition(y, mean, Sigma):
    seen, hidden = ~np.isnan(y), np.isnan(y)
    slope = Sigma[hidden][:, seen] @ np.linalg.inv(Sigma[seen][:, seen])
    filled = y.copy()
    filled[hidden] = mean[hidden] + slope @ (y - mean)[seen]
    return filled, Sigma[hidden][:, hidden] - slope @ Sigma[seen][:, hidden]


def complete(data, events, formula=MODEL):
    """Conditional means for a table with every row, in order. `events` is {subject: (position, strategy)}."""
    K = data.visit.nunique()
    cut = data.subject.map({who: at for who, (at, how) in events.items() if how != "missing-at-random"})
    fit = fu.fit(formula, data.assign(y=data.y.mask(data.visit.cat.codes >= cut)))
    own, reference = (
        fit.predict(rows).estimate.to_numpy().reshape(-1, K) for rows in (data, data.assign(arm="placebo"))
    )
    Sigma, y = fit.covariance, data.y.to_numpy().reshape(-1, K).copy()
    matrix = {arm: (Sigma if len(Sigma) == K else Sigma.loc[arm]).to_numpy() for arm in data.arm.unique()}
    for i, (subject, arm) in enumerate(zip(data.subject[::K], data.arm[::K], strict=True)):
        event, strategy = events.get(subject, (K, "missing-at-random"))
        filled, _ = condition(y[i], *assumed(strategy, event, own[i], reference[i], matrix[arm], matrix["placebo"]))
        if strategy == "copy-reference" and arm != "placebo":
            filled[:event] = condition(y[i, :event], own[i, :event], matrix[arm][:event, :event])[0]
        y[i] = filled
    return data.assign(y=y.ravel())


def ancova(data):
    """The estimate and standard error of active minus placebo at each visit, and the df."""
    results = []
    for _, rows in data.groupby("visit", observed=True):
        others = [rows.arm == arm for arm in ("active", "high") if (rows.arm == arm).any()]
        X = np.column_stack([*others, np.ones(len(rows)), rows.x])
        beta, squares, rank, _ = np.linalg.lstsq(X, rows.y)
        df = len(X) - rank
        results.append((beta[0], np.sqrt(squares[0] / df * np.linalg.inv(X.T @ X)[0, 0]), df))
    return np.array(results).T


def jackknife(data, statistic):
    values = np.array([statistic(data[data.subject != subject]) for subject in data.subject.unique()])
    return np.sqrt((len(values) - 1) * values.var(axis=0))


def as_table(events):
    rows = [(subject, VISITS[position], strategy) for subject, (position, strategy) in events.items()]
    return pd.DataFrame(rows, columns=["subject", "visit", "strategy"])
