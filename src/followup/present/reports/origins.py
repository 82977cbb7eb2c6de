"""The table behind each result, and whether its file alone still gives it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from followup.design import Inputs, read_inputs
from followup.design.factors import Factor, spelling
from followup.errors import FollowupError
from followup.present.readers import imputation_of, sort_results
from followup.tables import read, to_long


@dataclass(frozen=True, eq=False)
class Origin:
    result: Any
    attrs: Mapping[Any, Any]
    inputs: Inputs | None = None  # the model's columns
    table: pd.DataFrame | None = None  # the whole table, where the result keeps it

    @property
    def source(self) -> Mapping[str, Any] | None:
        source = self.attrs.get("source")
        return source if isinstance(source, Mapping) and "sha256" in source else None

    @cached_property
    def fingerprint(self) -> str | None:
        return None if self.inputs is None else _fingerprint(self.inputs)

    def matches_file(self) -> bool | None:
        """Whether the file, read and reshaped as recorded, gives the values used; None if that cannot be told.

        pandas keeps a table's attrs when rows are dropped or columns are changed, so they prove nothing alone.
        """
        if self.source is None:
            return False
        try:
            table = read(self.source["resolved"], **self.source["options"])
        except FollowupError:
            return None
        if table.attrs["source"]["sha256"] != self.source["sha256"]:
            return None
        try:
            return self._matches(to_long(table, **self.attrs["to_long"]) if "to_long" in self.attrs else table)
        except FollowupError:
            return False

    def _matches(self, table: pd.DataFrame) -> bool | None:
        if self.table is not None:
            return table.equals(self.table)
        if self.inputs is None:  # fit_many keeps no values, only the names of its outcomes
            return None if set(self.result["outcome"]) <= set(table.columns) else False
        inputs = self.inputs
        again = read_inputs(inputs.formula, table, weights=inputs.weights_name, visit_order=inputs.visit_order)
        if _fingerprint(again) != self.fingerprint:
            return False
        if (sites := getattr(getattr(self.result, "draws", None), "sites", None)) is None:
            return True
        from followup.bayes.sites import find_sites, with_site_column

        model, column = with_site_column(self.result.model, table, sites.name)
        return np.array_equal(find_sites(model, sites.name, column).of_subject, sites.of_subject)


def find_origins(result: Any) -> list[Origin]:
    found = sort_results(result)
    origins = [Origin(each, each.design.inputs.attrs, each.design.inputs) for each in found["model"]]
    for each in found["imputation"]:
        trial = imputation_of(each).trial
        origins.append(Origin(each, trial.given.attrs, trial.given, trial.frame))
    origins += [Origin(each, {}) for each in found["study"]]
    for each in found["table"]:
        attrs = each.attrs if isinstance(each, pd.DataFrame) else {}
        origins.append(Origin(each, attrs, table=None if "fit_many" in attrs else each))
    return origins


def _fingerprint(inputs: Inputs) -> str:
    digest = hashlib.sha256()
    columns = [inputs.columns[name] for name in sorted({*inputs.formula.predictors, *inputs.formula.outcome.variables})]
    for column in [*columns, inputs.visit, inputs.group, inputs.subject, inputs.weights]:
        if isinstance(column, Factor):
            digest.update(repr(list(map(spelling, column.levels))).encode())
            column = column.codes
        if column is not None:
            digest.update(np.where(np.isnan(column), np.inf, column).tobytes())  # NaN has many bit patterns
    return digest.hexdigest()
