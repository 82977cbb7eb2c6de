"""The result of `fit`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from followup import display
from followup.design import Design, Estimands, Exclusions, estimands, hypotheses
from followup.design.estimands import Names
from followup.errors import OptionError
from followup.likelihood import anova, estimated_covariance, prediction, residuals, summary
from followup.likelihood.inference import Estimates, Inference
from followup.likelihood.intervals import t_table
from followup.likelihood.model import Model
from followup.likelihood.optimize import Optimum
from followup.linalg import Array, one_blas_thread, read_only, to_correlation


@dataclass(frozen=True)
class Convergence:
    """How the optimum was reached. A fit that does not converge is an error, so `converged` is always true."""

    converged: bool
    iterations: int
    gradient: float  # the distance left to the optimum, in standard errors
    curvature: float  # the least ratio of observed to expected information; positive at a true maximum
    trace: tuple[float, ...]  # the log-likelihood at the start and after each step
    structure: str  # the one that was used
    failures: tuple[tuple[str, str], ...]  # each structure that was tried before it, and why it failed


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A model fitted by REML or ML. Rows of a table that are not estimable hold NaN."""

    inference: Inference
    failures: tuple[tuple[str, str], ...] = ()
    fallback: tuple[str, ...] = ()

    @property
    def optimum(self) -> Optimum:
        return self.inference.optimum

    @property
    def model(self) -> Model:
        return self.optimum.objective.model

    @property
    def design(self) -> Design:
        return self.model.design

    @property
    def formula(self) -> str:
        return self.design.formula.text

    @property
    def method(self) -> str:
        return "reml" if self.optimum.objective.reml else "ml"

    @property
    def structure(self) -> str | None:
        """The covariance structure that was used; None for an ordinary regression."""
        return self.model.structure.name if self.design.formula.covariance else None

    @property
    def exclusions(self) -> Exclusions:
        return self.design.exclusions

    @property
    def n_subjects(self) -> int:
        return self.exclusions.subjects_used

    @property
    def n_observations(self) -> int:
        return self.exclusions.rows_used

    @property
    def beta(self) -> Array:
        """The coefficients as an array, with zero for aliased terms."""
        return read_only(self.inference.beta)

    @property
    def theta(self) -> Array:
        """The unconstrained covariance parameters, (groups, size), on the conditioned scale."""
        return read_only(self.optimum.point.theta)

    @property
    def covariance(self) -> pd.DataFrame:
        return estimated_covariance.label_matrices(self.model, estimated_covariance.covariance_matrices(self.optimum))

    @property
    def correlation(self) -> pd.DataFrame:
        matrices = to_correlation(estimated_covariance.covariance_matrices(self.optimum))
        return estimated_covariance.label_matrices(self.model, matrices)

    @property
    def loglik(self) -> float:
        return self.optimum.objective.loglik(self.optimum.point.deviance)

    @property
    def n_parameters(self) -> int:
        """What the information criteria count: covariance parameters, and under ML the coefficients too."""
        return self.optimum.identification.n_parameters + (self.method == "ml") * self.design.basis.rank

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def aicc(self) -> float:
        n = max(self.n_observations - (self.method == "reml") * self.design.basis.rank, self.n_parameters + 2)
        return 2 * self.n_parameters * n / (n - self.n_parameters - 1) - 2 * self.loglik

    @property
    def bic(self) -> float:
        return float(np.log(self.n_subjects)) * self.n_parameters - 2 * self.loglik

    @cached_property
    def convergence(self) -> Convergence:
        optimum = self.optimum
        trace = tuple(self.loglik + (optimum.point.deviance - deviance) / 2 for deviance in optimum.deviances)
        distance, curvature = float(np.sqrt(optimum.decrement / 2)), float(optimum.curvature)
        return Convergence(True, len(trace) - 1, distance, curvature, trace, self.model.structure.name, self.failures)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What needs the reader's attention: a fallback, aliased terms, covariances that are not identified."""
        return tuple(summary.find_notes(self.inference, self.failures))

    @property
    def facts(self) -> list[tuple[str, str]]:
        """Pairs of heading and text that describe the model, the data and the method."""
        criteria = f"{self.loglik:.2f} (AIC {self.aic:.2f}, AICc {self.aicc:.2f}, BIC {self.bic:.2f})"
        method = f"{summary.describe_method(self.inference)}; converged in {self.convergence.iterations} steps"
        return [*summary.describe_model(self.model), ("Method", method), ("Log-likelihood", criteria)]

    @one_blas_thread()
    def estimate(self, L: Array) -> Estimates:
        """Arrays of estimate, standard error and df for the rows of L, without a check that they are estimable."""
        return self.inference.estimate(L)

    def table(self, rows: Estimands, value: Array | float = 0.0, **options: Any) -> pd.DataFrame:
        """The table of t tests for prepared rows of L, less `value`."""
        estimate, std_error, df = self.estimate(rows.L)
        return t_table(
            rows, estimate - value, std_error, df, covariance=lambda i: self.inference.covariance(rows.L[i]), **options
        )

    def coefficients(self, *, level: float = 0.95) -> pd.DataFrame:
        """term, estimate, std_error, df, statistic, p_value, lower, upper."""
        return self.table(estimands.coefficients(self.design), level=level)

    def coefficient_covariance(self) -> pd.DataFrame:
        """The covariance of the coefficients that the standard errors come from, labelled by term."""
        rows, terms = estimands.coefficients(self.design), list(self.design.terms)
        matrix = np.where(np.outer(rows.estimable, rows.estimable), self.inference.covariance(rows.L), np.nan)
        return pd.DataFrame(matrix, index=terms, columns=terms)

    def covariance_parameters(self) -> pd.DataFrame:
        """The structure's own parameters: parameter, estimate, std_error."""
        return estimated_covariance.covariance_parameters(self.optimum)

    def means(
        self,
        variable: Names,
        *,
        by: Names | None = None,
        weights: str = "equal",
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Least-squares means. Other factors are averaged with "equal" or "proportional" weights, with covariates
        at their mean; "counterfactual" averages over the subjects. `at` fixes or restricts any variable."""
        return self.table(estimands.means(self.design, variable, by=by, weights=weights, at=at), level=level)

    def contrasts(
        self,
        variable: Names,
        *,
        by: Names | None = None,
        reference: Any = None,
        pairwise: bool = False,
        weights: str = "equal",
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        alternative: str = "two-sided",
        adjust: str | None = None,
        family: str = "by",
    ) -> pd.DataFrame:
        """Each level's mean minus the reference's (by default the first), or all pairs. Visits that are not in
        `by` are averaged. `adjust` is "holm" or "dunnett", within each level of `by` or, with family="all", overall."""
        rows = estimands.contrasts(
            self.design, variable, by=by, reference=reference, pairwise=pairwise, weights=weights, at=at
        )
        return self.table(rows, level=level, alternative=alternative, adjust=adjust, family=family)

    def test(
        self, hypothesis: Any, *, level: float = 0.95, alternative: str = "two-sided", adjust: str | None = None
    ) -> pd.DataFrame:
        """A t test of each equation, such as "Treat + 8 * Treat:week = 0", or of each row of a matrix.

        The estimate is the left side minus the right."""
        rows, value = hypotheses.hypothesis(self.design, hypothesis)
        return self.table(rows, value, level=level, alternative=alternative, adjust=adjust)

    @one_blas_thread()
    def joint_test(self, hypothesis: Any) -> pd.DataFrame:
        """One F test that all the equations, or all rows of a matrix, hold: df_num, df, statistic, p_value."""
        rows, value = hypotheses.hypothesis(self.design, hypothesis)
        if not rows.estimable.all():
            raise OptionError("The hypothesis is not estimable: it depends on aliased terms or an empty cell.")
        return pd.DataFrame([self.inference.joint_test(rows.L, value)])

    @one_blas_thread()
    def anova(self, *, type: int | str = 3) -> pd.DataFrame:
        """Type III (or II) tests: term, df_num, df, statistic, p_value."""
        return anova.anova(self.inference, type)

    @one_blas_thread()
    def predict(
        self, data: Any = None, *, conditional: bool = False, interval: str = "confidence", level: float = 0.95
    ) -> pd.DataFrame:
        """estimate, std_error, df, lower, upper for each row of `data` (by default the fit's own), with its index.

        With `conditional`, empty outcomes are predicted from the subject's observed ones, which are returned as
        they are. The "confidence" interval is for the mean, the "prediction" interval for one outcome."""
        return prediction.predict(self.inference, data, conditional, interval, level)

    def residuals(self, kind: str = "raw") -> pd.Series:
        """ "raw", "pearson" or "normalized" residuals for each input row; NaN where the row was left out."""
        return residuals.residuals(self.optimum, kind)

    def __repr__(self) -> str:
        return display.as_text(self.facts, [self.coefficients()], self.notes)

    def _repr_html_(self) -> str:
        return display.as_html(self.facts, [self.coefficients()], self.notes)
