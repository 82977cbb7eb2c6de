"""Run one analysis on every completed data set: a formula, or the user's own function."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from followup.design import Design, Estimands, Exclusions, Inputs, parse_formula, read_inputs
from followup.design.factors import as_factor
from followup.design.formula import quote
from followup.dropout.completion import codes_of
from followup.dropout.filling import Filler
from followup.dropout.outcomes import Transform, find_transform, is_linear
from followup.dropout.pooling import Replicates
from followup.dropout.regression import Blocks, Regression, ancova_designs, fit_ancovas, fit_mmrms
from followup.dropout.resampling import Resamples, take_subjects, with_patterns
from followup.dropout.trial import Trial
from followup.errors import FollowupWarning, FormulaError, OptionError, listing
from followup.likelihood.model import Model, build_model
from followup.linalg import Array

NOT_LINEAR = (
    "Conditional means have no spread, so they are right only for an analysis that is linear in the imputed "
    'outcome, which {} is not. Use method="bayes".'
)


@dataclass(frozen=True, eq=False)
class FormulaAnalyzer:
    filler: Filler
    model: Model | list[tuple[Design, slice]]  # an MMRM, or the designs of the ANCOVAs
    transform: Transform | None
    linear: bool  # whether the estimates are linear in the imputed outcomes
    kept: Array  # (n,) the subjects who have every covariate
    exclusions: Exclusions
    schedule: Mapping[str, list[Any]]  # an MMRM's predictors that follow from the visit, with their K values
    progress: bool | None

    @property
    def kind(self) -> str:
        return "mmrm" if isinstance(self.model, Model) else "ancova"

    @property
    def time(self) -> tuple[str, list[Any]] | None:
        """The predictor that tells an MMRM's visits apart, and its values."""
        return next(((name, values) for name, values in self.schedule.items() if len(set(values)) == len(values)), None)

    def run(self, shift: Array) -> list[Regression]:
        filler, resamples = self.filler, self.filler.parameters.resamples
        if isinstance(self.model, Model):
            return [fit_mmrms(self.model, self._blocks(shift), filler.size, resamples, self.kept, self.progress)]
        return list(fit_ancovas(self.model, self._blocks(shift), resamples, self.kept))

    def run_at(self, visit: int, shifts: Sequence[Array]) -> Iterator[Regression]:
        """One visit's linear ANCOVA under each shift. A shift adds the same to every data set, so one pass serves."""
        assert self.linear and not isinstance(self.model, Model)
        filler, none = self.filler, np.zeros(self.filler.trial.y.shape)
        first = filler.one(0, none)
        outcomes = self._outcomes(first + filler.trial.missing * np.array([none, *shifts]))[..., visit]
        added = (outcomes[1:] - outcomes[0]).T
        design, _ = self.model[min(visit, len(self.model) - 1)]
        blocks = ((part, block[..., visit, None] + added) for part, block in self._blocks(none))
        return fit_ancovas([(design, slice(None))], blocks, filler.parameters.resamples, self.kept)

    def _blocks(self, shift: Array) -> Blocks:
        return ((part, self._outcomes(block)) for part, block in self.filler.blocks(shift))

    def _outcomes(self, completed: Array) -> Array:
        outcomes = completed if self.transform is None else np.array([self.transform(y) for y in completed])
        return outcomes if self.kept.all() else outcomes[:, self.kept]

    def replicates(
        self,
        regressions: list[Regression],
        make: Callable[[Design], Estimands],
        averaged: bool,
        visits: Sequence[int],
    ) -> Replicates:
        """The rows that `make` gives; for ANCOVA, at each of `visits`. `averaged` rows depend on who is in the data."""
        trial, resamples = self.filler.trial, self.filler.parameters.resamples
        if self.kind == "ancova":
            regressions = [regressions[visit] for visit in visits]
        rows_of, resampled = cache(make), {}  # ANCOVAs often share one design
        parts, estimates = [rows_of(regression.design) for regression in regressions], []
        for regression, rows in zip(regressions, parts, strict=True):
            estimate, design = regression.beta @ rows.L.T, regression.design
            if resamples is not None and (which := list(range(1, resamples.size)) if averaged else regression.reduced):
                if design not in resampled:
                    resampled[design] = [self._rows_in(resamples, index, regression, make, rows) for index in which]
                estimate[which] = np.einsum("bmp,bp->bm", resampled[design], regression.beta[which])
            estimates.append(estimate)
        rows, owner = stack(parts), np.repeat(np.arange(len(parts)), [len(part.L) for part in parts])
        if self.kind == "ancova":
            rows = replace(
                rows, labels=[*rows.labels, (trial.visit_name, [trial.visits[visits[i]] for i in owner.tolist()])]
            )
        exact = np.array([regression.exact for regression in regressions])[owner]
        estimate, rows = np.hstack(estimates), replace(rows, estimable=rows.estimable & ~exact)
        if (lost := rows.estimable & np.isnan(estimate).any(axis=0)).any():
            warnings.warn(
                f"No standard error for {listing(dict.fromkeys(np.array(rows.labels[0][1], dtype=object)[lost]))}: "
                'some resamples lack a level that the estimate needs. Merge rare levels, or use method="bayes".',
                FollowupWarning,
                stacklevel=4,
            )

        def covariance(chosen: Array) -> Array:
            if np.ptp(owner[chosen]):
                raise OptionError('Separate ANCOVAs give no correlation between visits. Use adjust="holm".')
            regression = regressions[owner[chosen[0]]]
            return regression.covariance(rows.L[chosen, : regression.design.model.size])

        pairs = list(zip(regressions, parts, strict=True))
        variance = np.hstack([regression.variance(part.L) for regression, part in pairs])
        df = np.concatenate([regression.df(part.L) for regression, part in pairs])
        return Replicates(rows, estimate, variance, df, covariance)

    def _rows_in(
        self,
        resamples: Resamples,
        index: int,
        regression: Regression,
        make: Callable[[Design], Estimands],
        whole: Estimands,
    ) -> Array:
        """L as one resample makes it, with NaN in the rows that the resample cannot estimate."""
        smaller = take_subjects(regression.design, resamples.members(index, self.kept))
        if index not in regression.reduced:  # the same rows are estimable, so spare the work of finding out
            smaller = with_patterns(smaller, regression.design.patterns)
        if (rows := make(smaller)).labels != whole.labels:
            return np.full_like(whole.L, np.nan)
        return np.where(smaller.basis.estimable(rows.L)[:, None], rows.L, np.nan)


def prepare_formula(filler: Filler, text: str, progress: bool | None) -> FormulaAnalyzer:
    trial, formula = filler.trial, parse_formula(text)
    term, first = formula.covariance, filler.one(0, np.zeros(trial.y.shape))
    if term is not None and (term.subject, term.visit) != (trial.subject_name, trial.visit_name):
        raise FormulaError(
            "The analysis must name the same visits and subjects as the imputation model: write "
            f"{term.structure}({quote(trial.visit_name)} | {quote(trial.subject_name)})."
        )
    source, *others = trial.given.formula.outcome.variables
    if not others and source in formula.predictors and source not in trial.given.formula.predictors:
        raise FormulaError(f"The imputed {source} cannot be a predictor of the analysis. Remove it from the right.")
    given = read_inputs(formula, trial.frame, visit_order=trial.given.visit_order if term else None)
    transform = find_transform(trial, given)
    linear = transform is None or is_linear(trial, first, transform)
    if filler.seed is None and not linear:
        raise OptionError(NOT_LINEAR.format(formula.outcome.name))
    inputs, kept, exclusions = trial.on_grid(given, first if transform is None else transform(first))
    if term is None:
        designs = ancova_designs(inputs, len(trial.visits))
        return FormulaAnalyzer(filler, designs, transform, linear, kept, exclusions, {}, progress)
    schedule = _schedule(trial, inputs)
    return FormulaAnalyzer(filler, build_model(inputs), transform, False, kept, exclusions, schedule, progress)


def _schedule(trial: Trial, inputs: Inputs) -> dict[str, list[Any]]:
    """The visit's own column comes first."""
    K, schedule = len(trial.visits), {}
    for name in sorted(inputs.formula.predictors, key=lambda name: name != trial.visit_name):
        column = as_factor(inputs.columns[name])
        if not np.ptp(column.codes.reshape(-1, K), axis=0).any():
            schedule[name] = [column.levels[code] for code in column.codes[:K]]
    return schedule


def default_formula(trial: Trial, moved: Mapping[str, Any]) -> str:
    """ANCOVA on the arm and on the imputation model's covariates that have one value a subject."""
    formula = trial.given.formula
    fixed = {
        name
        for name in formula.predictors
        if name not in (*moved, trial.visit_name) and trial.rows.sources(codes_of(trial.given.columns[name]))[1]
    }

    def spell(expression: Any) -> str:
        return quote(expression.variables[0]) if expression.is_column else str(expression.name)

    terms = [":".join(spell(part) for part in term if fixed.issuperset(part.variables)) for term in formula.terms]
    arm = quote(trial.arm_name)
    numbered = len(trial.arms) > 2 and not any(isinstance(level, str) for level in trial.arms)
    terms = [f"C({arm})" if numbered else arm, *filter(None, dict.fromkeys(terms))]
    return f"{spell(formula.outcome)} ~ {' + '.join(terms)}"


def stack(parts: list[Estimands]) -> Estimands:
    """The rows of each visit, one below the other and in families of their own."""
    labels = [
        (name, [value for part in parts for value in part.labels[place][1]])
        for place, (name, _) in enumerate(parts[0].labels)
    ]
    width, most = max(part.L.shape[1] for part in parts), max(len(part.L) for part in parts)
    L = np.vstack([np.pad(part.L, [(0, 0), (0, width - part.L.shape[1])]) for part in parts])
    family = np.concatenate([part.family + most * index for index, part in enumerate(parts)])
    return Estimands(labels, L, family, np.concatenate([part.estimable for part in parts]))
