"""Read a delta: how far to shift the imputed outcomes of each arm at each visit."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from followup.design.design import LARGEST
from followup.design.factors import find_level, spelling
from followup.dropout.trial import Trial
from followup.errors import OptionError, as_list, listing
from followup.linalg import Array


def read_delta(trial: Trial, delta: Any) -> Array:
    """The shift of each arm at each visit: (arms, K). Keys that could be arms or visits are arms."""
    shifts = np.zeros((len(trial.arms), len(trial.visits)))
    delta = delta.to_dict() if isinstance(delta, pd.Series) else delta
    if isinstance(delta, Mapping):
        keys, arms, visits = (set(map(spelling, labels)) for labels in (delta, trial.arms, trial.visits))
        if keys <= arms:
            for arm, value in delta.items():
                shifts[find_level(arm, trial.arms, trial.arm_name)] = _by_visit(trial, value)
            return shifts
        if not keys <= visits:
            raise OptionError(
                f"The keys of delta must all be arms ({listing(trial.arms)}) or all be visits "
                f"({listing(trial.visits)}), not {listing(map(repr, delta))}. For both, write {{arm: {{visit: 2}}}}."
            )
    shifts[np.arange(len(shifts)) != trial.reference] = _by_visit(trial, delta)
    if shifts.any():
        trial.require_reference("A delta that names no arm")
    return shifts


def _by_visit(trial: Trial, delta: Any) -> Array:
    shifts = np.zeros(len(trial.visits))
    delta = delta.to_dict() if isinstance(delta, pd.Series) else delta
    if isinstance(delta, Mapping):
        for visit, value in delta.items():
            shifts[find_level(visit, trial.visits, trial.visit_name)] = _number(value)
    elif isinstance(delta, list | tuple | range) or np.ndim(delta) == 1:
        if len(delta) != len(shifts):
            raise OptionError(f"delta needs a number for each of the visits {listing(trial.visits)}, not {len(delta)}.")
        shifts[:] = [_number(value) for value in delta]
    else:
        shifts[:] = _number(delta)
    return shifts


def _number(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not abs(float(value)) < LARGEST:
        raise OptionError(f"A delta must be a finite number, not {value!r}.")
    return float(value)


def read_deltas(option: str, values: Any) -> Array:
    """The distinct shifts along one side of a tipping-point grid, in order."""
    if isinstance(values, str) or not hasattr(values, "__len__") or not as_list(values):
        raise OptionError(f"{option} takes a list of numbers, such as [0, 1, 2, 3], not {values!r}.")
    return np.unique([_number(value) for value in as_list(values)])
