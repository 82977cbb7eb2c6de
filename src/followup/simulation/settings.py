"""Check the numbers that describe a trial."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from followup.design.factors import spelling
from followup.errors import LimitError, OptionError, check_count, listing
from followup.linalg import Array, read_only

MAX_VALUES = 200_000_000  # rows x columns of one simulated trial: 1.6 GB
MAX_RESULTS = 10_000_000  # rows of results, over all replicates or outcomes


def numbers(name: str, value: Any) -> Array:
    """A private copy of finite numbers, of any shape."""
    try:
        array = np.array(value)
    except ValueError:
        raise OptionError(f"The rows of {name} differ in length. Give each one number for every visit.") from None
    if array.dtype.kind not in "iuf" or not array.size or not np.isfinite(array).all():
        raise OptionError(f"{name} must hold finite numbers, not {value!r:.80}.")
    return read_only(array.astype(float))


def number(name: str, value: Any, least: float = -np.inf) -> float:
    array = numbers(name, value)
    if array.ndim or array < least:
        bound = f" of at least {least:g}" if np.isfinite(least) else ""
        raise OptionError(f"{name} must be one number{bound}, not {value!r:.80}.")
    return float(array)


def each_visit(name: str, value: Any, n_visits: int) -> Array:
    """One number for all visits, or one for each: (K,)."""
    array = numbers(name, value)
    if array.shape not in ((), (n_visits,)):
        raise OptionError(f"{name} takes one number, or one for each of the {n_visits} visits, not {value!r:.80}.")
    return np.broadcast_to(array, (n_visits,))


def each_arm(name: str, value: Any, arms: Sequence[Any]) -> list[Any]:
    """One value for all arms, or a mapping with one for each."""
    if not isinstance(value, Mapping):
        return [value] * len(arms)
    stated = {spelling(arm): entry for arm, entry in value.items()}
    if set(stated) != set(map(spelling, arms)):
        raise OptionError(f"{name} names the arms {listing(value)}, but the trial has {listing(arms)}.")
    return [stated[spelling(arm)] for arm in arms]


def arm_sizes(n: Any, arms: Sequence[Any], values_a_subject: int) -> Array:
    sizes = each_arm("n", n, arms)
    for size in sizes:
        check_count("n", size)
    if (subjects := sum(map(int, sizes))) * values_a_subject > MAX_VALUES:
        raise LimitError(
            f"A trial of {subjects:,} subjects would hold {subjects * values_a_subject:,} values; "
            f"the limit is {MAX_VALUES:,}. Use fewer subjects, visits or covariates."
        )
    return read_only(np.array(sizes))


def cholesky(name: str, value: Any, n_visits: int) -> Array:
    """The lower factor of a covariance matrix. A number stands for that multiple of the identity."""
    matrix = numbers(name, value)
    matrix = matrix * np.eye(n_visits) if matrix.ndim == 0 else matrix
    if matrix.shape != (n_visits, n_visits):
        raise OptionError(f"{name} must be {n_visits} x {n_visits}, one row for each visit, not {matrix.shape}.")
    if np.abs(matrix - matrix.T).max() > 1e-8 * np.abs(matrix).max():
        raise OptionError(f"{name} must be symmetric.")
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        raise OptionError(f"{name} is not positive definite, so no data can have it. Check its entries.") from None


def stated_options(function: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The keyword arguments of a call that differ from their defaults and bear on its result."""
    defaults = inspect.unwrap(function).__kwdefaults__
    names = (name for name in defaults if name not in ("workers", "client", "progress"))
    return {name: arguments[name] for name in names if repr(arguments[name]) != repr(defaults[name])}


def check_switch(name: str, value: Any) -> None:
    """Text such as "no" would count as true."""
    if not isinstance(value, bool | np.bool_):
        raise OptionError(f"{name} must be true or false, not {value!r:.60}.")


def check_seed(seed: Any) -> None:
    if seed is not None:
        check_count("seed", seed, least=0)
