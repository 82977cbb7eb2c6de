"""The exception types, and the helpers that word their messages alike."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType
from typing import Any


class FollowupError(ValueError):
    """Base of every error that followup raises on purpose."""


class DataError(FollowupError):
    """The file or table cannot be used as it is."""


class FormulaError(FollowupError):
    """A formula, hypothesis or prior written as text cannot be read."""


class OptionError(FollowupError):
    """An argument has a value that is not allowed, or does not go with another."""


class ConvergenceError(FollowupError):
    """The data do not determine the model: no optimum, or no proper posterior."""


class LimitError(FollowupError):
    """The request is past a stated limit of size."""


class MissingExtraError(FollowupError, ImportError):
    """An optional dependency is not installed."""


class FollowupWarning(UserWarning):
    """A result was given, but needs the reader's attention."""


def listing(items: Iterable[Any], most: int = 8) -> str:
    """Join items for a message, cutting a long list short."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def suggestion(name: Any, valid: Iterable[Any]) -> str:
    """The sentence that follows an unknown name: the nearest valid one, or else the list."""
    texts = [str(item) for item in valid]
    folded = {text.casefold(): text for text in texts}
    if nearest := get_close_matches(str(name).casefold(), folded, n=1, cutoff=0.7):
        return f"Did you mean {folded[nearest[0]]!r}?"
    return f"Choose from: {listing(texts, most=20)}." if texts else "There is none to choose from."


def as_list(values: Any) -> list[Any]:
    """An option that takes one value or several, as a list."""
    values = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(values, Iterable) and not isinstance(values, str):
        return list(values)
    return [] if values is None else [values]


def check_choice(option: str, value: Any, choices: Sequence[Any]) -> None:
    if not isinstance(value, str | Integral) or value not in choices:
        raise OptionError(f"{option} cannot be {value!r}. Choose from: {listing(choices, most=20)}.")


def check_count(option: str, value: Any, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise OptionError(f"{option} must be a whole number of at least {least}, not {value!r}.")


def check_level(level: Any) -> None:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise OptionError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'{purpose} needs the extra "{extra}". In the followup folder, run: pip install ".[{extra}]"'
        ) from error
