"""Standard errors, degrees of freedom and F tests for linear functions of the coefficients.

Rows of L are first mapped to `ell`, in which the model-based covariance of the coefficients is the identity.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from followup.errors import OptionError, check_choice
from followup.likelihood.counted_df import between_within_df
from followup.likelihood.kenward_roger import adjusted_covariance, scale_and_df
from followup.likelihood.optimize import Optimum
from followup.likelihood.sandwich import Sandwich
from followup.linalg import Array, independent_columns

METHODS = ("reml", "ml")
DF_METHODS = ("satterthwaite", "kenward-roger", "between-within", "residual")
VCOV_METHODS = ("model", "cr0", "cr2", "cr3")


class Estimates(NamedTuple):
    estimate: Array
    std_error: Array
    df: Array


class JointTest(NamedTuple):
    df_num: int
    df: float
    statistic: float
    p_value: float


def check_methods(method: str, df: str, vcov: str) -> None:
    check_choice("method", method, METHODS)
    check_choice("df", df, DF_METHODS)
    check_choice("vcov", vcov, VCOV_METHODS)
    if df == "kenward-roger" and (method != "reml" or vcov != "model"):
        raise OptionError(
            'Kenward-Roger corrects the model-based covariance of a REML fit. Use it with method="reml" and '
            'vcov="model", or choose df="satterthwaite".'
        )


@dataclass(frozen=True, eq=False)
class Inference:
    optimum: Optimum
    df_method: str
    vcov_method: str

    @cached_property
    def beta(self) -> Array:
        return self.optimum.objective.patterns.basis.beta(self.optimum.point.gamma)

    @cached_property
    def to_ell(self) -> Array:
        return self.optimum.objective.patterns.basis.to_beta @ self.optimum.point.root

    @cached_property
    def P(self) -> Array:
        """The derivatives of the covariance along uncorrelated directions of theta, each one standard error long."""
        P = self.optimum.slope.P
        return (self.optimum.theta_root.T @ P.reshape(len(P), -1)).reshape(-1, *P.shape[1:])

    @cached_property
    def sandwich(self) -> Sandwich:
        return Sandwich.of(self.optimum, self.vcov_method)

    @cached_property
    def spread(self) -> Array:
        """The covariance of the coefficients in the terms of ell."""
        if self.vcov_method != "model":
            return self.sandwich.covariance
        if self.df_method == "kenward-roger":
            return adjusted_covariance(self.optimum, self.P)
        return np.eye(self.to_ell.shape[1])

    @cached_property
    def _df_of_coefficients(self) -> Array:
        patterns = self.optimum.objective.patterns
        if self.df_method == "residual":
            return np.full(len(self.beta), float(patterns.n_observed - patterns.basis.rank))
        return between_within_df(self.optimum.objective.model.design)

    def covariance(self, L: Array) -> Array:
        ell = L @ self.to_ell
        return ell @ self.spread @ ell.T

    def estimate(self, L: Array) -> Estimates:
        return Estimates(L @ self.beta, self._std_error(L), self._df(L))

    def predict(self, L: Array) -> Estimates:
        """As `estimate`, but never with a sandwich's own df, which cost a pass over the subjects for each row."""
        return Estimates(L @ self.beta, self._std_error(L), self._df(L, of_sandwich=False))

    def _std_error(self, L: Array) -> Array:
        ell = L @ self.to_ell
        return np.sqrt(np.maximum(((ell @ self.spread) * ell).sum(axis=1), 0))

    def _df(self, L: Array, of_sandwich: bool = True) -> Array:
        if self.df_method in ("residual", "between-within"):
            size = np.abs(L / self.optimum.objective.patterns.basis.column_size)
            involved = size > 1e-10 * size.max(axis=1, keepdims=True)
            return np.where(involved, self._df_of_coefficients, self._df_of_coefficients.max()).min(axis=1)
        ell = L @ self.to_ell
        with np.errstate(invalid="ignore", divide="ignore"):  # a row of zeros has no df
            ell /= np.sqrt((ell * ell).sum(axis=1, keepdims=True))
            model_based = 2 / _sum_of_squared_forms(ell, self.P)
            if self.vcov_method == "model" or not of_sandwich:
                return model_based
            lone = ((ell @ self.sandwich.lone) ** 2).sum(axis=1)  # the share of the variance that is model-based
            robust = np.where(lone < 1 - 1e-6, (1 - lone) ** 2 / self.sandwich.df(ell), 0)
            return 1 / (robust + lone**2 / model_based)

    def joint_test(self, L: Array, value: Array | None = None) -> JointTest:
        """The F test of L @ beta = value, for estimable rows. Rows that others imply are set aside."""
        ell, distance = L @ self.to_ell, L @ self.beta - (0 if value is None else value)
        kept = independent_columns(ell.T, 1e-9)
        if not (k := len(kept)):
            return JointTest(0, np.nan, np.nan, np.nan)
        axes, triangle = np.linalg.qr(ell[kept].T)
        whitened = np.linalg.solve(triangle.T, distance[kept])
        if value is not None and not np.allclose(ell @ axes @ whitened, distance, 1e-6, 1e-6 * np.abs(ell).max()):
            raise OptionError("The equations of this hypothesis contradict each other. Remove one.")
        variances, rotation = np.linalg.eigh(axes.T @ self.spread @ axes)
        if variances[0] <= 1e-10 * variances[-1]:  # a sandwich from fewer subjects than the test has rows
            return JointTest(k, np.nan, np.nan, np.nan)
        statistic = float(((whitened @ rotation) ** 2 / variances).mean())
        if self.df_method == "kenward-roger" and k > 1:
            scale, df = scale_and_df(axes.T @ self.P @ axes)
            statistic *= scale
        elif self.df_method == "satterthwaite" and k > 1:
            uncorrelated = np.linalg.svd(triangle.T @ (rotation * np.sqrt(variances)))[0].T
            df = _pool_df(self._df(uncorrelated @ L[kept]))
        else:
            df = float(self._df(L[kept]).min())
        return JointTest(k, df, statistic, float(fdtrc(k, df, statistic)))


def _sum_of_squared_forms(ell: Array, P: Array) -> Array:
    """sum_a (ell' P_a ell)^2 for each row, in blocks that stay in cache."""
    q, r, _ = P.shape
    total, step = np.empty(len(ell)), max(64, 2**18 // (q * r))
    for start in range(0, len(ell), step):
        part = ell[start : start + step]
        forms = (part @ P.reshape(q * r, r).T).reshape(-1, q, r) @ part[:, :, None]
        total[start : start + step] = (forms**2).sum(axis=(1, 2))
    return total


def _pool_df(df: Array) -> float:
    """Fai and Cornelius: the F whose mean is that of the average of these squared t statistics."""
    if df.min() <= 2:
        return float(df.mean()) if np.ptp(df) < 1e-6 else 2.0
    return float(2 + 1 / (1 / (df - 2)).mean())
