"""The result of `analyze`: one analysis of every completed data set, pooled on request."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from followup.design import Design, Estimands, Exclusions, estimands
from followup.design.estimands import Names
from followup.design.factors import find_level
from followup.dropout.analyzers import FormulaAnalyzer
from followup.dropout.custom import FunctionAnalyzer
from followup.dropout.pooling import DF_RULES, Pooling, Replicates
from followup.dropout.printing import Printed
from followup.dropout.regression import Regression
from followup.dropout.tipping import TippingPoint, find_tipping_point
from followup.errors import OptionError, as_list, listing
from followup.linalg import Array, one_blas_thread

if TYPE_CHECKING:
    from followup.dropout.imputed import Imputed


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Printed):
    """Pooled results. With `method="bayes"` the tables also hold `fmi`, the fraction of missing information, and
    `mcse` and `mcse_p_value`, the Monte Carlo errors of the estimate and the p-value."""

    imputed: "Imputed"
    formula: str | None  # None for the user's own function
    delta: Any  # as it was given
    shift_gaps: bool
    shifts: Array  # (arms, K)
    analyzer: FormulaAnalyzer | FunctionAnalyzer
    pooling: Pooling
    results: list[Regression] | Replicates

    @property
    def kind(self) -> str:
        """One of "ancova", "mmrm" and "function"."""
        return self.analyzer.kind

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments of `analyze` that differ from its defaults."""
        df = None if self.pooling.rule == DF_RULES[0] else self.pooling.rule
        options = {"delta": self.delta if self.shifts.any() else None, "shift_gaps": self.shift_gaps or None, "df": df}
        return {name: value for name, value in options.items() if value is not None}

    @property
    def exclusions(self) -> Exclusions:
        """Who was left out of the imputation, or of this analysis for lack of a covariate."""
        return self.analyzer.exclusions

    @property
    def notes(self) -> tuple[str, ...]:
        """Those of the imputation, and the covariates that only the analysis has."""
        known = {*self.imputed.inputs.columns, self.imputed.arm}
        used = () if isinstance(self.results, Replicates) else self.results[0].design.formula.predictors
        if not (lacking := [name for name in used if name not in known]):
            return self.imputed.notes
        note = (
            f"The imputation model lacks {listing(lacking)}, so the imputed outcomes weaken any effect or interaction "
            "that it has in the analysis. Add it to the imputation model."
        )
        return (*self.imputed.notes, note)

    @property
    def facts(self) -> list[tuple[str, str]]:
        """Pairs of heading and text that describe the imputation and the analysis."""
        facts = dict(self.imputed.facts) | {"Data": str(self.exclusions)}
        kinds = {"ancova": f"ANCOVA at each visit, {self.formula}", "mmrm": f"MMRM, {self.formula}"}
        facts["Analysis"] = kinds.get(self.kind, "the function given")
        if self.pooling.resamples is None:
            facts["Pooling"] = f"Rubin's rules, {'1987' if self.pooling.rule == 'rubin' else 'Barnard-Rubin'} df"
        if self.shifts.any():
            by_arm = [
                f"{arm} {listing(f'{value:+g}' for value in (row if np.ptp(row) else row[:1]))}"
                for arm, row in zip(self.imputed.arms, self.shifts, strict=True)
                if row.any()
            ]
            cells = "every imputed outcome" if self.shift_gaps else "imputed outcomes from the event on"
            facts["Delta"] = f"{'; '.join(by_arm)}, added to {cells}"
        return list(facts.items())

    @one_blas_thread()
    def contrasts(
        self,
        variable: Names | None = None,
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
        """Each arm minus the reference at each visit, with the options and columns of `Fit.contrasts`.

        For the user's own function, these are the rows that it returned.
        """
        tests = {"level": level, "alternative": alternative, "adjust": adjust, "family": family}
        chosen = as_list(variable) or as_list(by) or as_list(reference) or pairwise or at or weights != "equal"
        if isinstance(self.results, Replicates) and not chosen:
            return self.pooling.table(self.results, **tests)
        trial = self.imputed.trial
        if reference is None and not pairwise and as_list(variable) in ([], [trial.arm_name]):
            reference = trial.arms[trial.reference]
        options = {"reference": reference, "pairwise": pairwise, "weights": weights, "at": at}
        return self.pooling.table(self._replicates(estimands.contrasts, variable, by, **options), **tests)

    @one_blas_thread()
    def means(
        self,
        variable: Names | None = None,
        *,
        by: Names | None = None,
        weights: str = "equal",
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The least-squares mean of each arm at each visit, with the options and columns of `Fit.means`."""
        return self.pooling.table(self._replicates(estimands.means, variable, by, weights=weights, at=at), level=level)

    @one_blas_thread()
    def coefficients(self, *, level: float = 0.95) -> pd.DataFrame:
        """The pooled coefficients of the analysis formula; for ANCOVA, at each visit."""
        analyzer, regressions = self._regressions()
        found = analyzer.replicates(regressions, estimands.coefficients, False, range(len(regressions)))
        return self.pooling.table(found, level=level)

    @one_blas_thread()
    def tipping_point(
        self,
        *,
        visit: Any = None,
        arm: Any = None,
        deltas: Sequence[float] | None = None,
        reference_deltas: Sequence[float] | None = None,
        level: float = 0.95,
        alternative: str = "two-sided",
    ) -> TippingPoint:
        """How far one arm's imputed outcomes must shift before its contrast with the reference loses significance.

        Args:
            visit: The visit of the contrast; by default the last.
            arm: The arm to shift and compare; needed if there are more than two.
            deltas, reference_deltas: The shifts of that arm and of the reference to map. They add to this
                analysis's own delta. By default they span the tipping point.
        """
        return find_tipping_point(self, visit, arm, deltas, reference_deltas, level, alternative)

    def shifted_effects(self, arm: int, visit: int, shifts: Sequence[Array]) -> Array:
        """`effect` with each of these shifts (arms, K) added to the analysis's own: (shifts, 4)."""
        analyzer, cells = self.analyzer, [self.imputed.cell_shifts(self.shifts + s, self.shift_gaps) for s in shifts]
        results: Iterable[list[Regression] | Replicates] = map(analyzer.run, cells)
        if isinstance(analyzer, FormulaAnalyzer) and analyzer.linear:  # only that visit's regression is read
            results = ([regression] * len(self.imputed.visits) for regression in analyzer.run_at(visit, cells))
        return np.array([replace(self, results=each).effect(arm, visit) for each in results])

    def effect(self, arm: int, visit: int) -> Array:
        """The pooled moments of one arm's contrast with the reference at one visit: (4,)."""
        if isinstance(self.results, Replicates):
            if self.results.estimate.shape[1] > 1:
                raise OptionError("A tipping point follows one estimate. Let the analysis function return only that.")
            return self.pooling.moments(self.results)[:, 0]
        trial = self.imputed.trial
        time = (trial.visit_name, trial.visits) if self.kind == "ancova" else self._regressions()[0].time
        reference = trial.arms[trial.reference]
        at = {trial.arm_name: [reference, trial.arms[arm]]} | ({time[0]: [time[1][visit]]} if time else {})
        found = self._replicates(estimands.contrasts, None, None, reference=reference, at=at)
        return np.where(found.rows.estimable[0], self.pooling.moments(found)[:, 0], np.nan)

    def _regressions(self) -> tuple[FormulaAnalyzer, list[Regression]]:
        if isinstance(self.analyzer, FunctionAnalyzer) or isinstance(self.results, Replicates):
            raise OptionError("An analysis function chooses its own estimates. Call contrasts() to pool them.")
        return self.analyzer, self.results

    def _replicates(self, build: Any, variable: Names | None, by: Names | None, at: Any, **options: Any) -> Replicates:
        trial, (analyzer, regressions) = self.imputed.trial, self._regressions()
        focal, strata, time = as_list(variable) or [trial.arm_name], as_list(by), analyzer.time
        visits = list(range(len(trial.visits)))
        if self.kind == "ancova":
            name = trial.visit_name
            if name in focal:
                raise OptionError(f"Each {name} has an ANCOVA of its own. To compare visits, analyze by an MMRM.")
            if isinstance(at, Mapping) and name in at:
                visits = _places(name, at[name], trial.visits)
                at = {other: values for other, values in at.items() if other != name}
            strata = [other for other in strata if other != name]
        elif by is None and time and time[0] not in focal:
            strata = [time[0]]
        make: Callable[[Design], Estimands] = partial(build, variable=focal, by=strata, at=at, **options)
        # A term that lacks the compared variable cancels from a contrast, however the others are averaged.
        averaged = any(
            set(term.variables) - {*focal, *strata} and (build is estimands.means or set(term.variables) & set(focal))
            for term in regressions[0].design.model.terms
        )
        return analyzer.replicates(regressions, make, averaged, visits)

    def _shown(self) -> pd.DataFrame:
        if isinstance(self.results, list) and self.imputed.arm not in self.results[0].design.formula.predictors:
            return self.coefficients()
        return self.contrasts()


def _places(name: str, chosen: Any, visits: Sequence[Any]) -> list[int]:
    if not (places := [find_level(visit, visits, name) for visit in as_list(chosen)]):
        raise OptionError(f"at gives no value for {name}.")
    return places
