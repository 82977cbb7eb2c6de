"""A design that users built themselves, restated as a table and a formula so that one path serves both."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from followup.design.formula import quote
from followup.errors import DataError, OptionError


def arrays_as_table(y: Any, X: Any, terms: Sequence[str] | None, structure: str) -> tuple[str, pd.DataFrame]:
    """`y` is (n, K) with NaN at missed visits and `X` is (n, K, p); or (n,) and (n, p) for ordinary regression."""
    if terms is None and isinstance(X, pd.DataFrame):
        terms = [str(name) for name in X.columns]
    try:
        y, X = (np.ma.filled(np.ma.asarray(array, dtype=float), np.nan) for array in (y, X))
    except (TypeError, ValueError):
        raise DataError("Give a formula as text and a table, or else y and X as arrays of numbers.") from None
    if y.ndim not in (1, 2) or X.shape[:-1] != y.shape or X.size == 0:
        raise DataError(f"y must have shape (n, K) and X shape (n, K, p), but they have {y.shape} and {X.shape}.")
    p = X.shape[-1]
    names = [f"x{index + 1}" for index in range(p)] if terms is None else [str(name) for name in terms]
    if len(set(names)) != p or len(names) != p or any("`" in name or not name for name in names):
        raise OptionError(f"terms must give {p} different names without backticks, one for each column of X.")
    outcome, visit, subject = (_unused(name, names) for name in ("y", "visit", "subject"))
    table = dict(zip(names, X.reshape(-1, p).T, strict=True)) | {outcome: y.ravel()}
    # A column of ones that is called Intercept is the formula's own intercept, and keeps that name.
    has_intercept = names[0] == "Intercept" and bool((X[..., 0] == 1)[~np.isnan(y)].all())
    formula = f"{outcome} ~ " + " + ".join([str(int(has_intercept)), *map(quote, names[has_intercept:])])
    if y.ndim == 2:
        table[subject], table[visit] = np.indices(y.shape).reshape(2, -1) + 1
        formula += f" + {structure}({visit} | {subject})"
    return formula, pd.DataFrame(table, copy=False)


def _unused(name: str, taken: Sequence[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name
