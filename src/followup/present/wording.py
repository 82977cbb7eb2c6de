"""The user's names for columns and levels, and their units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from followup.design import Inputs
from followup.design.factors import Column, as_factor, find_level, plain, spelling
from followup.errors import OptionError, suggestion
from followup.present.numbers import MINUS, short

Labels = Mapping[str, Any] | None
Units = Mapping[str, str] | str | None

_SAY_NOTHING_ALONE = {"yes", "true", "false", "none", "all", "other", "low", "medium", "high", "present", "absent"}


@dataclass(frozen=True)
class Wording:
    names: Mapping[str, str] = field(default_factory=dict)
    levels: Mapping[tuple[str, str], str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    columns: Sequence[str] = ()

    def name(self, column: str) -> str:
        return self.names.get(column, column)

    def title(self, column: str) -> str:
        """The name with its unit, for a heading."""
        return f"{self.name(column)} ({self.units[column]})" if self.units.get(column) else self.name(column)

    @property
    def labels(self) -> dict[str, str]:
        """The `labels` that give this wording again."""
        names = {column: text for column, text in self.names.items() if column in self.columns}
        return names | {f"{column}={level}": text for (column, level), text in self.levels.items()}

    def amount(self, column: str, number: str) -> str:
        unit = self.units.get(column, "")
        return f"{number} {unit}".rstrip()

    def level(self, column: str, value: Any) -> str:
        """A level as a table shows it, under a heading that names the column."""
        if (key := (column, spelling(value))) in self.levels:
            return self.levels[key]
        value = plain(value)
        if isinstance(value, int | float) and not isinstance(value, bool):
            return short(value, 10) if isinstance(value, float) else str(value).replace("-", MINUS)
        return str(value)

    def setting(self, column: str, value: Any, *, bare: bool = False) -> str:
        """A level in a sentence: "sex = F", or with `bare` just "placebo" where that says enough."""
        text, name = self.level(column, value), self.name(column)
        if (column, spelling(value)) in self.levels:
            return text if bare or sum(label == text for label in self.levels.values()) == 1 else f"{name} = {text}"
        if not isinstance(value, str):
            return f"{name} = {self.amount(column, text)}"
        telling = len(text) > 2 and text.casefold() not in _SAY_NOTHING_ALONE and any(map(str.isalpha, text))
        return text if bare and telling else f"{name} = {text}"

    def visit(self, column: str, value: Any) -> str:
        """As in "at week 8" or "at Week 8"."""
        return self.setting(column, value, bare=True).replace(f"{self.name(column)} = ", f"{self.name(column)} ", 1)


def wording_for_models(inputs: Sequence[Inputs], labels: Labels, units: Units) -> Wording:
    columns: dict[str, Column | None] = {}
    for formula in (each.formula for each in inputs):
        columns |= dict.fromkeys([formula.outcome.name, *([formula.covariance.subject] if formula.covariance else [])])
    columns |= {name: column for each in inputs for name, column in each.columns.items()}
    outcomes = [each.formula.outcome for each in inputs]
    if isinstance(units, str):
        units = {each.variables[0] if "log" in (each.function or "") else each.name: units for each in outcomes}
    defaults = {name: text for each in inputs for name, text in each.attrs.get("labels", {}).items()}
    return make_wording(columns, defaults, labels, units)


def make_wording(
    columns: Mapping[str, Column | None], defaults: Mapping[str, str], labels: Labels, units: Units
) -> Wording:
    """Check the labels and units against the columns. `defaults` are the file's own variable labels."""
    known = list(columns)
    for option, given in (("labels", labels), ("units", units)):
        if not isinstance(given, Mapping | None):
            raise OptionError(f'{option} takes a mapping of columns to text, such as {{"change": "..."}}.')
    names = {name: str(text) for name, text in defaults.items() if text}
    levels = {}
    for key, given in (labels or {}).items():
        column = key if key in known else next((name for name in columns if str(key).startswith(f"{name}=")), None)
        if column is None:
            raise OptionError(f"labels names {key!r}, which is not among the columns used. {suggestion(key, known)}")
        if column != key:
            given = {key[len(column) + 1 :]: given}
        if not isinstance(given, Mapping):
            names[column] = str(given)
            continue
        held = () if (values := columns[column]) is None else as_factor(values).levels
        for value, text in given.items():
            levels[column, spelling(held[find_level(value, held, column)])] = str(text)
    stated = {key: str(unit) for key, unit in units.items()} if isinstance(units, Mapping) else {}
    for key in stated:
        if key not in known:
            raise OptionError(f"units names {key!r}, which is not among the columns used. {suggestion(key, known)}")
    return Wording(names, levels, stated, known)
