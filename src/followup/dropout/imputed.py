"""The result of `impute`."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from inspect import signature
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from followup.design import Exclusions, Inputs
from followup.design.factors import Column
from followup.dropout.analysis import Analysis
from followup.dropout.analyzers import FormulaAnalyzer, default_formula, prepare_formula
from followup.dropout.custom import FunctionAnalyzer, prepare_function
from followup.dropout.delta import read_delta
from followup.dropout.events import Events
from followup.dropout.export import completed_table, grid_table, side_by_side
from followup.dropout.filling import Filler
from followup.dropout.laws import find_laws
from followup.dropout.parameters import Parameters
from followup.dropout.plan import Plan
from followup.dropout.pooling import DF_RULES, Pooling
from followup.dropout.printing import Printed
from followup.dropout.strategies import NAMES, uses_reference
from followup.dropout.tipping import TippingPoint
from followup.dropout.trial import Trial
from followup.errors import (
    FollowupWarning,
    LimitError,
    OptionError,
    as_list,
    check_choice,
    check_count,
    listing,
    suggestion,
)
from followup.likelihood.result import Fit
from followup.linalg import Array, one_blas_thread, read_only

if TYPE_CHECKING:
    from followup.bayes.posterior import Posterior

MAX_EXPORTED_CELLS = 200_000_000
AnalysisModel = str | Callable[[pd.DataFrame], Any] | None


@dataclass(frozen=True, eq=False, repr=False)
class Imputed(Printed):
    """A trial with its missing outcomes imputed, ready for any number of analyses."""

    trial: Trial
    plan: Plan
    assumed: Events
    inputs: Inputs  # the imputation model's columns on the trial's grid
    moved: Mapping[str, Column]  # those that change in the reference arm
    parameters: Parameters
    options: Mapping[str, Any]  # the keyword arguments with which `impute` gives this result again

    @cached_property
    def filler(self) -> Filler:
        laws = find_laws(self.trial, self.assumed, self.inputs, self.moved, self.parameters.model.design)
        filler = Filler(self.trial, laws, self.parameters, self.seed if self.method == "bayes" else None)
        filler.require_estimable()
        return filler

    @property
    def formula(self) -> str:
        return self.inputs.formula.text

    @property
    def arm(self) -> str:
        """The name of the column; `arms` are its levels."""
        return self.trial.arm_name

    @property
    def arms(self) -> tuple[Any, ...]:
        return self.trial.arms

    @property
    def reference(self) -> Any:
        return self.arms[self.trial.reference]

    @property
    def visit(self) -> str:
        """The name of the column; `visits` are its levels, in order."""
        return self.trial.visit_name

    @property
    def visits(self) -> tuple[Any, ...]:
        return self.trial.visits

    @property
    def strategy(self) -> str:
        """The strategy that follows every event, or "by-subject"."""
        return self.assumed.name

    @property
    def method(self) -> str:
        return self.plan.method

    @property
    def resampling(self) -> str | None:
        return self.plan.resampling

    @property
    def imputations(self) -> int:
        return self.plan.imputations

    @property
    def resamples(self) -> int:
        return len(self.parameters.beta) - self.imputations

    @property
    def seed(self) -> int | None:
        """The seed that was used, also when none was given; None for the jackknife, which needs none."""
        return self.plan.seed

    @property
    def exclusions(self) -> Exclusions:
        return self.trial.exclusions

    @property
    def notes(self) -> tuple[str, ...]:
        """What needs the reader's attention, such as chains that did not converge."""
        return self.parameters.notes

    @property
    def fit(self) -> Fit | None:
        """The imputation model under conditional-mean imputation."""
        return self.parameters.fit

    @property
    def posterior(self) -> "Posterior | None":
        """The imputation model under Bayesian imputation."""
        return self.parameters.posterior

    @property
    def attrs(self) -> Mapping[Any, Any]:
        return self.inputs.attrs

    @property
    def facts(self) -> list[tuple[str, str]]:
        """Pairs of heading and text that describe the model, the data and the assumption."""
        method = f"{self.imputations:,} Bayesian imputations"
        if self.resampling:
            method = f"conditional means, with standard errors from {self.resamples:,} {self.resampling} samples"
        events = f"{self.assumed.happened.sum():,} subjects with an event; reference arm {self.reference}"
        if unlisted := np.count_nonzero(self.trial.missing[:, -1] & ~self.assumed.happened):
            events += f"; {unlisted:,} dropouts without an event are missing at random"
        followers = [name for name in self.moved if name != self.arm]
        if followers and uses_reference(self.assumed.strategy).any():
            events += f"; the arm decides {listing(followers)}, which the strategy sets as in {self.reference}"
        return [
            ("Imputation model", self.formula),
            ("Covariance", f"{self.parameters.model.structure.name}; visits {listing(self.visits, most=24)}"),
            ("Data", str(self.exclusions)),
            ("Strategy", f"{self.strategy} ({events})"),
            ("Method", method if self.seed is None else f"{method}, seed {self.seed}"),
        ]

    def summary(self) -> pd.DataFrame:
        """For each arm and visit, how many outcomes were observed, imputed without an event or before it, imputed
        from the event on, and observed from the event on."""
        trial, after, missing = self.trial, self.assumed.after, self.trial.missing
        cells = {
            "subjects": np.ones_like(missing),
            "observed": ~missing,
            "imputed_gap": missing & ~after,
            "imputed_after_event": missing & after,
            "observed_after_event": ~missing & after,
        }
        members = (trial.arm == np.arange(len(self.arms))[:, None]).astype(np.int64)
        labels = {"arm": [arm for arm in self.arms for _ in self.visits], "visit": [*self.visits] * len(self.arms)}
        return pd.DataFrame(labels | {name: (members @ chosen).ravel() for name, chosen in cells.items()})

    def events(self) -> pd.DataFrame:
        """subject, arm, visit, strategy: a row for each event. With the data's own names for the first three
        columns, it is a table that `impute` takes as `events`."""
        trial, who = self.trial, np.flatnonzero(self.assumed.happened)
        columns = {
            "subject": trial.subjects[who].tolist(),
            "arm": [self.arms[code] for code in trial.arm[who]],
            "visit": [self.visits[code] for code in self.assumed.visit[who]],
            "strategy": [NAMES[code] for code in self.assumed.strategy[who]],
        }
        return pd.DataFrame(columns)

    @one_blas_thread()
    def completed(self, imputation: int | None = None, *, delta: Any = 0, shift_gaps: bool = False) -> pd.DataFrame:
        """The completed data sets, one below the other, or only the one with this number, counted from 1.

        The columns are `imputation`, those of the data, and `imputed`, which marks the outcomes that were filled in.
        """
        trial, shift = self.trial, self.cell_shifts(read_delta(self.trial, delta), shift_gaps)
        if imputation is not None:
            check_count("imputation", imputation)
            if imputation > self.imputations:
                raise OptionError(f"There is no imputation {imputation}: they are numbered 1 to {self.imputations}.")
        if imputation is not None or self.imputations == 1:
            number = imputation or 1
            return completed_table(trial, self._grid, self.filler.one(number - 1, shift)[None], np.array([number]))
        if (size := self.imputations * self._grid.size) > MAX_EXPORTED_CELLS:
            raise LimitError(
                f"The completed data sets have {size:,} cells; the limit is {MAX_EXPORTED_CELLS:,}. "
                "Take them one at a time, as in completed(1), or impute fewer."
            )
        outcomes = np.concatenate([block for _, block in self.filler.blocks(shift)])
        return completed_table(trial, self._grid, outcomes, np.arange(1, self.imputations + 1))

    @one_blas_thread()
    def analyze(
        self, formula: AnalysisModel = None, *, delta: Any = 0, shift_gaps: bool = False, df: str | None = None
    ) -> Analysis:
        """Analyze every completed data set.

        Args:
            formula: An ANCOVA to fit at each visit, such as "change ~ arm + baseline"; by default, one on the arm
                and the imputation model's baseline covariates. With a covariance term it is an MMRM. Or a function
                that takes one completed data set and returns (estimate, std_error) or (estimate, std_error, df),
                a mapping of names to such tuples, or a table with those columns.
            delta: Added to imputed outcomes from the event on, on the scale of the imputation model. A number, a
                list by visit or {visit: number} shifts every arm but the reference; {arm: any of these} names arms.
            shift_gaps: Whether delta also shifts the outcomes imputed before an event, or without one.
            df: For Rubin's rules, "barnard-rubin" (default) or "rubin", the large-sample df of 1987.
        """
        if df is not None and self.resampling:
            raise OptionError(f"df belongs to Rubin's rules. The {self.resampling} gives normal tests; leave df out.")
        check_choice("df", rule := DF_RULES[0] if df is None else df, DF_RULES)
        shifts = read_only(read_delta(self.trial, delta))
        analyzer: FormulaAnalyzer | FunctionAnalyzer
        if callable(formula):
            text, analyzer = None, prepare_function(self.filler, formula, self.plan.progress)
        else:
            text = default_formula(self.trial, self.moved) if formula is None else formula
            analyzer = prepare_formula(self.filler, text, self.plan.progress)
        results = analyzer.run(self.cell_shifts(shifts, shift_gaps))
        pooling = Pooling(self.parameters.resamples, self.filler.size, rule)
        return Analysis(self, text, deepcopy(delta), shift_gaps, shifts, analyzer, pooling, results)

    def tipping_point(self, formula: AnalysisModel = None, **options: Any) -> TippingPoint:
        """`analyze(formula).tipping_point(...)`, with the options of both."""
        own, rest = _share_options("tipping_point", options, Analysis.tipping_point)
        return self.analyze(formula, **own).tipping_point(**rest)

    @one_blas_thread()
    def with_strategy(self, strategy: str) -> "Imputed":
        """The same events, all followed by this strategy. The fit and the random numbers are reused, unless the
        strategy changes which outcomes the imputation model may use."""
        events, seen = self.assumed.all_under(strategy), ~self.trial.missing
        events.check(self.trial)
        same_outcomes = np.array_equal(events.hidden & seen, self.assumed.hidden & seen)
        parameters = self.parameters if same_outcomes else self.plan.find_parameters(self.trial, self.inputs, events)
        options = {**self.options, "strategy": NAMES[events.default]}
        if "events" in options:
            options["events"] = options["events"].filter([self.trial.subject_name, self.visit])
        return replace(self, assumed=events, parameters=parameters, options=options).checked(self.notes)

    def compare(
        self, formula: AnalysisModel = None, *, strategies: Sequence[str] | None = None, **options: Any
    ) -> pd.DataFrame:
        """Strategies side by side: `strategy`, then the columns of `contrasts`. It takes the options of `analyze`
        and of `contrasts`. By default, the strategies are `available_strategies`."""
        own, rest = _share_options("compare", options, Analysis.contrasts, "strategies")
        names = self.available_strategies if strategies is None else as_list(strategies)
        if not names:
            raise OptionError(f"strategies is empty. Choose from: {listing(NAMES)}.")
        each = [self if name == self.strategy else self.with_strategy(name) for name in names]
        tables = [imputed.analyze(formula, **own).contrasts(**rest) for imputed in each]
        return side_by_side([imputed.strategy for imputed in each], tables)

    @property
    def available_strategies(self) -> tuple[str, ...]:
        """Every strategy, but last-mean only if each event has a visit before it; and "by-subject" if that is used."""
        undefined = self.assumed.all_under("last-mean").without_last_mean(self.trial).any()
        names = [name for name in NAMES if not (undefined and name == "last-mean")]
        return tuple(dict.fromkeys([*names, self.strategy]))

    def cell_shifts(self, shifts: Array, shift_gaps: bool) -> Array:
        """From shifts by arm and visit to what is added to each subject's imputed outcomes: (n, K)."""
        return shifts[self.trial.arm] * (self.assumed.after | bool(shift_gaps))

    def checked(self, known: Sequence[str] = ()) -> "Imputed":
        """Raise now what would fail at the first analysis, and warn of the notes that are not known yet."""
        _ = self.filler
        for note in self.notes:
            if note not in known:
                warnings.warn(note, FollowupWarning, stacklevel=4)
        return self

    @cached_property
    def _grid(self) -> pd.DataFrame:
        return grid_table(self.trial)

    def _shown(self) -> pd.DataFrame:
        return self.summary()


def _share_options(
    method: str, options: dict[str, Any], following: Any, *named: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options of `analyze`, and those of the method of Analysis that follows it."""
    own, rest = list(signature(Imputed.analyze).parameters)[1:], list(signature(following).parameters)[1:]
    for name in options:
        if name not in (*own, *rest):
            raise OptionError(f"{method} has no option {name!r}. {suggestion(name, [*named, *own, *rest])}")
    return {name: options[name] for name in own if name in options}, {
        name: options[name] for name in rest if name in options
    }
