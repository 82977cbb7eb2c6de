"""Linear functions L @ beta with their labels: coefficients, least-squares means and contrasts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from followup.design.design import Design
from followup.design.factors import find_level
from followup.design.grid import reference_grid
from followup.errors import OptionError, as_list
from followup.linalg import Array

MAX_CONTRASTS = 100_000
Names = str | Sequence[str]


@dataclass(frozen=True, eq=False)
class Estimands:
    labels: Sequence[tuple[str, Sequence[Any]]]  # the leading columns of the result table
    L: Array  # (m, p)
    family: Array  # (m,) rows with one value share their level of `by`
    estimable: Array  # (m,) bool

    def table(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        """The labels beside the results. A label that is named like a result gets a trailing underscore."""
        table: dict[str, Any] = {}
        for name, values in self.labels:
            while name in columns or name in table:
                name += "_"
            table[name] = list(values)
        return pd.DataFrame(table | dict(columns))


def coefficients(design: Design) -> Estimands:
    """Beside aliased terms, the others are estimated as if those were left out of the formula."""
    p = design.model.size
    estimable = np.zeros(p, dtype=bool)
    estimable[design.basis.kept] = True
    return Estimands([("term", design.terms)], np.eye(p), np.zeros(p, dtype=np.intp), estimable)


def means(
    design: Design,
    variable: Names,
    *,
    by: Names | None = None,
    weights: str = "equal",
    at: Mapping[str, Any] | None = None,
) -> Estimands:
    focal = as_list(variable)
    grid = reference_grid(design, focal + as_list(by), weights, at)
    family = np.arange(len(grid.L)) // grid.cells_of(focal)
    labels = [(name, grid.labels(name)) for name in grid.values]
    return Estimands(labels, grid.L, family, design.basis.estimable(grid.L))


def contrasts(
    design: Design,
    variable: Names,
    *,
    by: Names | None = None,
    reference: Any = None,
    pairwise: bool = False,
    weights: str = "equal",
    at: Mapping[str, Any] | None = None,
) -> Estimands:
    """Each level minus the reference (by default the first), or each later level minus each earlier one."""
    focal, strata = as_list(variable), as_list(by)
    grid = reference_grid(design, focal + strata, weights, at)
    size, owner = grid.cells_of(focal), ", ".join(focal)
    entries = list(zip(*(grid.labels(name)[:size] for name in focal), strict=True))
    levels = [entry[0] if len(entry) == 1 else " ".join(map(str, entry)) for entry in entries]
    if size < 2:
        raise OptionError(f"A contrast needs two levels of {owner or 'a variable'}, but there is only one.")
    if pairwise and reference is not None:
        raise OptionError("Give either a reference or pairwise=True, not both.")
    if pairwise and len(grid.L) * (size - 1) > 2 * MAX_CONTRASTS:
        raise OptionError(f"That is more than {MAX_CONTRASTS:,} contrasts. Choose fewer levels with at=.")
    base = 0 if reference is None else find_level(reference, levels, owner)
    pairs = list(combinations(range(size), 2)) if pairwise else [(base, i) for i in range(size) if i != base]
    shown = [f"({level})" if "-" in str(level) else str(level) for level in levels]
    cube = grid.L.reshape(-1, size, design.model.size)
    minus, plus = np.array(pairs).T
    L = (cube[:, plus] - cube[:, minus]).reshape(-1, design.model.size)
    family = np.repeat(np.arange(len(cube)), len(pairs))
    labels: list[tuple[str, Sequence[Any]]] = [("contrast", [f"{shown[b]} - {shown[a]}" for a, b in pairs] * len(cube))]
    labels += [(name, [value for value in grid.labels(name)[::size] for _ in pairs]) for name in strata]
    return Estimands(labels, L, family, design.basis.estimable(L))
