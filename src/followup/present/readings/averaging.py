"""What means and contrasts do with the variables that are not shown beside them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from followup.design import Design
from followup.design.grid import followers
from followup.errors import as_list
from followup.present import numbers
from followup.present.focus import Focus, is_averaged, partners
from followup.present.wording import Wording


def describe_averaging(design: Design, focus: Focus, wording: Wording, *, of_means: bool = False) -> list[str]:
    """A variable that shares no term with the arm cancels from a contrast, whatever its value."""
    named = [focus.arm, *focus.by]
    settled = [*named, *followers(design, named, focus.asked.weights, focus.at)]
    others = [name for name in design.formula.predictors if name not in settled]
    involved = others if of_means else [name for name in partners(design, focus.arm) if name in others]
    parts = _clauses(design, involved, focus.asked.weights, focus.at, wording)
    said = [f"The {'means' if of_means else 'contrasts'} {', and '.join(parts)}."] * bool(parts)
    if adjusted := [name for name in others if name not in involved]:
        said.append(f"The contrasts are adjusted for {numbers.joined([wording.name(name) for name in adjusted])}.")
    if fixed := [wording.name(name) for name in adjusted if name in focus.at]:
        said.append(f"They are the same at every value of {numbers.joined(fixed)}.")
    return said


def stated_clauses(at: Mapping[str, Any], wording: Wording) -> list[str]:
    """As in "hold baseline at 20"."""
    parts = []
    for name, values in at.items():
        shown = [wording.amount(name, wording.level(name, value)) for value in as_list(values)]
        verb = "hold" if len(shown) == 1 else "give equal weight to"
        parts.append(f"{verb} {wording.name(name)} at {numbers.joined(shown)}")
    return parts


def _clauses(design: Design, names: list[str], weights: str, at: Mapping[str, Any], wording: Wording) -> list[str]:
    """These follow the rules of the reference grid, where visits count alike unless weights are proportional."""
    term = design.formula.covariance
    equal, frequent, own, held = [], [], [], []
    for name in (name for name in names if name not in at):
        averaged, is_visit = is_averaged(design, name), term is not None and name == term.visit
        if averaged and weights == "proportional":
            frequent.append(wording.name(name))
        elif averaged and (weights == "equal" or is_visit):
            equal.append(wording.name(name))
        elif weights == "counterfactual":
            own.append(wording.name(name))
        else:
            mean = numbers.short(np.mean(np.asarray(design.columns[name])))
            held.append(f"{wording.name(name)} at {wording.amount(name, mean)}")
    clauses = [
        ("give equal weight to each value of {}", equal),
        ("weight the values of {} by their frequency in the rows used", frequent),
        ("average over the subjects' own values of {}", own),
        ("hold {} (the mean in the rows used)", held),
    ]
    stated = stated_clauses({name: at[name] for name in names if name in at}, wording)
    return [*stated, *(text.format(numbers.joined(some)) for text, some in clauses if some)]
