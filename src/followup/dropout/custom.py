"""The user's own analysis, called once for each completed data set."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from followup.design import Estimands, Exclusions
from followup.dropout.analyzers import NOT_LINEAR
from followup.dropout.export import completed_table, grid_table
from followup.dropout.filling import Filler
from followup.dropout.outcomes import is_linear
from followup.dropout.pooling import Replicates
from followup.errors import OptionError
from followup.linalg import Array
from followup.progress import progress_bar

Labels = list[tuple[str, Any]]
RESULTS = ("estimate", "std_error", "df")
EXPECTED = (
    "The analysis function must return (estimate, std_error), optionally with df; or a mapping of names to such "
    "tuples; or a table with label columns and then estimate, std_error and optionally df."
)


@dataclass(frozen=True, eq=False)
class FunctionAnalyzer:
    filler: Filler
    function: Callable[[pd.DataFrame], Any]
    grid: pd.DataFrame
    progress: bool | None
    kind = "function"
    linear = False

    @property
    def exclusions(self) -> Exclusions:
        return self.filler.trial.exclusions

    def call(self, index: int, completed: Array) -> tuple[Labels, Array]:
        trial, resamples = self.filler.trial, self.filler.parameters.resamples
        table = completed_table(trial, self.grid, completed[None], np.array([index + 1]))
        if resamples is not None and index:
            members, K = resamples.members(index), len(trial.visits)
            table = table.take((members[:, None] * K + np.arange(K)).ravel()).reset_index(drop=True)
            if resamples.drawn is not None:  # a subject who is drawn twice is two subjects
                table[trial.subject_name] = np.repeat(np.arange(1, len(members) + 1), K)
        return _read(self.function(table))

    def run(self, shift: Array) -> Replicates:
        imputing, results = self.filler.seed is not None, []
        with progress_bar("Analyzing", self.filler.size, self.progress) as advance:
            for index, completed in enumerate(self.filler.each(shift)):
                labels, values = self.call(index, completed)
                if not index:
                    first = labels
                if labels != first:
                    raise OptionError(f"The analysis function must return the same rows for data set {index + 1} too.")
                estimate, std_error, df = values
                usable = np.isfinite(std_error) & (std_error >= 0)
                if not np.isfinite(estimate).all() or (imputing and not (usable & (df > 0)).all()):
                    raise OptionError(
                        f"For data set {index + 1}, the analysis function gave the estimate {estimate} with standard "
                        f"error {std_error} and df {df}. Pooling needs a number for each, from every data set."
                    )
                results.append(values)
                advance(index + 1)
        estimate, std_error, df = np.moveaxis(np.array(results), 1, 0)
        m = estimate.shape[1]
        rows = Estimands(first, np.eye(m), np.zeros(m, dtype=np.intp), np.ones(m, dtype=bool))
        return Replicates(rows, estimate, std_error**2, df.mean(axis=0))


def prepare_function(
    filler: Filler, function: Callable[[pd.DataFrame], Any], progress: bool | None
) -> FunctionAnalyzer:
    trial = filler.trial
    analyzer = FunctionAnalyzer(filler, function, grid_table(trial), progress)
    if filler.seed is None:
        means = filler.one(0, np.zeros(trial.y.shape))
        if not is_linear(trial, means, lambda completed: analyzer.call(0, completed)[1][0]):
            raise OptionError(NOT_LINEAR.format("this function"))
    return analyzer


def _read(result: Any) -> tuple[Labels, Array]:
    """The labels, and the estimates, standard errors and df: (3, m)."""
    if isinstance(result, Mapping | pd.DataFrame) and not len(result):
        raise OptionError(f"{EXPECTED} It returned no row.")
    try:
        if isinstance(result, Mapping | pd.Series) and "estimate" in result:
            result = pd.DataFrame({name: np.atleast_1d(value) for name, value in result.items()})
        if isinstance(result, pd.DataFrame):
            leading = result.columns[: list(result.columns).index("estimate")]
            labels = [(name, result[name].tolist()) for name in leading if name not in RESULTS]
            columns = zip(RESULTS, (np.nan, np.nan, np.inf), strict=True)
            values = np.array([result.get(name, np.full(len(result), absent)) for name, absent in columns], dtype=float)
            return labels or [("term", result.index.tolist())], values
        if isinstance(result, pd.Series) and not isinstance(result.index, pd.RangeIndex):
            result = dict(result.items())  # estimates by arm or visit must not pass for (estimate, std_error)
        named = result if isinstance(result, Mapping) else {"estimate": result}
        rows = [np.atleast_1d(np.asarray(row, dtype=float)) for row in named.values()]
        values = np.array([[*row, *(np.nan, np.nan, np.inf)[len(row) :]] for row in rows]).reshape(len(rows), 3)
        return [("term", list(named))], values.T
    except (TypeError, ValueError):
        raise OptionError(f"{EXPECTED} It returned a {type(result).__name__} that is none of these.") from None
