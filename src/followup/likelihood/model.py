"""A design together with its covariance structure: what `fit`, `sample` and `impute` start from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from followup.covariance import Structure, find_structure
from followup.design import Design, Inputs, build_design, parse_formula, read_inputs
from followup.design.arrays import arrays_as_table
from followup.errors import DataError, LimitError, OptionError, listing
from followup.linalg import Array

MAX_COVARIANCE_PARAMETERS = 2_000


@dataclass(frozen=True, eq=False)
class Model:
    """theta is (groups, structure.size), on the conditioned scale of design.basis."""

    design: Design
    structure: Structure  # with own times, it holds one schedule for each pattern

    @property
    def n_groups(self) -> int:
        return len(self.design.layout.groups)

    def pattern_covariances(self, theta: Array) -> Array:
        """The conditioned Sigma of each pattern: (..., G, K, K). Unobserved rows and columns mean nothing."""
        group = self.design.patterns.group
        if self.design.layout.own_times:
            return self.structure.matrix(theta[..., group, :])
        return self.structure.matrix(theta)[..., group, :, :]

    def schedule(self) -> tuple[tuple[Any, ...], Structure]:
        """The visits at which to report Sigma. With own times: K even steps from the first time to the last."""
        layout = self.design.layout
        if layout.times is None or not layout.own_times:
            return layout.visits, self.structure
        times = np.linspace(layout.times.min(), layout.times.max(), max(2, min(len(layout.visits), 10)))
        digits = 2 - int(np.floor(np.log10(times[1] - times[0])))
        times = times.round(digits)
        return tuple(times.tolist()), self.structure.at(times)


def formula_or_arrays(formula: Any, data: Any, y: Any, X: Any) -> tuple[Any, Any]:
    """Whichever pair was given, as the first two arguments of `prepare`."""
    if y is None and X is None:
        return formula, data
    if formula is not None or data is not None:
        raise OptionError("Give a formula and a table, or the arrays y and X, but not both.")
    return y, X


def prepare(
    formula: Any,
    data: Any,
    *,
    missing: str = "available",
    weights: str | None = None,
    visit_order: Sequence[Any] | None = None,
    terms: Sequence[str] | None = None,
    structure: str | None = None,
) -> Model:
    """From a formula and a table, or from y and X. `structure` takes the place of the formula's own."""
    if formula is None or data is None:
        raise OptionError("Give a formula and a table, or the arrays y and X.")
    if isinstance(data, str):
        raise OptionError("The formula comes first, and then the table. To read a file, use followup.read(path).")
    if not isinstance(formula, str):
        formula, data = arrays_as_table(formula, data, terms, find_structure(structure or "us").name)
    elif terms is not None:
        raise OptionError("terms names the columns of an array X. A formula names its own terms.")
    parsed = parse_formula(formula)
    if parsed.covariance is not None:
        find_structure(parsed.covariance.structure)
    inputs = read_inputs(parsed, data, weights=weights, visit_order=visit_order)
    return build_model(inputs, missing=missing, structure=structure)


def build_model(inputs: Inputs, *, missing: str = "available", structure: str | None = None) -> Model:
    term = inputs.formula.covariance
    if term is None and structure is not None:
        raise OptionError(f"The structure {structure} needs a covariance term, such as us(visit | subject).")
    kind = find_structure(structure or (term.structure if term else "us"))
    if term and kind.continuous and not all(isinstance(visit, int | float) for visit in inputs.visit.levels):
        raise DataError(
            f"{kind.name} needs times as numbers, but {term.visit!r} holds {listing(inputs.visit.levels, most=3)}. "
            "Name a numeric column, such as the day or week."
        )
    design = build_design(inputs, missing=missing, continuous=kind.continuous)
    layout = design.layout
    if kind.needs_order:
        layout.require_order(kind.name)
    times = layout.times if kind.continuous and layout.times is not None else layout.positions
    model = Model(design, kind(times[design.patterns.example] if layout.own_times else times))
    if (size := model.n_groups * model.structure.size) > MAX_COVARIANCE_PARAMETERS:
        raise LimitError(
            f"{kind.name} in {model.n_groups:,} groups has {size:,} covariance parameters; the limit is "
            f"{MAX_COVARIANCE_PARAMETERS:,}. Use fewer groups or a simpler structure."
        )
    return model
