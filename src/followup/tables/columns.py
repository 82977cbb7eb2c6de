"""Giving each column of a text file or a sheet its type, from its distinct cells."""

import re
from collections.abc import Callable
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from followup.errors import DataError
from followup.tables.cells import DOTTED_ID, MISSING, MISSING_AMONG_NUMBERS, NUMBER, as_python, plain_digits, tidy
from followup.tables.frames import plain_integers
from followup.tables.options import Options

_SHORT_INTEGERS = re.compile(r"(?:-?(?:0|[1-9][0-9]{0,14})\n|(?:NA|\.|)\n)*+")
_LEADING_ZERO = re.compile(r"0[0-9]+")
_CODE_LIKE = re.compile(r"[0-9]+[eE][0-9]+")  # 1E5 and 10E4 are wells or ids, but would be one number


class Column:
    """Row `i` holds `cells[codes[i]]`. Work on a million rows is thus work on their few distinct cells."""

    def __init__(self, name: str, cells: list[Any], codes: np.ndarray, options: Options) -> None:
        self.name, self.codes, self.options = name, codes, options
        self.verbatim = name in options.text
        self.values: np.ndarray | None = None
        # Texts that spell numbers, by their place in `cells`, under each decimal mark
        self.spelled: dict[str, dict[int, str]] = {".": {}, ",": {}}
        if not (self.verbatim or options.missing) and _are_short_integers(cells):
            self.values = np.array([np.nan if cell in MISSING else int(cell) for cell in cells], dtype=float)
            self.cells = cells
            self.blank = np.array([not cell for cell in cells], dtype=bool)
            return
        cells = [tidy(cell) if isinstance(cell, str) else cell for cell in cells]
        self.blank = np.array([cell == "" for cell in cells], dtype=bool)
        markers = ({""} if self.verbatim else MISSING) | {str(marker) for marker in options.missing}
        self.cells = [None if cell in markers else cell for cell in cells]
        if not self.verbatim:
            texts = {place: plain_digits(cell) for place, cell in enumerate(self.cells) if isinstance(cell, str)}
            for mark, pattern in NUMBER.items():
                self.spelled[mark] = {place: text for place, text in texts.items() if pattern.fullmatch(text)}

    def keep(self, rows: np.ndarray) -> "Column":
        """Only these rows, so that the cells of the others have no say in the type."""
        codes, used = pd.factorize(self.codes[rows])
        return Column(self.name, [self.cells[place] for place in used], codes, self.options)

    @cached_property
    def words(self) -> list[int]:
        """The places of the cells that are neither numbers nor missing."""
        point, comma = self.spelled["."], self.spelled[","]
        return [
            place
            for place, cell in enumerate(self.cells)
            if not (cell is None or place in point or place in comma or isinstance(cell, int | float))
            and not (isinstance(cell, str) and MISSING_AMONG_NUMBERS.fullmatch(cell))
        ]

    def mostly_numbers(self) -> bool:
        return self.values is None and 2 * len(self.words) < sum(cell is not None for cell in self.cells)

    def proofs(self) -> dict[str, set[int]]:
        """The cells, such as 2.5, that are numbers under one decimal mark alone."""
        point, comma = self.spelled["."].keys(), self.spelled[","].keys()
        return {mark: only for mark, only in ((".", point - comma), (",", comma - point)) if only}

    def first_row(self, places: Any) -> int:
        return int(np.isin(self.codes, list(places)).argmax())


def _are_short_integers(cells: list[Any]) -> bool:
    """One match over all cells at once, which matters for a column of a million ids."""
    if not all(isinstance(cell, str) for cell in cells):
        return False
    joined = "\n".join([*cells, ""])
    return joined.count("\n") == len(cells) and _SHORT_INTEGERS.fullmatch(joined) is not None


def decimal_mark(column: Column, marks_in_file: set[str], semicolons: bool, where: Callable[[int], str]) -> str:
    """The decimal mark of a column, where the file leaves no doubt about any of its cells."""
    proofs = column.proofs()

    def cell(places: Any) -> str:
        row = column.first_row(places)
        return f"{column.cells[column.codes[row]]!r} ({where(row)})"

    remedy = f'Give decimal="." or decimal=",", or text=[{column.name!r}] if these are not numbers.'
    if len(proofs) > 1:
        raise DataError(
            f"Column {column.name!r} has a decimal point in {cell(proofs['.'])} and a decimal comma in "
            f"{cell(proofs[','])}. Write them alike, or give text=[{column.name!r}] if these are not numbers."
        )
    if twins := _dotted_twins(column):
        raise DataError(
            f"In column {column.name!r}, {cell(twins[:1])} and {cell(twins[1:])} would be one number. Give "
            f'text=[{column.name!r}] if these are ids, or decimal="." if they are numbers.'
        )
    both = {place: text for place, text in column.spelled["."].items() if place in column.spelled[","]}
    marks = set(proofs) or marks_in_file
    for sign, other in (".,", ",."):
        if not (doubtful := [place for place, text in both.items() if sign in text]):
            continue
        if other in proofs and any(sign in column.spelled[other][place] for place in proofs[other]):
            continue  # 1,234.5 or 1,234,567 in the same column shows that the sign sets off thousands
        # With nothing to go by, 1.234 has a decimal point, unless it stands beside 987 in a file with semicolons.
        thousands_likely = semicolons and any(text.lstrip("+-").isdigit() and int(text) for text in both.values())
        if marks != {sign} and not (sign == "." and not marks and not thousands_likely):
            text = both[column.codes[column.first_row(doubtful)]]
            raise DataError(
                f"In column {column.name!r}, {cell(doubtful)} could mean {text.replace(',', '.')} or "
                f"{text.replace(sign, '')}. {remedy}"
            )
    return "," if marks == {","} else "."


def _dotted_twins(column: Column) -> list[int]:
    """The places of two cells such as 1.1 and 1.10, in a column whose cells could all be ids."""
    texts = column.spelled["."]
    if column.words or not all(map(DOTTED_ID.fullmatch, texts.values())):
        return []
    first: dict[str, int] = {}
    for place, text in texts.items():
        twin = first.setdefault(text.rstrip("0"), place)
        if texts[twin] != text:
            return [twin, place]
    return []


def typed(column: Column, decimal: str) -> Any:
    """The column as numbers, dates or text. Digits that a number would not keep, as in 007, stay text."""
    if column.values is not None:
        return _numbers(column.values[column.codes], whole=True)
    cells = column.cells
    present = [cell for cell in cells if cell is not None]
    if not column.verbatim and present and all(isinstance(cell, date) for cell in present):
        return pd.Series(cells, dtype=object).astype("datetime64[us]").array.take(column.codes)
    spelled = {place: as_python(text, decimal) for place, text in column.spelled[decimal].items()}
    foreign = column.proofs().keys() - {decimal}
    words = column.words
    if column.verbatim or foreign or words or not (spelled or all(not isinstance(cell, str) for cell in cells)):
        # Beside a few words such as ND, numbers are spelled with a point, so that a message can single the words out.
        respelled = spelled if decimal == "," and words and column.mostly_numbers() else {}
        return _texts([respelled.get(place, cell) for place, cell in enumerate(cells)], column.codes)
    texts = list(spelled.values())
    digits_only = all(text.lstrip("+-").isdigit() for text in texts)
    if (digits_only and any(map(_LEADING_ZERO.fullmatch, texts))) or (texts and all(map(_CODE_LIKE.fullmatch, texts))):
        return _texts(cells, column.codes)
    parse = int if digits_only else float
    values = [
        parse(spelled[place]) if place in spelled else None if isinstance(cell, str) else cell
        for place, cell in enumerate(cells)
    ]
    whole = digits_only and not any(isinstance(value, float) for value in values)
    if whole and any(abs(value) > 2**53 for value in values if value is not None):
        return _long_integers(values, column.codes)
    return _numbers(np.array(values, dtype=float)[column.codes], whole)


def _numbers(values: np.ndarray, whole: bool) -> np.ndarray:
    return values.astype(np.int64) if whole and not np.isnan(values).any() else values


def _long_integers(values: list[Any], codes: np.ndarray) -> Any:
    return plain_integers(pd.Series(values, dtype=object).take(codes)).array


def _texts(cells: list[Any], codes: np.ndarray) -> Any:
    return pd.Series([np.nan if cell is None else str(cell) for cell in cells]).array.take(codes)
