"""Read the tables of fits, posteriors and imputations alike."""

from typing import Any

import pandas as pd

from followup.linalg import Array
from followup.present.numbers import percent
from followup.present.plot.sheet import Sheet


def is_posterior(result: Any) -> bool:
    """Told without the class, whose import would load the samplers for a figure of a fit."""
    return hasattr(type(result), "n_draws")


def numbers(result: Any, table: pd.DataFrame) -> Array:
    """(row, 3): the estimate or posterior mean, and the ends of its interval."""
    return table[["mean" if is_posterior(result) else "estimate", "lower", "upper"]].to_numpy(dtype=float)


def interval_name(result: Any, level: float) -> str:
    kind = "confidence" if not is_posterior(result) else "prior" if result.settings.prior_only else "credible"
    return f"{percent(level)} {kind} interval"


def draws_name(post: Any) -> str:
    return "prior" if post.settings.prior_only else "posterior"


def note_convergence(sheet: Sheet, result: Any) -> None:
    """A figure travels without the warnings that came with it."""
    if is_posterior(result) and not result.converged:
        sheet.note("The chains have not converged, or are too short. Do not rely on these results.")
