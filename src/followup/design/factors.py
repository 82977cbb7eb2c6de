"""Categorical columns and the order of their levels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from followup.errors import DataError, listing, suggestion
from followup.linalg import Array

# A hyphen is a sign after a space or bracket ("Day -7") and a separator after a letter ("Visit-2").
_NUMBERED = re.compile(r"(\D*?)((?:(?<![^\s(])-)?[0-9]+(?:\.[0-9]+)?)(\D*)")


@dataclass(frozen=True, eq=False)
class Factor:
    codes: Array  # (rows,) positions in levels; -1 is missing
    levels: tuple[Any, ...]
    ordered: bool = False

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array) -> "Factor":
        return Factor(self.codes[rows], self.levels, self.ordered)

    def __eq__(self, level: object) -> Array:  # type: ignore[override]
        return self.codes == find_level(level, self.levels, "The comparison")

    def __ne__(self, level: object) -> Array:  # type: ignore[override]
        return ~(self == level)

    def used_levels(self) -> tuple[Any, ...]:
        counts = np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]
        return tuple(level for level, count in zip(self.levels, counts.tolist(), strict=True) if count)

    def with_levels(self, levels: Sequence[Any]) -> "Factor":
        """Recode to other levels, matched by value or spelling. Values that are not among them become missing."""
        if tuple(levels) == self.levels:
            return self
        position = {spelling(level): code for code, level in enumerate(levels)}
        recode = np.array([*(position.get(spelling(level), -1) for level in self.levels), -1])
        return replace(self, codes=recode[self.codes], levels=tuple(levels))


Column = Factor | Array  # an array holds floats, with NaN for missing


def is_missing(column: Column) -> Array:
    return column.codes < 0 if isinstance(column, Factor) else np.isnan(column)


def codes_or_numbers(column: Column) -> Array:
    return column.codes if isinstance(column, Factor) else column


def plain(value: Any) -> Any:
    """A label as a Python value, with 4.0 as 4."""
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value


def spelling(value: Any) -> str:
    return str(plain(value))


def find_level(value: Any, levels: Sequence[Any], owner: str) -> int:
    """The position of a level, given as its value or as text, as the command line gives it."""
    spellings = [spelling(level) for level in levels]
    if spelling(value) not in spellings:
        raise DataError(f"{owner} has no level {plain(value)!r}. {suggestion(value, spellings)}")
    return spellings.index(spelling(value))


def unseen_level(name: str, unseen: Sequence[Any], known: Sequence[Any]) -> DataError:
    return DataError(
        f"{name} has the level {listing(map(repr, unseen))}, which the fit never saw. It knows {listing(known)}."
    )


def as_factor(column: Column) -> Factor:
    if isinstance(column, Factor):
        return column
    if column.dtype == bool:
        return Factor(column.astype(np.intp), (False, True))
    values = np.unique(column)
    values = values[~np.isnan(values)]
    codes = np.where(np.isnan(column), -1, np.searchsorted(values, column))
    return Factor(codes, tuple(map(plain, values.tolist())), ordered=True)


def by_number(labels: Sequence[Any]) -> list[Any] | None:
    """The labels in order of their number, if they are numbers or differ in nothing but one number."""
    if len(labels) < 2:
        return list(labels)
    texts = [spelling(label) for label in labels]
    if all(isinstance(label, int | float) for label in labels):
        return sorted(labels)
    stem = re.match(r".*[0-9]\D*?[^\d\s.-]", texts[0][: _shared_length(texts)])  # as in HAMD17_W1
    matches = [_NUMBERED.fullmatch(text[stem.end() if stem else 0 :]) for text in texts]
    found = [match for match in matches if match]
    if len(found) < len(labels) or len({_wording(match) for match in found}) > 1:
        return None
    numbers = [float(match[2]) for match in found]
    decimals = {(whole, len(part)) for whole, _, part in (match[2].partition(".") for match in found) if part}
    if len(set(numbers)) < len(numbers) or len(dict(decimals)) < len(decimals):  # 1.10 may follow 1.2
        return None
    return [labels[index] for index in np.argsort(numbers)]


def _shared_length(texts: Sequence[str]) -> int:
    return next((index for index, letters in enumerate(zip(*texts, strict=False)) if len(set(letters)) > 1), 0)


def _wording(match: re.Match[str]) -> tuple[str, str]:
    return match[1].strip().casefold(), match[3].strip().casefold().removesuffix("s")  # 1 week, 2 weeks


def natural_order(labels: Sequence[Any]) -> list[Any]:
    """By number where that is clear, and otherwise alphabetically whatever the case, as R sorts."""
    return by_number(labels) or sorted(labels, key=lambda label: (str(label).casefold(), str(label)))
