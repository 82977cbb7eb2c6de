"""Summarize draws, and say when the chains behind a summary cannot be trusted."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from followup.bayes.diagnostics import diagnose
from followup.errors import DataError, FollowupWarning, check_level, listing
from followup.linalg import Array

MAX_RHAT = 1.01
MIN_EFFECTIVE_DRAWS = 400
BLOCK = 1 << 21  # draws held at a time
DIAGNOSTICS = ("mcse", "rhat", "ess_bulk", "ess_tail")
_PACKAGE = str(Path(__file__).parents[1])

Columns = dict[str, Array]


def summarize(x: Any, *, level: float = 0.95) -> pd.DataFrame:
    """Summarize any function of the draws, such as `post["Treat"] + 8 * post["Treat:week"]`.

    `x` is an array (chain, draw, ...), or a mapping of names to such arrays. The columns are those of
    `Posterior.summary`. Draws that show no convergence give a FollowupWarning.
    """
    check_level(level)
    names: list[str] = []
    parts = []
    for name, values in x.items() if isinstance(x, Mapping) else [("value", x)]:
        diagnostics = diagnose(values)  # also refuses what is not draws
        draws = np.atleast_2d(np.asarray(values, dtype=float))
        names += [f"{name}[{','.join(map(str, at))}]" if at else str(name) for at in np.ndindex(draws.shape[2:])]
        stacked = np.moveaxis(draws.reshape(*draws.shape[:2], -1), 2, 0)
        parts.append(locate(stacked, level) | _named(diagnostics))
    if not parts:
        raise DataError("There are no draws to summarize.")
    columns = join(parts)
    return with_notes(pd.DataFrame({"term": names} | columns), convergence_notes(names, columns))


def locate(draws: Array, level: float) -> Columns:
    """Mean, sd, median and central interval of draws (quantity, chain, draw)."""
    size = draws.shape[1] * draws.shape[2]
    ordered = np.sort(draws.reshape(len(draws), size), axis=1)  # faster than selecting three quantiles
    ordered[np.isnan(ordered[:, -1])] = np.nan
    with np.errstate(all="ignore"):
        columns = {"mean": ordered.mean(axis=1)}
        columns["mean"] = np.where(ordered[:, 0] == ordered[:, -1], ordered[:, 0], columns["mean"])
        unit = np.maximum(ordered[:, -1] - ordered[:, 0], np.finfo(float).tiny)  # keeps the squares in range
        centred = (ordered - columns["mean"][:, None]) / unit[:, None]
        columns["sd"] = unit * np.sqrt(np.einsum("qs,qs->q", centred, centred) / (size - 1))
        for name, probability in (("median", 0.5), ("lower", (1 - level) / 2), ("upper", (1 + level) / 2)):
            below, weight = divmod((size - 1) * probability, 1)
            low, high = ordered[:, int(below)], ordered[:, min(int(below) + 1, size - 1)]
            columns[name] = np.where((low == high) | (weight == 0), low, (1 - weight) * low + weight * high)
    return columns


def judge(draws: Array) -> Columns:
    """The diagnostics of draws (quantity, chain, draw)."""
    return _named(diagnose(np.moveaxis(draws, 0, 2)))


def _named(diagnostics: Any) -> Columns:
    values = diagnostics.mcse_mean, diagnostics.rhat, diagnostics.ess_bulk, diagnostics.ess_tail
    return {name: np.ravel(value) for name, value in zip(DIAGNOSTICS, values, strict=True)}


def join(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def in_blocks(count: int, draws_each: int, work: Callable[[slice], Columns]) -> Columns:
    """Work through `count` quantities a few at a time, so that memory does not grow with their number."""
    step = max(1, BLOCK // draws_each)
    return join([work(slice(start, start + step)) for start in range(0, max(count, 1), step)])


def convergence_notes(names: Sequence[str], columns: Mapping[str, Array], judged: Array | None = None) -> list[str]:
    """A sentence for each way in which the quantities fail. `judged` masks those to look at."""
    judged = np.ones(len(names), dtype=bool) if judged is None else judged
    rhat = columns["rhat"]
    effective = np.fmin(columns["ess_bulk"], columns["ess_tail"])  # draws with many ties have no tail ESS

    def worst_first(failed: Array, badness: Array) -> tuple[Array, str]:
        rows = np.flatnonzero(failed & judged)
        rows = rows[np.argsort(-badness[rows], kind="stable")]
        return rows, listing((names[row] for row in rows.tolist()), most=4)

    notes = []
    rows, which = worst_first(rhat > MAX_RHAT, rhat)
    if len(rows):
        worst = max(rhat[rows[0]], MAX_RHAT + 0.001)  # rounding must not show it at the limit
        notes.append(
            f"The chains have not converged: R-hat is above {MAX_RHAT} for {which} (at worst {worst:.3f}). "
            "Do not rely on these results; sample again with more warmup and draws."
        )
    rows, which = worst_first(np.isnan(rhat) | np.isnan(effective), rhat)
    if len(rows):
        notes.append(
            f"Convergence cannot be judged for {which}: R-hat or the effective sample size is undefined, because the "
            "draws are too few, constant or not finite. Do not rely on these results."
        )
    rows, which = worst_first(effective < MIN_EFFECTIVE_DRAWS, -effective)
    if len(rows):
        notes.append(
            f"There are too few effective draws for {which} (at worst {np.floor(effective[rows[0]]):.0f}, and "
            f"{MIN_EFFECTIVE_DRAWS} are needed), so intervals and probabilities are imprecise. "
            "Sample again with more draws."
        )
    return notes


def warn(notes: Iterable[str]) -> None:
    """Raise each note as a warning on the user's own line, however deep in the package it arose."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    for note in notes:
        warnings.warn(note, FollowupWarning, stacklevel=level)


def with_notes(table: pd.DataFrame, notes: Sequence[str]) -> pd.DataFrame:
    """Warn of the notes, and keep them in `table.attrs["notes"]`."""
    warn(notes)
    table.attrs["notes"] = tuple(notes)
    return table
