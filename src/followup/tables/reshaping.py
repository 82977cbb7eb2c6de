"""From one column for each visit to one row for each visit."""

import copy
import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from followup.errors import DataError, OptionError, as_list, listing
from followup.tables.frames import as_frame, require_columns

_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)?)")
_SIGNED = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_DATE_OR_CLOCK = re.compile(r"[0-9]+([-/.])[0-9]+\1[0-9]+|[0-9][:,][0-9]")  # and 0,5, whose halves are no numbers
_TIME_STEM = re.compile(r"(.*[\W_])?(h|hrs?|hours?|t|time|min|d|day|w|wk|week|month|year|visit)[\W_]?[0-9]+", re.I)
_LOST_MARK = re.compile(r"[._][0-9]+$|(?<![0-9])0[0-9]+$")


def to_long(
    wide: Any,
    columns: Sequence[Any],
    *,
    visit: str = "visit",
    outcome: str = "outcome",
    times: Sequence[Any] | None = None,
    subject: str | None = None,
) -> pd.DataFrame:
    """Stack the outcome columns of a wide table into one row for each subject and visit.

    Names that differ in one number alone, such as Week1, Week4, Week8, give that number as the visit. Any other
    names give an ordered categorical, in the order of `columns`. `times` states a number or label for each column
    instead. `subject` names a new column of row numbers, for a table without ids. A missed visit keeps its row,
    with a missing outcome, and all other columns are repeated at each visit.
    """
    frame = as_frame(wide)
    columns = as_list(columns)
    times = None if times is None else [_plain(time) for time in as_list(times)]
    if not columns:
        raise OptionError("columns must list the outcome's column at each visit, such as ['Week1', 'Week4'].")
    require_columns(frame, columns)
    if len(set(columns)) < len(columns):
        raise OptionError(f"columns lists {next(c for c in columns if columns.count(c) > 1)!r} twice. List it once.")
    kept = frame.drop(columns=columns)
    _check_new_names(kept, {"visit": visit, "outcome": outcome} | ({} if subject is None else {"subject": subject}))
    visits = _visits(_times_in_names(columns) if times is None else _checked_times(times, columns))

    rows = np.repeat(np.arange(len(frame)), len(columns))
    places = np.tile(np.arange(len(columns)), len(frame))
    long = kept.take(rows).reset_index(drop=True)
    if subject is not None:
        long.insert(0, subject, rows + 1)
    long[visit] = visits.take(places)
    long[outcome] = _stacked(frame, columns).take(places * len(frame) + rows).reset_index(drop=True)

    step = {
        "columns": [_plain(c) for c in columns],
        "visit": visit,
        "outcome": outcome,
        "times": times,
        "subject": subject,
    }
    long.attrs = copy.deepcopy(frame.attrs) | {"to_long": {k: v for k, v in step.items() if v is not None}}
    return long


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _stacked(frame: pd.DataFrame, columns: list[Any]) -> pd.Series:
    parts = [frame[column] for column in columns]
    # A visit that nobody attended has no type of its own, and must not turn the numbers into objects.
    if all(pd.api.types.is_numeric_dtype(part) or part.isna().all() for part in parts):
        parts = [part if part.notna().any() else pd.Series(np.full(len(part), np.nan)) for part in parts]
    return pd.concat(parts, ignore_index=True)


def _check_new_names(kept: pd.DataFrame, new: dict[str, str]) -> None:
    for option, name in new.items():
        if not isinstance(name, str) or not name:
            raise OptionError(f"{option} must be the name of the column to create, not {name!r}.")
        if name in list(kept.columns):
            remedy = "Leave subject out to keep these ids." if option == "subject" else f"Give {option} another name."
            raise DataError(f"The table already has a column {name!r}, which {option} would overwrite. {remedy}")
    if len(set(new.values())) < len(new):
        raise OptionError(f"{listing(new)} must have different names, not {listing(new.values())}.")


def _checked_times(times: list[Any], columns: list[Any]) -> list[Any]:
    if len(times) != len(columns):
        raise OptionError(f"times has {len(times)} values for {len(columns)} columns. Give one for each column.")
    numbers = all(isinstance(time, Real) and np.isfinite(float(time)) for time in times)
    if not (numbers or all(isinstance(time, str) for time in times)) or len(set(times)) < len(times):
        raise OptionError(f"times must be distinct finite numbers or distinct labels, not {listing(times)}.")
    return times


def _times_in_names(columns: list[Any]) -> list[Any]:
    """The one number in which the names differ, or else the names: Day14 and Month3 are on no common scale."""
    if all(isinstance(column, Real) for column in columns):
        return columns
    names = [str(column) for column in columns]
    if all(map(_SIGNED.fullmatch, names)) and len(set(map(float, names))) == len(names):
        return _whole_if_all([float(name) for name in names])
    if any(map(_DATE_OR_CLOCK.search, names)):
        return names
    stems, _, endings = zip(*(name.rpartition(".") for name in names), strict=True)
    # In FEV1.2, FEV1.10, as R's reshape() names them, the point is no decimal point. In Hour1.0, Hour1.5 it may be.
    if len(set(stems)) == 1 and re.fullmatch(r".*[1-9][0-9]*", stems[0]) and all(map(str.isdecimal, endings)):
        suffixes = [int(ending) for ending in endings]
        return suffixes if suffixes == sorted(set(suffixes)) and not _TIME_STEM.fullmatch(stems[0]) else names
    pieces = [_NUMBER.split(name) for name in names]  # text, number, text, ..., text
    wordings = {tuple(re.sub(r"[\s_.]", "", text).casefold() for text in piece[::2]) for piece in pieces}
    if len(wordings) > 1:
        return _signed_times(names) or names
    numbers = [[float(text) for text in place] for place in zip(*(piece[1::2] for piece in pieces), strict=True)]
    varying = [place for place in numbers if len(set(place)) > 1 or len(names) == 1]
    if len(varying) != 1 or len(set(varying[0])) < len(names):
        return names
    times = varying[0]
    before = next(iter(wordings))[numbers.index(times)]
    # Week-1, Week-2 are hyphens, but Day-14, Day-7 may well be days before the start.
    # Day.7, Day0 and h05, h1 have lost a minus sign or a point, as names must in R, SAS and Stata.
    lost = _LOST_MARK.search(names[0]) and not all(map(_LOST_MARK.search, names))
    if (before.endswith("-") or lost) and times != sorted(times):
        return names
    return _whole_if_all(times)


def _whole_if_all(times: list[float]) -> list[Any]:
    return [int(time) for time in times] if all(time.is_integer() for time in times) else times


def _signed_times(names: list[str]) -> list[int] | None:
    """Day-7, Day0, Day7: a hyphen that only some names have is a minus sign, if the visits then run in order."""
    matches = [re.fullmatch(r"([^0-9]*?)(-?[0-9]+)", name) for name in names]
    found = [match for match in matches if match]
    if len(found) < len(names) or len({match[1].casefold() for match in found}) > 1:
        return None
    times = [int(match[2]) for match in found]
    return times if times == sorted(set(times)) and 0 in times else None


def _visits(times: list[Any]) -> Any:
    return pd.Categorical(times, categories=times, ordered=True) if isinstance(times[0], str) else np.array(times)
