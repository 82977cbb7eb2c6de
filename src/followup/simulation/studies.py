"""`study`: simulate a trial many times, analyse each, and see how the analysis does."""

import inspect
import secrets
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from followup.design import Formula, parse_formula, read_inputs
from followup.design.estimands import Names
from followup.errors import (
    DataError,
    FollowupWarning,
    LimitError,
    OptionError,
    check_choice,
    check_count,
    listing,
    suggestion,
)
from followup.linalg import Array, one_blas_thread, read_only
from followup.simulation.analyses import COLUMNS, Analysis, ByFit, ByFunction, ByPosterior, Rule
from followup.simulation.fitter import Fitter
from followup.simulation.parallel import check_workers, run_all
from followup.simulation.questions import NOT_ESTIMABLE, Answer, Key, Question, Targets, free_names, line_up, spelled
from followup.simulation.replicates import Replicator
from followup.simulation.result import RESERVED, Study
from followup.simulation.settings import MAX_RESULTS, check_seed, check_switch, numbers, stated_options
from followup.simulation.simulating import as_source
from followup.simulation.source import Source
from followup.simulation.truth import Truth, find_truth

MAX_SIZES = 100


@one_blas_thread()
def study(
    trial: Any,
    formula: str | None = None,
    *,
    analysis: str | Callable[..., Any] = "fit",
    n: Any = None,
    replicates: int = 1000,
    seed: int | None = None,
    contrasts: Names | None = None,
    means: Names | None = None,
    coefficients: bool = False,
    by: Names | None = None,
    reference: Any = None,
    pairwise: bool = False,
    at: Mapping[str, Any] | None = None,
    mean_weights: str = "equal",
    truth: Any = None,
    level: float = 0.95,
    alternative: str = "two-sided",
    margin: float = 0.0,
    workers: int | None = None,
    client: Any = None,
    progress: bool | None = None,
    **options: Any,
) -> Study:
    """Bias, standard errors, coverage and power of an analysis, over many simulated trials.

    Args:
        trial: A Trial, a FittedTrial or a Fit.
        formula: The model of the analysis. With a function, it only serves to find the true values.
        analysis: "fit", "sample", or a function of one trial's table (and of `seed`, if it has that parameter)
            that returns a table or dict: labels, then any of estimate, std_error, df, p_value, lower, upper, success.
        n: A sample size as the trial takes it, or a list of them.
        contrasts, means, coefficients: What to estimate; by default the contrasts of the arms at each visit.
            `by`, `reference`, `pairwise` and `at` are those of `Fit.contrasts`, and `mean_weights` is its `weights`.
        truth: A true value, or one for each estimand, in place of those that the trial implies.
        level, alternative, margin: A replicate is a success if its interval at `level` lies beyond `margin`.
        workers: Local processes. By default all cores are used if the job is long enough to gain.
        client: A Dask client, or the address of a scheduler.
        options: Those of `fit`, with adjust and family; or those of `sample`.
    """
    stated = stated_options(study, locals())
    check_workers(workers, client)
    check_count("replicates", replicates)
    check_seed(seed)
    check_switch("coefficients", coefficients)
    seed = secrets.randbits(32) if seed is None else int(seed)
    rule, sources = Rule(level, alternative, margin), _sources(trial, n)
    if not callable(analysis):
        check_choice("analysis", analysis, ("fit", "sample"))
    _check_options(analysis, options)
    parsed, implied = None if formula is None else parse_formula(formula), None
    if parsed is None and not callable(analysis):
        raise OptionError('A study needs the formula of its analysis, such as "y ~ arm * visit + us(visit | subject)".')
    if coefficients and (contrasts is not None or means is not None):
        raise OptionError("Ask for one of contrasts, means and coefficients.")
    if parsed is not None and contrasts is None and means is None and not coefficients:
        contrasts, by = _arms_by_visit(sources[0], parsed, by)
    question = Question(contrasts, means, by, reference, pairwise, at, mean_weights)
    if parsed is not None:
        implied = find_truth(sources, parsed, question, options.get("structure"))
    elif not question.is_coefficients:
        raise OptionError("contrasts and means need a formula. Without one, the function's rows are reported.")
    if (size := replicates * len(sources) * (len(implied.targets.keys) if implied else 1)) > MAX_RESULTS:
        raise LimitError(f"That is {size:,} results (replicates x sizes x estimands); the limit is {MAX_RESULTS:,}.")
    if callable(analysis):
        analyses: tuple[Analysis, ...] = (ByFunction(analysis, rule),) * len(sources)
    else:
        assert parsed is not None and implied is not None
        _stated_truth(truth, implied.values)  # refused now, and not after the long run
        analyses = tuple(_analysis(analysis, source, parsed, implied.targets, rule, options) for source in sources)
    work, total = Replicator(sources, analyses, seed), replicates * len(sources)
    answers = run_all(work, range(total), workers=workers, client=client, progress=progress, description="Simulating")
    if implied is None or callable(analysis):
        labels, keys, true_values = _rows_of_function(answers, implied)
    else:
        labels, keys, true_values = implied.targets.labels, implied.targets.keys, implied.values
    described = (
        formula,
        stated | options | {"seed": seed},
        *_describe(analysis, options, rule),
        rule,
        seed,
        free_names(labels, RESERVED),
        keys,
    )
    result = Study(sources, *described, _stated_truth(truth, true_values), *_collect(answers, keys, len(sources)))
    for note in result.notes:
        warnings.warn(note, FollowupWarning, stacklevel=3)
    return result


def _sources(trial: Any, n: Any) -> tuple[Source, ...]:
    if trial is None:
        raise OptionError("A study needs a Trial or a fit to simulate from.")
    sizes = [n] if isinstance(n, Mapping | str) or not hasattr(n, "__len__") else n
    if not 0 < len(sizes) <= MAX_SIZES:
        raise LimitError(f"n takes 1 to {MAX_SIZES} sample sizes, not {len(sizes):,}.")
    sources = tuple(as_source(trial, {} if size is None else {"n": size}) for size in sizes)
    if len({source.sizes.sum() for source in sources}) < len(sources):
        raise OptionError("Two sizes in n have the same number of subjects in all. Run them as separate studies.")
    for source in sources:
        _ = source.mechanism  # calibrated here, and not again by each worker
    return sources


def _arms_by_visit(source: Source, formula: Formula, by: Names | None) -> tuple[str | None, Names | None]:
    if source.arm_column not in formula.predictors or len(source.arms) < 2:
        return None, by
    visits = [name for name in source.visit_columns if name in formula.predictors]
    # Beside `visit`, a formula may have `arm * week`. The contrast then changes with the week, and not with the visit.
    terms = [{name for part in term for name in part.variables} for term in formula.terms]
    visits.sort(key=lambda name: not any({name, source.arm_column} <= term for term in terms))
    return source.arm_column, visits[:1] if by is None else by


def _check_options(analysis: Any, options: Mapping[str, Any]) -> None:
    if analysis == "sample":
        from followup.bayes.sampling import sample

        own = {"formula", "data", "y", "X", "terms", "seed", "threads", "progress", "others"}
        known = [name for name in inspect.signature(sample).parameters if name not in own]
    else:
        known = [*(field.name for field in fields(Fitter)), "weights", "adjust", "family"]
    for name in options:
        if callable(analysis):
            raise OptionError(f"A study cannot pass {name} to a function. Use it inside the function.")
        if name not in known:
            offered = [*known, *list(inspect.signature(study).parameters)[:-1]]
            raise OptionError(f"A study by {analysis} has no option {name!r}. {suggestion(name, offered)}")


def _analysis(
    kind: str, source: Source, formula: Formula, targets: Targets, rule: Rule, options: dict[str, Any]
) -> Analysis:
    if kind == "sample":
        return ByPosterior(formula.text, options, targets, rule)
    rest = dict(options)
    adjust, family = rest.pop("adjust", None), rest.pop("family", "by")
    table = source.frame(source.draw(np.random.default_rng(0)))
    inputs = read_inputs(formula, table, weights=rest.pop("weights", None))
    return ByFit(inputs, Fitter(**rest), targets, rule, adjust, family)


def _describe(analysis: Any, options: Mapping[str, Any], rule: Rule) -> tuple[str, str]:
    """The analysis, and what counts as its success."""
    if callable(analysis):
        name = getattr(analysis, "__name__", None) or str(analysis)
        return name, f"as the analysis decides; without a test of its own, {rule}"
    shown = ({"method": "reml", "df": "satterthwaite"} if analysis == "fit" else {}) | dict(options)
    return f"{analysis}({', '.join(f'{name}={value!r}' for name, value in shown.items())})", str(rule)


def _rows_of_function(
    answers: Sequence[Answer], implied: Truth | None
) -> tuple[tuple[str, ...], tuple[Key, ...], Array]:
    """The rows that the function ever gave, and their truth where the formula's rows have the same labels."""
    given = dict.fromkeys((answer.labels, answer.keys) for answer in answers if answer.keys)
    if not given:
        raise DataError(f"The analysis failed in every replicate, first with: {answers[0].reason or 'no rows.'}")
    labels = next(iter(given))[0]
    if other := next((names for names, _ in given if names != labels), None):
        raise OptionError(f"The analysis labels its rows by {listing(labels)}, and also by {listing(other)}. Use one.")
    keys = tuple({spelled(key): key for _, keys in given for key in keys}.values())
    return labels, keys, np.full(len(keys), np.nan) if implied is None else implied.of_rows(labels, keys)


def _stated_truth(truth: Any, implied: Array) -> Array:
    if truth is None:
        return read_only(implied)
    stated = numbers("truth", truth)
    if stated.shape not in ((), implied.shape):
        raise OptionError(f"truth takes one number, or one for each of the {len(implied)} estimands.")
    return np.broadcast_to(stated, implied.shape)


def _collect(answers: Sequence[Answer], keys: Sequence[Key], sizes: int) -> tuple[Array, ...]:
    """The values, reasons and remarks, by size and replicate."""
    values = line_up(answers, keys, len(COLUMNS))
    # A row has failed if it lacks any number that the analysis gives in other replicates.
    lacking = np.isnan(values)
    failed = lacking.all(axis=2) | (lacking & ~lacking.all(axis=0)).any(axis=2)
    values[failed] = np.nan
    reasons = np.array([answer.reason or NOT_ESTIMABLE for answer in answers], dtype=object)
    remarks = np.array([answer.note for answer in answers], dtype=object)
    arrays = values, np.where(failed, reasons[:, None], ""), remarks
    return tuple(read_only(array.reshape(-1, sizes, *array.shape[1:]).swapaxes(0, 1)) for array in arrays)
