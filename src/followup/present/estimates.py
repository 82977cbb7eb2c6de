"""One way to ask a fit or a posterior for numbers."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from followup.design import Design, Estimands
from followup.errors import FollowupWarning
from followup.likelihood.result import Fit
from followup.linalg import Array
from followup.present.readings.quantities import Quantity


@contextmanager
def quietly() -> Iterator[None]:
    """Notes are written into the text, so they are not also raised as warnings."""
    with warnings.catch_warnings(action="ignore", category=FollowupWarning):
        yield


class Estimator:
    """`result` is a Fit or a Posterior."""

    def __init__(self, result: Any, level: float) -> None:
        self.result, self.level = result, level
        self.design: Design = result.design
        self.draws: int = 0 if isinstance(result, Fit) else result.n_draws
        self.source = "prior" if self.draws and result.settings.prior_only else "posterior"

    @property
    def name(self) -> str:
        return self.source.capitalize() if self.draws else f"{self.result.method.upper()} fit"

    def table(self, rows: Estimands, names: Sequence[str] = (), **testing: Any) -> pd.DataFrame:
        """A posterior's table has its notes in `attrs`, which call the rows by `names`. `testing` is for a fit."""
        if not self.draws:
            return self.result.table(rows, level=self.level, **testing)
        from followup.bayes.effects import effect_table

        if not names:
            return effect_table(self.result, rows, level=self.level, threshold=0.0)
        named = effect_table(self.result, replace(rows, labels=[("contrast", names)]), level=self.level, threshold=0.0)
        table, notes = (
            rows.table({str(name): named[name] for name in named.columns[1:]}),
            list(named.attrs.get("notes", ())),
        )
        for name in names:  # a phrase needs no brackets
            notes = [note.replace(f"[{name}]", name) for note in notes]
        table.attrs["notes"] = notes
        return table

    def quantities(self, table: pd.DataFrame, qualifier: str = "") -> list[Quantity]:
        return Quantity.of_rows(table, self.level, self.draws, self.source, qualifier)

    def multiples(self, L: Array) -> list[Quantity]:
        """For rows that are multiples of single coefficients, whose notes the result has already."""
        rows = Estimands([("row", range(len(L)))], L, np.zeros(len(L), dtype=np.intp), np.ones(len(L), dtype=bool))
        return self.quantities(self.table(rows))
