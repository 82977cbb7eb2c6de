"""`fit_many`: one right-hand side for many outcome columns."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from followup.design import Formula, parse_formula
from followup.design.arithmetic import check_text
from followup.design.columns import read_column
from followup.design.estimands import Names
from followup.errors import (
    DataError,
    FollowupWarning,
    FormulaError,
    LimitError,
    OptionError,
    as_list,
    check_choice,
    listing,
)
from followup.likelihood.intervals import t_columns
from followup.linalg import Array, one_blas_thread
from followup.simulation import discoveries
from followup.simulation.fitter import Fitter
from followup.simulation.parallel import check_workers, run_all
from followup.simulation.questions import NOT_ESTIMABLE, Answer, Question, free_names, line_up
from followup.simulation.settings import MAX_RESULTS, stated_options
from followup.simulation.shared_design import COUNTS, F_TEST, OutcomeFitter, share_design
from followup.tables import as_frame, require_columns


@one_blas_thread()
def fit_many(
    formula: str,
    data: Any,
    outcomes: Sequence[str] | str,
    *,
    contrasts: Names | None = None,
    means: Names | None = None,
    anova: bool = False,
    by: Names | None = None,
    reference: Any = None,
    pairwise: bool = False,
    at: Mapping[str, Any] | None = None,
    mean_weights: str = "equal",
    level: float = 0.95,
    alternative: str = "two-sided",
    fdr: str = "bh",
    fdr_over: str = "outcomes",
    method: str = "reml",
    missing: str = "available",
    df: str = "satterthwaite",
    vcov: str = "model",
    weights: str | None = None,
    visit_order: Sequence[Any] | None = None,
    structure: str | None = None,
    fallback: Sequence[str] | str = (),
    workers: int | None = None,
    client: Any = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Fit one model to each of many outcomes, each on the rows where it was observed.

    The table has the columns of `Fit.coefficients` (or of contrasts, means or anova) for each outcome, with q_value
    (the false-discovery rate), subjects, observations, note, and the reason why a row has no result.

    Args:
        formula: Such as "~ arm * visit + us(visit | subject)". A left side transforms each outcome: "log(y) ~ ...".
        outcomes: Column names, or a pattern such as "protein_*".
        contrasts, means: A variable, to get its contrasts or means in place of the coefficients. `by`, `reference`,
            `pairwise` and `at` are those of `Fit.contrasts`, and `mean_weights` is its `weights`.
        anova: Give type III tests of the terms instead.
        fdr: "bh" (Benjamini-Hochberg) or "by" (Benjamini-Yekutieli, for any dependence).
        fdr_over: "outcomes" adjusts each term or contrast over the outcomes; "all" over the whole table.
        workers: Local processes. By default all cores are used if the job is long enough to gain.
        client: A Dask client, or the address of a scheduler.

    The other options are those of `fit`.
    """
    stated = stated_options(fit_many, locals())
    check_workers(workers, client)
    check_choice("fdr", fdr, discoveries.METHODS)
    check_choice("fdr_over", fdr_over, ("outcomes", "all"))
    t_columns(*np.ones((3, 1)), level=level, alternative=alternative)  # refuses bad options before the long run
    question = Question(contrasts, means, by, reference, pairwise, at, mean_weights)
    if anova and not (question.is_coefficients and alternative == "two-sided"):
        raise OptionError("anova gives F tests of the terms. It takes no contrasts, means or alternative.")
    fitter = Fitter(method, missing, df, vcov, structure, fallback)  # type: ignore[arg-type]
    frame = as_frame(data).copy(deep=False)
    origin = {name: frame.attrs[name] for name in ("source", "to_long") if name in frame.attrs}
    frame.attrs = {}  # pandas would copy them, with a label for every column, each time that a column is taken
    parsed, stand_in = _parse(formula, frame)
    term = parsed.covariance
    in_model = {*parsed.predictors, weights, *([term.visit, term.subject, term.group] if term else [])}
    in_model |= set(parsed.outcome.variables) - {stand_in}
    if stand_in in in_model:
        raise FormulaError(
            f"{stand_in!r} stands for each outcome, so the right side cannot use it. Rename it on the left."
        )
    names = _choose(outcomes, frame, in_model)
    columns = [_read(frame[name], in_model) for name in names]
    shared = share_design(parsed, stand_in, frame, columns, fitter, weights=weights, visit_order=visit_order)
    work = OutcomeFitter.of(shared, None if anova else question)
    if (size := len(names) * len(work.keys)) > MAX_RESULTS:
        raise LimitError(f"The table would have {size:,} rows; the limit is {MAX_RESULTS:,}. Ask for fewer.")
    answers = run_all(work, columns, workers=workers, client=client, progress=progress, description="Fitting")
    values = line_up(answers, work.keys, work.width)
    if anova:
        results = dict(zip(F_TEST, np.moveaxis(values, 2, 0), strict=False))
    else:
        results = t_columns(*np.moveaxis(values, 2, 0)[:3], level=level, alternative=alternative)
    results["q_value"] = discoveries.false_discovery_rates(results["p_value"], fdr, fdr_over == "all")
    counts = np.fmax.reduce(values[..., -len(COUNTS) :], axis=1)  # also for rows that an outcome lacks
    results |= {name: np.repeat(count, len(work.keys)) for name, count in zip(COUNTS, counts.T, strict=True)}
    table = _tidy(names, work, answers, results)
    call = {"formula": formula, "outcomes": outcomes if isinstance(outcomes, str) else tuple(names), **stated}
    table.attrs |= origin | {"fit_many": call}
    for note in table.attrs["notes"]:
        warnings.warn(note, FollowupWarning, stacklevel=3)
    return table


def _parse(formula: str, frame: pd.DataFrame) -> tuple[Formula, str]:
    """The formula, and the name on its left that stands for each outcome."""
    check_text(formula, "formula")
    if "~" not in formula or formula.lstrip().startswith("~"):
        formula = f"`{free_names(['outcome'], list(frame.columns))[0]}` ~ {formula.lstrip().removeprefix('~')}"
    parsed = parse_formula(formula)
    names = parsed.outcome.variables
    candidates = names if len(names) == 1 else [name for name in names if name not in frame.columns]
    if len(candidates) != 1:
        raise FormulaError(
            f"One name in {parsed.outcome.name} must stand for each outcome, and be no column of the table, "
            'as y in "I(y - baseline) ~ ...".'
        )
    return parsed, candidates[0]


def _choose(outcomes: Any, frame: pd.DataFrame, in_model: set[Any]) -> list[str]:
    if isinstance(outcomes, str) and outcomes not in frame.columns:
        names = [name for name in frame.columns if fnmatchcase(str(name), outcomes) and name not in in_model]
        if not names:
            raise DataError(f"No outcome column matches {outcomes!r}. The table has {listing(frame.columns)}.")
    else:
        names = as_list(outcomes)
    if not names:
        raise OptionError('outcomes takes a list of column names, or a pattern such as "protein_*".')
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise OptionError(f"There are two outcomes named {listing(map(repr, twice))}. Name each once.")
    require_columns(frame, names)
    return names


def _read(column: pd.Series, in_model: set[Any]) -> Array | str:
    """An outcome's numbers, or the reason why it cannot be one."""
    if column.name in in_model:
        return f"The model itself uses {column.name!r}, so it cannot be an outcome."
    try:
        return np.asarray(read_column(column, "number"))
    except DataError as error:
        return str(error)


def _tidy(names: list[str], work: OutcomeFitter, answers: list[Answer], results: dict[str, Array]) -> pd.DataFrame:
    """`results` holds arrays (outcomes, keys)."""
    lacking = np.isnan(results["p_value"])
    reasons = np.array([answer.reason or NOT_ESTIMABLE for answer in answers], dtype=object)
    table: dict[str, Any] = {"outcome": np.repeat(np.array(names, dtype=object), len(work.keys))}
    labels = free_names(work.labels, ["outcome", *results, "reason", "note"])
    table |= {
        name: list(values) * len(names) for name, values in zip(labels, zip(*work.keys, strict=True), strict=True)
    }
    table |= {name: values.ravel() for name, values in results.items()}
    table["reason"] = np.where(lacking, reasons[:, None], "").ravel()
    table["note"] = np.repeat(np.array([answer.note for answer in answers], dtype=object), len(work.keys))
    frame = pd.DataFrame(table).astype(dict.fromkeys(COUNTS, "Int64"))
    flagged: dict[str, Any] = {
        "have rows without a result; see the column reason": lacking.any(axis=1),
        "have a note; see the column note": [bool(answer.note) for answer in answers],
    }
    frame.attrs["notes"] = tuple(
        f"{np.sum(flags):,} of {len(names):,} outcomes {text}: {listing(compress(names, flags), most=5)}."
        for text, flags in flagged.items()
        if np.any(flags)
    )
    return frame
