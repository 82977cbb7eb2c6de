"""Which variable a reading or report contrasts, and at which values of which others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from followup.design import Design, Estimands, estimands
from followup.design.factors import Factor, as_factor, codes_or_numbers, find_level, plain
from followup.design.schedule import follows, time_variables
from followup.errors import OptionError, as_list, suggestion
from followup.present.comparison import Comparison

FEW_ARMS = 6
FEW_VALUES = 24


@dataclass(frozen=True)
class Focus:
    arm: str
    levels: tuple[Any, ...]
    reference: Any
    by: tuple[str, ...]
    time: str | None  # the variable that marks the visit, if the mean has one
    asked: Comparison  # its `at` also holds some values of the variables that have too many to list

    @property
    def at(self) -> Mapping[str, Any]:
        return self.asked.at or {}

    @property
    def pairs(self) -> list[tuple[Any, Any]]:
        return self.asked.pairs(self.levels, self.reference)

    @property
    def of_means(self) -> dict[str, Any]:
        """The keyword arguments of `means`."""
        return {"by": list(self.by)} | self.asked.averaging

    @property
    def of_contrasts(self) -> dict[str, Any]:
        return self.of_means | ({"pairwise": True} if self.asked.pairwise else {"reference": self.reference})

    def contrasts(self, design: Design) -> Estimands:
        """For each cell of `by`, a row for each of `pairs`."""
        return estimands.contrasts(design, self.arm, **self.of_contrasts)

    def means(self, design: Design) -> Estimands:
        return estimands.means(design, self.arm, **self.of_means)


def find_focus(
    design: Design, arm: str | None, by: str | Sequence[str] | None, reference: Any, asked: Comparison
) -> Focus | None:
    """None if no arm was named and none is plain from the model."""
    predictors, times, at = design.formula.predictors, time_variables(design), dict(asked.at or {})
    stated = None if by is None else tuple(as_list(by))
    if not isinstance(arm, str | None):
        raise OptionError(f"arm takes the name of one variable, not {arm!r}. Name any others in by.")
    if asked.pairwise and reference is not None:
        raise OptionError("Give either a reference or pairwise=True, not both.")
    for name in [*as_list(arm), *(stated or ()), *at]:
        if name not in predictors:
            raise OptionError(f"The mean does not depend on {name!r}. {suggestion(name, predictors)}")
    if arm is None:
        arms = [name for name in predictors if name not in (stated or ()) and _could_be_arm(design, name, times)]
        if len(arms) != 1:
            if needing := [*["by"] * bool(stated), *["reference"] * (reference is not None), *asked.stated]:
                raise OptionError(f"{needing[0]} needs the variable to contrast. Name it with arm=.")
            return None
        arm = arms[0]
    if arm not in at and (quartiles := _some_values(design, arm, False)):
        reference = quartiles[0] if reference is None else _as_number(reference, arm)
        at[arm] = sorted({reference, quartiles[0], quartiles[-1]})
    levels = as_factor(design.columns[arm]).used_levels()
    if arm in at:
        levels = tuple(estimands.means(design, arm, at={arm: at[arm]}).labels[0][1])
    times = [name for name in times if name != arm]
    crossed = [name for name in times if name in partners(design, arm)]
    strata: tuple[Any, ...] = tuple(crossed[:1]) if stated is None else stated
    at = {name: values for name in strata if (values := _some_values(design, name, name in times))} | at
    chosen = levels[0 if reference is None else find_level(reference, levels, arm)]
    return Focus(arm, levels, chosen, strata, pick_time(times, [*strata, *crossed]), replace(asked, at=at))


def coding_notes(design: Design, arm: str) -> list[str]:
    """Groups that a file codes as 1, 2, 3 are fitted as a slope, and their contrasts look no different."""
    if arm not in design.columns or _is_categorical(design, arm) or not is_subject_level(design, arm):
        return []
    values = np.unique(codes_or_numbers(design.columns[arm]))
    if not 2 < len(values) <= FEW_ARMS or (np.diff(values) != 1).any():
        return []
    return [
        f"{arm} is a number in this model, so its contrasts follow from a trend over its {len(values)} values. "
        f"If those are codes of groups, write C({arm}) in the formula."
    ]


def partners(design: Design, name: str) -> list[str]:
    """The variables that share a term with this one."""
    shared = (other for term in design.model.terms if name in term.variables for other in term.variables)
    return [other for other in dict.fromkeys(shared) if other != name]


def is_averaged(design: Design, name: str) -> bool:
    """Whether means average over this variable's values; otherwise they hold it at its mean."""
    term = design.formula.covariance
    return _is_categorical(design, name) or (term is not None and name == term.visit and not design.continuous)


def pick_time(times: Sequence[str], named: Sequence[str]) -> str | None:
    """Of several variables that mark the visit, the first that is `named`, and otherwise the first."""
    return next((name for name in [*named, *times] if name in times), None)


def is_subject_level(design: Design, name: str) -> bool:
    return follows(design, name, design.layout.cells // len(design.layout.visits))


def _could_be_arm(design: Design, name: str, times: Sequence[str]) -> bool:
    if name in times or not set(times) & set(partners(design, name)):
        return False
    return is_subject_level(design, name) and 2 <= len(np.unique(codes_or_numbers(design.columns[name]))) <= FEW_ARMS


def _as_number(reference: Any, arm: str) -> float:
    try:
        return plain(float(reference))
    except (TypeError, ValueError):
        raise OptionError(f"{arm} is numeric, so its reference must be a number, not {reference!r}.") from None


def _is_categorical(design: Design, name: str) -> bool:
    return isinstance(design.columns[name], Factor) or name in design.formula.labelled


def _some_values(design: Design, name: str, is_time: bool) -> list[float]:
    """Round values near the quartiles, for a number with too many values to list; otherwise none."""
    values = codes_or_numbers(design.columns[name])
    scheduled = is_time and not design.layout.own_times and len(design.layout.visits) <= 2 * FEW_VALUES
    if _is_categorical(design, name) or scheduled or len(np.unique(values)) <= FEW_VALUES:
        return []
    decimals = 1 - int(np.floor(np.log10(np.ptp(np.quantile(values, [0.25, 0.75])) or np.ptp(values))))
    chosen = np.unique(np.quantile(values, [0.25, 0.5, 0.75]).round(decimals).clip(values.min(), values.max()))
    return [plain(value) for value in (chosen if len(chosen) > 1 else (values.min(), values.max()))]
