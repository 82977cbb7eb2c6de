"""Combine the estimates of many data sets: Rubin's rules for imputations, their spread for resamples."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaln

from followup.design import Estimands
from followup.dropout.resampling import Resamples
from followup.likelihood.intervals import t_columns, t_table
from followup.linalg import Array

DF_RULES = ("barnard-rubin", "rubin")


@dataclass(frozen=True, eq=False)
class Replicates:
    """m quantities, estimated in each of R data sets as if it were complete."""

    rows: Estimands
    estimate: Array  # (R, m)
    variance: Array  # (R, m)
    df: Array  # (m,)
    covariance: Callable[[Array], Array] | None = None  # of some rows, averaged over the data sets


@dataclass(frozen=True, eq=False)
class Pooling:
    resamples: Resamples | None  # None for imputations
    size: int
    rule: str

    def moments(self, found: Replicates) -> Array:
        """The estimate, the variances within and between data sets, and the complete-data df: (4, m)."""
        if self.resamples is not None:
            variance = (self.resamples.deviations(found.estimate) ** 2).sum(axis=0)
            return np.array([found.estimate[0], variance, np.zeros_like(variance), np.full_like(variance, np.inf)])
        moved = found.estimate - found.estimate[0]  # exactly zero where nothing was imputed
        estimate = found.estimate[0] + moved.mean(axis=0)
        return np.array([estimate, found.variance.mean(axis=0), moved.var(axis=0, ddof=1), found.df])

    def combine(self, moments: Array) -> tuple[Array, Array, Array]:
        """The estimate, its standard error and the df."""
        estimate, within, between, complete_df = moments
        added = (1 + 1 / self.size) * between
        with np.errstate(divide="ignore", invalid="ignore"):
            share = np.nan_to_num(added / (within + added))
            inverse_df = share**2 / (self.size - 1)
            if self.rule == "barnard-rubin":
                inverse_df = inverse_df + (1 + 2 / (complete_df + 1)) / (complete_df * (1 - share))
            return estimate, np.sqrt(within + added), 1 / inverse_df

    def table(self, found: Replicates, **options: Any) -> pd.DataFrame:
        """The table of t tests; for imputations also the missing information and the Monte Carlo errors."""
        moments = self.moments(found)
        estimate, std_error, df = self.combine(moments)
        covariance = self._covariance(found)
        table = t_table(found.rows, estimate, std_error, df, covariance=covariance, **options)
        if self.resamples is not None:
            return table
        alternative = options.get("alternative", "two-sided")
        with np.errstate(divide="ignore", invalid="ignore"):
            share = (1 + 1 / self.size) * moments[2] / std_error**2
            fmi = share + (1 - share) * 2 / ((self.size - 1) / share**2 + 3)
            slope = _density(estimate / std_error, df) * (1 + (alternative == "two-sided"))
            if options.get("adjust") not in (None, "none"):  # an adjusted p-value moves in proportion
                plain = t_columns(estimate, std_error, df, alternative=alternative)
                slope *= table["p_value"].to_numpy() / plain["p_value"]
            extras = {"fmi": fmi, "mcse": np.sqrt(moments[2] / self.size), "mcse_p_value": slope * _t_error(found)}
        results = table.iloc[:, len(found.rows.labels) :]
        extras = {name: np.where(found.rows.estimable, column, np.nan) for name, column in extras.items()}
        return found.rows.table({name: column.to_numpy() for name, column in results.items()} | extras)

    def _covariance(self, found: Replicates) -> Callable[[Array], Array] | None:
        resamples, within = self.resamples, found.covariance
        if resamples is not None:
            return lambda rows: (spread := resamples.deviations(found.estimate[:, rows])).T @ spread
        if within is None:
            return None
        return lambda rows: within(rows) + (1 + 1 / self.size) * np.cov(found.estimate[:, rows].T)


def _t_error(found: Replicates) -> Array:
    """The Monte Carlo error of the t statistic, by leaving out each imputation in turn."""
    M, mean = len(found.estimate), found.estimate.mean(axis=0)
    if M < 3:
        return np.full_like(mean, np.nan)
    deviation = found.estimate - mean
    between = np.maximum((deviation**2).sum(axis=0) - deviation**2 * M / (M - 1), 0) / (M - 2)
    within = (found.variance.sum(axis=0) - found.variance) / (M - 1)
    statistic = (mean - deviation / (M - 1)) / np.sqrt(within + M / (M - 1) * between)
    return np.sqrt((M - 1) * (statistic - statistic[0]).var(axis=0))


def _density(t: Array, df: Array) -> Array:
    df = np.minimum(df, 1e8)
    return np.exp(-(df + 1) / 2 * np.log1p(t * t / df) - betaln(0.5, df / 2)) / np.sqrt(df)
