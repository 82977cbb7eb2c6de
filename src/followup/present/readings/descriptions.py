"""The readings of a plain table of data."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from followup.design.columns import read_column
from followup.design.factors import Column
from followup.present import numbers
from followup.present.readings.explanation import GUIDE, NOTES, Reading, under
from followup.present.wording import Labels, Units, Wording, make_wording
from followup.tables import describe

MOST_SENTENCES = 60


@dataclass(frozen=True)
class DataReader:
    data: pd.DataFrame
    groups: list[str]
    description: pd.DataFrame
    wording: Wording
    notes: list[str]

    @classmethod
    def of(cls, data: pd.DataFrame, groups: list[str], labels: Labels, units: Units) -> "DataReader":
        with warnings.catch_warnings(record=True, action="always") as raised:
            description = describe(data, by=groups or None)
        columns: dict[str, Column | None] = dict.fromkeys(data.columns)
        columns |= {name: read_column(data[name], "label") for name in groups}
        wording = make_wording(columns, data.attrs.get("labels", {}), labels, units)
        return cls(data, groups, description, wording, [str(warning.message) for warning in raised or ()])

    @property
    def size(self) -> str:
        return (
            f"The table has {numbers.count(len(self.data), 'row')} and {numbers.count(self.data.shape[1], 'column')}."
        )

    def sentences(self) -> list[str]:
        said, wording = [], self.wording
        for row in self.description.head(MOST_SENTENCES).to_dict("records"):
            name, values = row["variable"], list(row.values())[1 : 1 + len(self.groups)]
            cell = [
                f"no {wording.name(group)}" if pd.isna(value) else wording.setting(group, value)
                for group, value in zip(self.groups, values, strict=True)
            ]
            text = f"{f'In rows with {numbers.joined(cell)}' if cell else 'In all'}, {wording.name(name)} has "
            text += f"{numbers.count(row['n'], 'value')} ({row['missing']:,} missing)"
            if not np.isnan(row["mean"]):
                spread = row["sd"] / 10
                mean, sd, median, low, high = numbers.rounded(
                    [row[k] for k in ("mean", "sd", "median", "min", "max")], spread
                )
                text += f", with mean {wording.amount(name, mean)} (SD {sd}) and median {median}, from {low} to {high}"
            said.append(f"{text}.")
        rest = len(self.description) - len(said)
        return said + [f"The other {rest:,} rows of the description are not read one by one."] * bool(rest)

    def guide(self) -> list[str]:
        return [
            "These figures describe the rows as they are. A subject with several rows counts several times, and "
            "missing values are left out, so a difference between groups is no estimate of an effect."
        ]

    def readings(self) -> list[Reading]:
        said = under("Data", [self.size, *self.sentences()])
        return [*said, *under(NOTES, self.notes), *under(GUIDE, self.guide())]
