"""The table of t tests and intervals that fits and pooled imputations share."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from followup.design import Estimands
from followup.errors import OptionError, check_choice, check_level
from followup.likelihood.multiplicity import dunnett, holm
from followup.linalg import Array, to_correlation

ALTERNATIVES = ("two-sided", "less", "greater")
ADJUSTMENTS = ("none", "holm", "dunnett")
FAMILIES = ("by", "all")


def t_columns(
    estimate: Array, std_error: Array, df: Array, *, level: float = 0.95, alternative: str = "two-sided"
) -> dict[str, Array]:
    """The result columns as arrays. An infinite df gives normal tests."""
    check_level(level)
    check_choice("alternative", alternative, ALTERNATIVES)
    sides = 2 if alternative == "two-sided" else 1
    with np.errstate(invalid="ignore", divide="ignore"):
        statistic = estimate / std_error
    p_value = sides * stdtr(df, -_evidence(statistic, alternative))
    columns = {"estimate": estimate, "std_error": std_error, "df": df, "statistic": statistic, "p_value": p_value}
    return columns | _limits(estimate, -stdtrit(df, (1 - level) / sides) * std_error, alternative)


def t_table(
    estimands: Estimands,
    estimate: Array,
    std_error: Array,
    df: Array,
    *,
    level: float = 0.95,
    alternative: str = "two-sided",
    adjust: str | None = None,
    family: str = "by",
    covariance: Callable[[Array], Array] | None = None,
) -> pd.DataFrame:
    """Rows that are not estimable hold NaN. For Dunnett, `covariance(rows)` gives that of those rows' estimates.

    An adjustment holds within each level of `by`, or with family="all" over the whole table. Holm has no intervals
    of its own, so it takes Bonferroni's.
    """
    check_choice("adjust", "none" if adjust is None else adjust, ADJUSTMENTS)
    check_choice("family", family, FAMILIES)
    estimate, std_error, df = (np.where(estimands.estimable, column, np.nan) for column in (estimate, std_error, df))
    columns = t_columns(estimate, std_error, df, level=level, alternative=alternative)
    if adjust not in (None, "none"):
        sides = 2 if alternative == "two-sided" else 1
        critical = np.full(len(estimate), np.nan)
        families = np.where(np.isnan(columns["p_value"]), -1, estimands.family if family == "by" else 0)
        for label in np.unique(families[families >= 0]):
            rows = np.flatnonzero(families == label)
            if adjust == "holm" or len(rows) == 1:
                columns["p_value"][rows] = holm(columns["p_value"][rows])
                critical[rows] = -stdtrit(df[rows], (1 - level) / (sides * len(rows)))
            elif covariance is None:
                raise OptionError('Dunnett needs the correlation of the estimates, which these lack. Use "holm".')
            else:
                evidence = _evidence(columns["statistic"][rows], alternative)
                correlation = to_correlation(covariance(rows))
                columns["p_value"][rows], critical[rows] = dunnett(evidence, df[rows], correlation, sides, level)
        columns |= _limits(estimate, critical * std_error, alternative)
    return estimands.table(columns)


def _evidence(statistic: Array, alternative: str) -> Array:
    return np.abs(statistic) if alternative == "two-sided" else statistic if alternative == "greater" else -statistic


def _limits(estimate: Array, margin: Array, alternative: str) -> dict[str, Array]:
    return {
        "lower": estimate - (np.inf if alternative == "less" else margin),
        "upper": estimate + (np.inf if alternative == "greater" else margin),
    }
