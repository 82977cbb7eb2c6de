"""`impute`: fill in missing outcomes under an assumption about what follows an intercurrent event."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

from followup.design import parse_formula
from followup.dropout.counterfactual import in_reference_arm
from followup.dropout.events import read_events
from followup.dropout.imputed import Imputed
from followup.dropout.plan import make_plan
from followup.dropout.strategies import NAMES
from followup.dropout.trial import read_trial
from followup.errors import FormulaError, OptionError, suggestion
from followup.linalg import one_blas_thread
from followup.tables import as_frame

_ARRAYS = "it needs the arm and the covariates by name. Give a formula and a table"
_REFUSED = {
    "missing": "it uses every observed outcome, and complete cases would leave nothing to impute",
    "weights": "a missed visit has no weight to impute it with. For a variance by arm, write us(visit | arm / subject)",
    "df": "that is chosen when the results are pooled. Give it to analyze",
    "vcov": "standard errors come from Rubin's rules or from resampling",
    "delta": "the same imputations serve any delta. Give it to analyze",
    "y": _ARRAYS,
    "X": _ARRAYS,
    "terms": _ARRAYS,
}


@one_blas_thread()
def impute(
    formula: str,
    data: Any,
    *,
    arm: str,
    reference: Any = None,
    strategy: str = "missing-at-random",
    events: Any = None,
    method: str = "bayes",
    imputations: int | None = None,
    resampling: str | None = None,
    resamples: int | None = None,
    strata: str | Sequence[str] | None = None,
    seed: int | None = None,
    prior: Any = None,
    warmup: int | None = None,
    thin: int | None = None,
    threads: int | None = None,
    visit_order: Sequence[Any] | None = None,
    structure: str | None = None,
    fallback: Sequence[str] | str = (),
    progress: bool | None = None,
    **others: Any,
) -> Imputed:
    """Impute the missing outcomes of a trial. Missed visits may have an empty outcome or no row.

    Args:
        formula: The imputation model, such as "change ~ baseline * visit + arm * visit + us(visit | subject)".
        data: A pandas or Polars frame with at most one row for each subject and visit.
        arm: The column with each subject's arm.
        reference: The control arm. Only missing-at-random and last-mean can do without, and then take the first.
        strategy: What follows an event: "missing-at-random", "jump-to-reference", "copy-reference",
            "copy-increments" or "last-mean".
        events: A table with the subject, the first visit affected (both named as in `data`) and optionally a
            `strategy` for each event. Subjects not in it have none. By default, the event is at the first visit
            of a subject's final run of missing outcomes.
        method: "bayes" for multiple imputation, or "conditional-mean" for one deterministic imputation.
        imputations: For "bayes"; by default 1,000.
        resampling: For "conditional-mean": "jackknife" (default) or "bootstrap".
        resamples: For the bootstrap; by default 1,000.
        strata: Columns within whose levels the bootstrap draws, besides the arm.
        seed: Fixes all random numbers. Without one, the result records the seed that it drew.
        prior, warmup, threads: As for `sample`.
        thin: Sweeps between kept draws; by default, as many as make the draws nearly independent.
        visit_order, structure, fallback: As for `fit`.
        progress: Whether long runs show a bar; by default, in a terminal or notebook.
    """
    for name, value in others.items():
        if name not in _REFUSED:
            raise OptionError(
                f"impute has no option {name!r}. {suggestion(name, list(signature(impute).parameters)[:-1])}"
            )
        if not (value is None or (name == "missing" and value == "available")):
            raise OptionError(f"impute does not take {name}, because {_REFUSED[name]}.")
    if not isinstance(arm, str):
        raise OptionError(f"arm takes the name of the column that holds each subject's arm, not {arm!r}.")
    by_method = {"imputations": imputations, "prior": prior, "warmup": warmup, "thin": thin, "threads": threads}
    by_method |= {"resampling": resampling, "resamples": resamples, "strata": strata}
    plan = make_plan(method, seed, structure, fallback, progress, **by_method)
    trial = read_trial(parse_formula(formula), as_frame(data), arm, reference, visit_order)
    assumed = read_events(trial, strategy, events)
    assumed.check(trial)
    inputs, _, _ = trial.on_grid(trial.given, trial.y)
    outcome = inputs.formula.outcome.name
    moved = in_reference_arm(trial, {name: column for name, column in inputs.columns.items() if name != outcome})
    if moved.keys().isdisjoint(inputs.formula.predictors):
        raise FormulaError(
            f"The imputation model does not depend on {arm!r}, so it would erase the difference between the arms. "
            f"Add {arm} * {trial.visit_name} to the formula."
        )
    options = {"arm": arm, "reference": reference, "strategy": NAMES[assumed.default], "method": method}
    options |= {"events": None if events is None else as_frame(events).copy(), "seed": plan.seed, **by_method}
    options |= {"visit_order": trial.given.visit_order, "structure": structure, "fallback": plan.fallback or None}
    stated = {name: value for name, value in options.items() if value is not None}
    return Imputed(trial, plan, assumed, inputs, moved, plan.find_parameters(trial, inputs, assumed), stated).checked()
