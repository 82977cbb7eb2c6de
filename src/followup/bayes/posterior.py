"""The result of `sample`: draws together with the model that they belong to."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from followup.bayes import effects, export, pointwise, prediction, printing, summaries
from followup.bayes.checks import Checks
from followup.bayes.cross_validation import Loo, cross_validate
from followup.bayes.draws import Draws, Settings
from followup.bayes.events import evaluate_event
from followup.bayes.parameters import Parameters
from followup.bayes.prediction import Predictions
from followup.bayes.resolved import ResolvedPrior
from followup.bayes.standardizing import outcome_sd
from followup.design import Design, Exclusions, estimands
from followup.design.estimands import Names
from followup.display import as_html, as_text
from followup.errors import check_level
from followup.likelihood.model import Model
from followup.linalg import Array, read_only


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """Draws from the posterior of a model. `post[name]` gives one parameter's draws, as (chain, draw).

    The names are the terms; `Sigma[1,8]`, `corr[1,8]` and `sd[8]` by visit label, or `sigma2` and `sigma` for an
    ordinary regression; the structure's own parameters, such as `rho`; `site_sd` and `site[label]`; and `df`.
    """

    model: Model
    prior: ResolvedPrior
    draws: Draws
    settings: Settings

    @property
    def design(self) -> Design:
        return self.model.design

    @property
    def terms(self) -> tuple[str, ...]:
        """The names along the last axis of `beta`."""
        return self.design.terms

    @property
    def visits(self) -> tuple[Any, ...]:
        """The labels along the last two axes of `covariance`."""
        return self.model.schedule()[0]

    @property
    def subjects(self) -> pd.Index:
        """The subjects used, in the order of the last axis of `log_likelihood`."""
        return self.design.layout.subjects

    @property
    def exclusions(self) -> Exclusions:
        """Who was used and who was left out."""
        return self.design.exclusions

    @property
    def n_draws(self) -> int:
        """The number of draws in all chains together."""
        return self.draws.beta.shape[0] * self.draws.beta.shape[1]

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.model, self.draws, self.settings)

    @property
    def names(self) -> tuple[str, ...]:
        """Every name that `post[name]` takes."""
        return self.parameters.names

    def __getitem__(self, name: str) -> Array:
        return self.parameters[name]

    def __contains__(self, name: object) -> bool:
        return name in self.parameters

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    @cached_property
    def beta(self) -> Array:
        """(chain, draw, term), with NaN for aliased terms."""
        if not self.design.aliased:
            return self.draws.beta
        return read_only(np.where(estimands.coefficients(self.design).estimable, self.draws.beta, np.nan))

    @property
    def covariance(self) -> Array:
        """(chain, draw, K, K), or (chain, draw, group, K, K) with several groups. For t errors, the scale matrix."""
        return self.draws.covariance[:, :, 0] if self.model.n_groups == 1 else self.draws.covariance

    @cached_property
    def checks(self) -> Checks:
        return Checks(self.model, self.prior, self.draws, self.settings, self.parameters)

    @property
    def convergence_notes(self) -> tuple[str, ...]:
        """Why the chains cannot be trusted; empty if they can."""
        return self.checks.convergence

    @property
    def converged(self) -> bool:
        """Whether every parameter has an R-hat of at most 1.01 and at least 400 effective draws."""
        return not self.checks.convergence

    @property
    def notes(self) -> tuple[str, ...]:
        """What needs the reader's attention: chains that have not converged, a prior that decides, aliased terms."""
        return self.checks.notes

    @property
    def facts(self) -> list[tuple[str, str]]:
        """Pairs of heading and text that describe the model, the data, the run and each prior."""
        return printing.facts(self)

    def summary(self, names: str | Iterable[str] | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """A row for each parameter: term, mean, sd, median, lower, upper, mcse, rhat, ess_bulk, ess_tail.

        `names` picks parameters, or whole blocks such as "beta", "corr" or "site". `lower` and `upper` bound the
        central interval at `level`. Each of `notes` is raised as a FollowupWarning and kept in `attrs["notes"]`.
        """
        check_level(level)
        chosen = self.parameters.select(names)
        columns = self.checks.columns(chosen, level)
        # Once the sampled parameters have converged, a constant is so by construction, as corr is under diag.
        own = [] if self.convergence_notes else summaries.convergence_notes(chosen, columns, columns["sd"] > 0)
        return summaries.with_notes(pd.DataFrame({"term": list(chosen)} | columns), [*own, *self.notes])

    def probability(self, statement: str) -> float:
        """The share of draws in which a statement holds, such as "iop < 0" or "Treat + 8 * Treat:week < -1".

        It may use + - * / ^, abs, exp, log, sqrt, and, or, not. Put a name in backticks if it could be misread.
        """
        holds, used = evaluate_event(self.parameters, statement)
        named = np.array([term in used for term in self.terms])
        summaries.warn([*self.convergence_notes, *self.checks.shifts(self.terms, np.eye(len(named)), named)])
        return float(holds.mean())

    def means(
        self,
        variable: Names,
        *,
        by: Names | None = None,
        weights: str = "equal",
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        threshold: float | None = None,
    ) -> pd.DataFrame:
        """Least-squares means, as `Fit.means` defines them, with the columns of `summary`.

        A `threshold` adds prob_below and prob_above. With site effects, the means are those of an average site.
        """
        rows = estimands.means(self.design, variable, by=by, weights=weights, at=at)
        return effects.effect_table(self, rows, level=level, threshold=threshold)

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
        threshold: float | None = None,
        standardize: bool = False,
        alternative: str = "two-sided",
        adjust: str | None = None,
        family: str = "by",
    ) -> pd.DataFrame:
        """Each level minus the reference, as `Fit.contrasts` defines them, with the columns of `summary`.

        `standardize` divides each draw by that draw's standard deviation of the outcome at the row's visit. A
        `threshold`, in the same units as the result, adds prob_below and prob_above. `alternative`, `adjust` and
        `family` belong to tests, and are refused.
        """
        effects.refuse_test_options(alternative, adjust, family)
        rows = estimands.contrasts(
            self.design, variable, by=by, reference=reference, pairwise=pairwise, weights=weights, at=at
        )
        sd = outcome_sd(self.model, self.draws, rows, at) if standardize else None
        names = [f"the contrast {name}" for name in effects.row_names(rows)]
        return effects.effect_table(self, rows, level=level, threshold=threshold, sd=sd, names=names)

    def mean_draws(self, variable: Names, **options: Any) -> Array:
        """The draws behind the rows of `means`, as (chain, draw, row). The options are by, weights and at."""
        return np.moveaxis(effects.effect_draws(self, estimands.means(self.design, variable, **options), None), 0, 2)

    def contrast_draws(self, variable: Names, *, standardize: bool = False, **options: Any) -> Array:
        """The draws behind the rows of `contrasts`, as (chain, draw, row), given the options that define them."""
        rows = estimands.contrasts(self.design, variable, **options)
        sd = outcome_sd(self.model, self.draws, rows, options.get("at")) if standardize else None
        return np.moveaxis(effects.effect_draws(self, rows, sd), 0, 2)

    def predict(self, data: Any = None, *, draws: int | None = None, seed: int | None = None) -> Predictions:
        """Outcomes of new subjects, with the covariates and visits of the rows used, or of each row of `data`.

        Without a subject column, each row is a subject. A site that the model has seen keeps its effect, and any
        other gets a new one. `draws` takes that many from each chain. On the result of `sample_prior`, these are
        prior predictive draws.
        """
        return prediction.predict(self, data, draws, seed)

    def predict_missed(self, data: Any = None, *, draws: int | None = None, seed: int | None = None) -> Predictions:
        """Outcomes at missed visits, given each subject's observed ones, assuming that they are missing at random.

        By default these are the visits that the fitted subjects missed; with `data`, its rows without an outcome.
        """
        return prediction.predict_missed(self, data, draws, seed)

    def log_likelihood(self) -> Array:
        """(chain, draw, subject): the log density of each of `subjects`' outcomes, given the site effects."""
        return pointwise.log_likelihood(self.model, self.draws)

    @cached_property
    def cross_validation(self) -> Loo:
        """What `loo` returns, without its warnings."""
        return cross_validate(self)

    def loo(self) -> Loo:
        """Leave-one-subject-out cross-validation, which needs the extra "arviz". `compare_loo` ranks models by it."""
        summaries.warn(self.cross_validation.notes)
        return self.cross_validation

    def to_frame(self, names: str | Iterable[str] | None = None) -> pd.DataFrame:
        """A row for each draw: chain and draw, counted from zero, and a column for each parameter or of `names`."""
        return export.to_frame(self, names)

    def to_arviz(self, *, log_likelihood: bool | None = None, predictive: bool = False) -> Any:
        """The `xarray.DataTree` that ArviZ expects, with named coordinates; it needs the extra "arviz".

        By default it holds the log-likelihood by subject if that is under 400 MB. `predictive` adds `predict()`.
        """
        return export.to_arviz(self, log_likelihood, predictive)

    def __repr__(self) -> str:
        return as_text(*printing.contents(self))

    def _repr_html_(self) -> str:
        return as_html(*printing.contents(self))
