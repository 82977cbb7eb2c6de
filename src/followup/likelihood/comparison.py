"""Compare fits by information criteria and likelihood-ratio tests."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from followup.design import Design
from followup.errors import OptionError
from followup.likelihood.identification import generic_theta
from followup.likelihood.result import Fit
from followup.linalg import Array


def compare(*fits: Fit) -> pd.DataFrame:
    """A row for each fit, in the order given, each tested against the one before it if either holds the other.

    Fits must share their rows, outcome, weights and method; REML fits must also share their mean.
    """
    if len(fits) == 1 and isinstance(fits[0], list | tuple):
        fits = tuple(fits[0])
    if len(fits) < 2 or not all(isinstance(fit, Fit) for fit in fits):
        raise OptionError("compare takes two or more results of fit. For posteriors, use compare_loo.")
    for other in fits[1:]:
        _check_comparable(fits[0], other)
    subjects = min(fit.n_subjects for fit in fits)  # an ordinary regression counts each row as a subject
    table = pd.DataFrame(
        {
            "model": [fit.formula for fit in fits],
            "structure": [fit.structure for fit in fits],
            "parameters": [fit.n_parameters for fit in fits],
            "loglik": [fit.loglik for fit in fits],
            "aic": [fit.aic for fit in fits],
            "aicc": [fit.aicc for fit in fits],
            "bic": [np.log(subjects) * fit.n_parameters - 2 * fit.loglik for fit in fits],
        }
    )
    tests = [(np.nan, np.nan, np.nan, ""), *(_test(*pair) for pair in pairwise(fits))]
    return table.join(pd.DataFrame(tests, columns=["statistic", "df", "p_value", "note"]))


def _rows(design: Design, grid: Array) -> Array:
    return grid.reshape(-1, *grid.shape[2:])[design.layout.cells]


def _check_comparable(first: Fit, second: Fit) -> None:
    a, b = first.design, second.design
    if first.method != second.method:
        raise OptionError('A REML fit and an ML fit cannot be compared. Fit both with method="ml".')
    if first.n_observations != second.n_observations:
        raise OptionError(
            f"The fits use different rows ({first.n_observations:,} and {second.n_observations:,}), so their "
            "likelihoods cannot be compared. Fit both on the rows that have every variable of either."
        )
    if not np.array_equal(_rows(a, a.y), _rows(b, b.y)):
        raise OptionError("The fits have different rows or outcomes. Fit both to one outcome of one table.")
    weights = [np.ones(1) if design.weights is None else _rows(design, design.weights) for design in (a, b)]
    if not np.array_equal(weights[0], weights[1]):
        raise OptionError("The fits have different weights. Give both the same.")
    same_mean = _mean_within(a, b) and _mean_within(b, a) and abs(a.basis.log_det - b.basis.log_det) < 1e-6
    if first.method == "reml" and not same_mean:
        raise OptionError(
            'REML fits can be compared only if their mean terms are the same, coded alike. Fit both with method="ml".'
        )


def _test(first: Fit, second: Fit) -> tuple[float, float, float, str]:
    small, large = sorted((first, second), key=lambda fit: fit.n_parameters)
    df = large.n_parameters - small.n_parameters
    if not (df and _mean_within(small.design, large.design) and _covariance_within(small, large)):
        return np.nan, np.nan, np.nan, "no test: neither model is a special case of the other"
    statistic = max(0.0, 2 * (large.loglik - small.loglik))
    return statistic, df, float(chdtrc(df, statistic)), ""


def _mean_within(small: Design, large: Design) -> bool:
    inner, outer = (_rows(design, design.conditioned()[..., :-1]) for design in (small, large))
    return bool(np.abs(inner - outer @ (outer.T @ inner)).max() < 1e-7)


def _refines(fine: Array, coarse: Array) -> bool:
    """Whether rows that share a value of `fine` also share one of `coarse`."""
    image = np.zeros(fine.max() + 1, dtype=coarse.dtype)
    image[fine] = coarse
    return bool((image[fine] == coarse).all())


def _covariance_within(small: Fit, large: Fit) -> bool:
    """Whether the larger structure can reproduce a typical matrix of the smaller, by Gauss-Newton steps."""
    a, b = small.design.layout, large.design.layout
    if len(a.visits) == 1 and len(a.groups) == 1:
        return True  # independent rows of equal variance
    (subject_a, slot_a), (subject_b, slot_b) = (np.divmod(side.cells, len(side.visits)) for side in (a, b))
    same_subjects = _refines(subject_a, subject_b) and _refines(subject_b, subject_a)
    if not (same_subjects and _refines(b.group[subject_b], a.group[subject_a]) and _refines(slot_b, slot_a)):
        return False
    if a.own_times or b.own_times:
        return small.structure == large.structure and np.array_equal(a.times, b.times)  # type: ignore[arg-type]
    slots = np.zeros(len(b.visits), dtype=np.intp)
    slots[slot_b] = slot_a
    target = small.model.structure.matrix(generic_theta(small.optimum.objective.groups[0]))[np.ix_(slots, slots)]
    structure = large.model.structure
    with np.errstate(all="ignore"):
        theta = structure.start(target + 1e-9 * np.eye(len(slots)))
        for _ in range(50):
            gap = target - structure.matrix(theta)
            if np.abs(gap).max() < 1e-7 or not np.isfinite(gap).all():
                break
            theta = theta + np.linalg.lstsq(structure.jacobian(theta).reshape(len(theta), -1).T, gap.ravel())[0].clip(
                -1, 1
            )
    return bool(np.abs(gap).max() < 1e-7)
