"""`fit`: REML or ML for the mixed model for repeated measures."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from followup.covariance import find_structure
from followup.errors import ConvergenceError, FollowupWarning, as_list
from followup.likelihood.inference import Inference, check_methods
from followup.likelihood.model import Model, build_model, formula_or_arrays, prepare
from followup.likelihood.objective import Objective
from followup.likelihood.optimize import maximize
from followup.likelihood.result import Fit
from followup.linalg import Array, one_blas_thread

Result = TypeVar("Result")


@one_blas_thread()
def fit(
    formula: Any = None,
    data: Any = None,
    *,
    method: str = "reml",
    missing: str = "available",
    df: str = "satterthwaite",
    vcov: str = "model",
    weights: str | None = None,
    visit_order: Sequence[Any] | None = None,
    structure: str | None = None,
    fallback: Sequence[str] | str = (),
    y: Any = None,
    X: Any = None,
    terms: Sequence[str] | None = None,
) -> Fit:
    """Fit y_i ~ Normal(X_i beta, Sigma) to a long table, or to arrays y (n, K) and X (n, K, p).

    Args:
        formula: Such as "change ~ arm * visit + us(visit | subject)". Without a covariance term it is
            an ordinary regression.
        data: A pandas or Polars frame with a row for each subject and visit.
        method: "reml" or "ml".
        missing: "available" uses every observed outcome; "complete" only subjects with all visits.
        df: "satterthwaite", "kenward-roger", "between-within" or "residual".
        vcov: "model", or a sandwich: "cr0", "cr2" or "cr3".
        weights: The name of a column; a row's variance is divided by its weight.
        visit_order: The visits from first to last, where their labels do not show it.
        structure: A covariance structure to use in place of the formula's; "us" for arrays.
        fallback: Structures to try in turn if the first does not converge.
        terms: Names for the columns of X.
    """
    check_methods(method, df, vcov)
    formula, data = formula_or_arrays(formula, data, y, X)
    fallback = check_fallback(fallback)
    model = prepare(
        formula, data, missing=missing, weights=weights, visit_order=visit_order, terms=terms, structure=structure
    )
    fitted, failures = first_to_converge(
        model, fallback, lambda tried: fit_model(tried, method=method, df=df, vcov=vcov)
    )
    result = replace(fitted, failures=failures, fallback=fallback)
    for note in result.notes:
        warnings.warn(note, FollowupWarning, stacklevel=3)
    return result


def fit_model(
    model: Model, *, method: str = "reml", df: str = "satterthwaite", vcov: str = "model", start: Array | None = None
) -> Fit:
    """Fit a prepared model, from the theta in `start` if one is given. Notes are not raised as warnings."""
    check_methods(method, df, vcov)
    return Fit(Inference(maximize(Objective(model, method == "reml"), start), df, vcov))


def check_fallback(fallback: Sequence[str] | str | None) -> tuple[str, ...]:
    return tuple(find_structure(name).name for name in as_list(fallback))


def first_to_converge(
    model: Model, fallback: Sequence[str], attempt: Callable[[Model], Result]
) -> tuple[Result, tuple[tuple[str, str], ...]]:
    """The first attempt that succeeds, and the structures that failed before it with their reasons."""
    failures: list[tuple[str, str]] = []
    for following in [*fallback, None]:
        try:
            return attempt(model), tuple(failures)
        except ConvergenceError as error:
            if not fallback:
                raise
            failures.append((model.structure.name, str(error)))
        if following is not None:
            model = build_model(model.design.inputs, missing=model.design.missing, structure=following)
    reasons = " ".join(reason.partition(" Try a simpler")[0] for _, reason in failures)
    raise ConvergenceError(f"No structure converged. {reasons} Use fewer terms or visits.")
