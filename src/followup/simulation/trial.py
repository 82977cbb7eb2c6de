"""A trial stated by its means, covariance, sample sizes and dropout."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from followup.design.factors import Column, Factor, spelling
from followup.design.layout import MAX_VISITS
from followup.errors import LimitError, OptionError, as_list, check_count, listing
from followup.linalg import Array
from followup.simulation.covariates import Covariate
from followup.simulation.settings import arm_sizes, cholesky, each_arm, each_visit, number, numbers
from followup.simulation.source import Source, Subjects

MAX_SITES = 100_000
POPULATION = 2_000  # subjects an arm


@dataclass(frozen=True, kw_only=True, eq=False)
class Trial(Source):
    """The truth behind simulated trials.

    means: each arm's mean at each visit, as {"placebo": [0, -1], "active": [0, -3]}. The first arm is the
        reference. A bare list gives one group, and no arm column.
    covariance: of the outcome given the covariates: a matrix, or a mapping with one for each arm.
    sd, correlation: in place of `covariance`. `sd` is a number or one for each visit; `correlation` is one
        number for all pairs of visits, or a matrix.
    n: subjects an arm, or a mapping with the size of each.
    visits: labels, by default V1, V2, ... `times` adds a numeric column, as {"week": [2, 4]}.
    dropout: a Dropout, or its rate alone for dropout completely at random.
    covariates: a Covariate for each column name.
    sites, site_sd: subjects are spread at random over that many sites, whose effects have that sd.
    t_df: degrees of freedom of multivariate Student-t errors, scaled to keep the stated covariance.
    outcome: the name of the outcome column.
    """

    means: Any
    n: Any
    covariance: Any = None
    sd: Any = None
    correlation: Any = None
    visits: Sequence[Any] | None = None
    times: Mapping[str, Sequence[float]] = field(default_factory=dict)
    dropout: Any = None
    covariates: Mapping[str, Covariate] = field(default_factory=dict)
    sites: int | None = None
    site_sd: float = 0.0
    t_df: float | None = None
    outcome: str = "y"

    def __post_init__(self) -> None:
        for setting in fields(self):  # later edits to the caller's lists must not change the trial
            object.__setattr__(self, setting.name, deepcopy(getattr(self, setting.name)))
        if self.sites is not None:
            check_count("sites", self.sites)
            if self.sites > MAX_SITES:
                raise LimitError(f"There are {self.sites:,} sites; the limit is {MAX_SITES:,}.")
        if number("site_sd", self.site_sd, least=0) and self.sites is None:
            raise OptionError("site_sd needs the number of sites, as in sites=12.")
        if not isinstance(self.covariates, Mapping) or not all(
            isinstance(covariate, Covariate) for covariate in self.covariates.values()
        ):
            raise OptionError('covariates maps names to covariates, as {"age": Covariate(mean=50, sd=10, effect=1)}.')
        if not isinstance(self.times, Mapping):
            raise OptionError('times maps a column name to the time of each visit, as {"week": [2, 4, 8]}.')
        names = ["subject", "arm", "visit", *["site"] * bool(self.sites), *self.covariates, *self.times, self.outcome]
        if clashes := [name for name in names if not isinstance(name, str) or names.count(name) > 1]:
            raise OptionError(f"The trial cannot have another column named {clashes[0]!r}. Choose another name.")
        _ = self.sizes, self._factors, self._effects, self._schedule
        self.check_errors_and_dropout()

    @cached_property
    def arms(self) -> tuple[Any, ...]:
        return tuple(self.means) if isinstance(self.means, Mapping) else ("all",)

    @cached_property
    def sizes(self) -> Array:
        return arm_sizes(self.n, self.arms, self.n_visits * (5 + len(self.covariates) + len(self.times)))

    @property
    def n_visits(self) -> int:
        return self._means.shape[1]

    @property
    def names(self) -> tuple[str, str]:
        return "subject", self.outcome

    @property
    def arm_column(self) -> str:
        return "arm"

    @property
    def visit_columns(self) -> tuple[str, ...]:
        return tuple(self._schedule)

    def describe_dropout(self) -> str:
        return "none" if self.dropout is None else super().describe_dropout()

    @cached_property
    def _means(self) -> Array:
        means = numbers("means", each_arm("means", self.means, self.arms))
        if means.ndim > 2:
            raise OptionError('means maps each arm to a list, as {"placebo": [0, -1], "active": [0, -3]}.')
        if means[0].size > MAX_VISITS:
            raise LimitError(f"There are {means[0].size:,} visits; the limit is {MAX_VISITS}.")
        return means.reshape(len(self.arms), -1)

    @cached_property
    def _factors(self) -> Array:
        K = self.n_visits
        if self.covariance is not None and self.sd is None and self.correlation is None:
            matrices = each_arm("covariance", self.covariance, self.arms)
            return np.array([cholesky("covariance", matrix, K) for matrix in matrices])
        if self.covariance is not None or self.sd is None or (self.correlation is None and K > 1):
            raise OptionError("Give either covariance, or both sd and correlation.")
        sds = np.array([each_visit("sd", sd, K) for sd in each_arm("sd", self.sd, self.arms)])
        if (sds <= 0).any():
            raise OptionError(f"sd must be positive, not {self.sd!r}.")
        correlations = each_arm("correlation", 0 if self.correlation is None else self.correlation, self.arms)
        return sds[:, :, None] * np.array([_correlation_factor(correlation, K) for correlation in correlations])

    @cached_property
    def _effects(self) -> dict[str, Array]:
        return {name: covariate.effects(name, self.n_visits) for name, covariate in self.covariates.items()}

    @cached_property
    def _schedule(self) -> dict[str, Column]:
        """The columns that depend on the visit alone: (K,) each."""
        K = self.n_visits
        visits = [f"V{visit + 1}" for visit in range(K)] if self.visits is None else as_list(self.visits)
        if not len(visits) == len({spelling(visit) for visit in visits if isinstance(visit, Hashable)}) == K:
            raise OptionError(f"visits needs {K} different labels, one for each mean, not {listing(visits)}.")
        times = {name: each_visit(name, values, K) for name, values in self.times.items()}
        return {"visit": Factor(np.arange(K), tuple(visits), ordered=True), **times}

    def enrol(self, rng: np.random.Generator, sizes: Array) -> Subjects:
        arm = np.repeat(np.arange(len(sizes)), sizes)
        return self._assign(arm, *self._traits(rng, len(arm)))

    def across_trials(self, rng: np.random.Generator, sizes: Array) -> Subjects:
        subjects = replace(self, site_sd=0).enrol(rng, sizes)
        if not self.site_sd:
            return subjects
        return replace(subjects, expected=subjects.expected + rng.normal(0, self.site_sd, (sizes.sum(), 1)))

    def population(self, variables: Collection[str]) -> Subjects:
        # The other covariates average to nothing, but in a finite trial they would correlate with these by chance.
        kept = {name: covariate for name, covariate in self.covariates.items() if name in variables}
        unused = {name: replace(covariate, effect=None) for name, covariate in self.covariates.items()}
        trial = replace(self, covariates=unused | kept)
        # Every arm gets the same subjects, so contrasts are exact even if the analysis mistakes a covariate's form.
        n, copies = max(POPULATION, 20 * (self.sites or 0)), len(self.arms)
        columns, shift = trial._traits(np.random.default_rng(0), n, even=True)
        rows = np.tile(np.arange(shift.size), copies)
        columns = {name: column[rows] for name, column in columns.items()}
        return self._assign(np.repeat(np.arange(copies), n), columns, np.tile(shift, (copies, 1)))

    def _traits(self, rng: np.random.Generator, n: int, even: bool = False) -> tuple[dict[str, Column], Array]:
        """Sites and covariates, and what they add to the mean: (n, K). `even` leaves chance out of that mean."""
        columns: dict[str, Column] = {}
        shift = np.zeros((n, self.n_visits))
        if self.sites is not None:
            site = rng.integers(self.sites, size=n)
            labels = tuple(f"S{number + 1:0{len(str(self.sites))}}" for number in range(self.sites))
            columns["site"] = Factor(np.repeat(site, self.n_visits), labels)
            shift += (0 if even else self.site_sd) * rng.standard_normal(self.sites)[site, None]
        for name, covariate in self.covariates.items():
            columns[name], part = covariate.draw(rng, n, self._effects[name], even)
            shift += part
        return columns, shift

    def _assign(self, arm: Array, traits: dict[str, Column], shift: Array) -> Subjects:
        columns: dict[str, Column] = {"site": traits["site"]} if self.sites else {}
        if isinstance(self.means, Mapping):
            columns["arm"] = Factor(np.repeat(arm, self.n_visits), self.arms)
        visit = np.tile(np.arange(self.n_visits), len(arm))
        columns |= traits | {name: column[visit] for name, column in self._schedule.items()}
        return Subjects(columns, arm, self._means[arm] + shift, self._factors, arm)


def _correlation_factor(correlation: Any, n_visits: int) -> Array:
    matrix = numbers("correlation", correlation)
    if matrix.ndim == 0:
        matrix = np.where(np.eye(n_visits), 1, matrix)
    factor = cholesky("correlation", matrix, n_visits)
    if not np.allclose(matrix.diagonal(), 1):
        raise OptionError("A correlation matrix has ones on its diagonal. Give a covariance matrix as covariance.")
    return factor
