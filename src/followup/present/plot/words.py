"""What a figure calls columns and levels: the user's labels and units, as readings and reports take them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from followup.design import Inputs
from followup.design.columns import read_column
from followup.present.numbers import MINUS
from followup.present.wording import Labels, Units, Wording, make_wording, wording_for_models
from followup.tables import require_columns


@dataclass(frozen=True)
class Words:
    wording: Wording

    @classmethod
    def of_model(cls, inputs: Inputs, labels: Labels, units: Units) -> "Words":
        return cls(wording_for_models([inputs], labels, units))

    @classmethod
    def of_table(cls, frame: pd.DataFrame, outcome: Any, labels: Labels, units: Units) -> "Words":
        keys = [f"{key}=" for key in labels] if isinstance(labels, Mapping) else []
        labelled = [name for name in frame if any(key.startswith(f"{name}=") for key in keys)]
        require_columns(frame, labelled)
        columns = {name: read_column(frame[name], "label") if name in labelled else None for name in frame}
        units = {outcome: units} if isinstance(units, str) else units
        return cls(make_wording(columns, frame.attrs.get("labels", {}), labels, units))

    def name(self, column: Any) -> str:
        return str(self.wording.name(column))

    def axis(self, column: Any) -> str:
        """The name with its unit."""
        return str(self.wording.title(column))

    def level(self, column: Any, value: Any) -> str:
        return self.wording.level(column, value)

    def heading(self, column: Any, value: Any) -> str:
        return f"{self.name(column)}: {self.level(column, value)}"

    def contrast(self, column: str, text: str) -> str:
        """A result's "a - b", which has brackets around levels with a hyphen, in the labels of a and b."""
        named = {
            f"({key})" if "-" in key else key: to for (owner, key), to in self.wording.levels.items() if owner == column
        }
        parts = text.split(" - ")
        for cut in range(1, len(parts)):
            first, second = " - ".join(parts[:cut]), " - ".join(parts[cut:])
            if first in named or second in named:
                return f"{named.get(first, first)} {MINUS} {named.get(second, second)}"
        return text
