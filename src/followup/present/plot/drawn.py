"""The parameters that a figure of draws shows, one to a panel."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from followup.bayes.diagnostics import diagnose
from followup.errors import OptionError, as_list, suggestion
from followup.linalg import Array
from followup.present.plot.estimates import draws_name, is_posterior
from followup.present.plot.sheet import Sheet

MAX_BY_DEFAULT = 12
Chosen = str | Iterable[str] | None


@dataclass(frozen=True, eq=False)
class Drawn:
    source: Any  # a posterior, or a mapping of names to draws
    names: list[str]
    rhat: Array
    ess: Array
    kind: str  # "posterior" or "prior"
    note: str = ""

    def draws(self, name: str) -> Array:
        """(chain, draw)"""
        return np.atleast_2d(np.asarray(self.source[name], dtype=float))

    def sheet(self) -> Sheet:
        """A titled panel for each name."""
        panels = len(self.names)
        height = 2.2 if panels == 1 else 1.5 if panels <= 3 else 1.2 if panels <= 6 else 0.95
        sheet = Sheet(panels, columns=2 if panels in (2, 4) else 3 if panels <= 21 else 4, height=height)
        for axes, name in zip(sheet.panels, self.names, strict=True):
            axes.set_title(name)
        sheet.note(self.note)
        return sheet


def choose(source: Any, names: Chosen) -> Drawn:
    """By default, the free parameters. Of too many, the first few and those whose chains agree least."""
    if isinstance(source, Mapping):
        return _of_mapping(source, names)
    if not is_posterior(source):
        raise OptionError(f"This figure draws the result of sample or a mapping of draws, not {type(source).__name__}.")
    parameters = source.parameters
    asked = parameters.main if names is None else parameters.select(names)
    chosen = [name for name in dict.fromkeys(asked) if name not in parameters.aliased]
    if not chosen:
        raise OptionError("There is no parameter with draws among those named. Aliased terms have none.")
    found, note = source.checks.diagnostics(chosen), ""
    kept = np.arange(len(chosen))
    if names is None and len(chosen) > MAX_BY_DEFAULT:
        first = MAX_BY_DEFAULT // 2
        worst = first + np.argsort(-np.nan_to_num(found["rhat"][first:], nan=np.inf), kind="stable")
        kept = np.concatenate([kept[:first], np.sort(worst[: MAX_BY_DEFAULT - first])])
        others = len(kept) - first
        note = f"Of {len(chosen):,} parameters, the first {first} and the {others} others with the largest R-hat."
    return Drawn(
        source, [chosen[at] for at in kept], found["rhat"][kept], found["ess_bulk"][kept], draws_name(source), note
    )


def _of_mapping(source: Mapping[str, Any], names: Chosen) -> Drawn:
    chosen = list(source) if names is None else as_list(names)
    for name in chosen or [""]:
        if name not in source:
            raise OptionError(f"There are no draws named {name!r}. {suggestion(name, source)}")
    found = [diagnose(source[name]) for name in chosen]  # also refuses what is not draws
    if len(shapes := {np.shape(source[name]) for name in chosen}) > 1 or len(shapes.pop()) > 2:
        raise OptionError("Give each name an array (chain, draw), all of one shape.")
    return Drawn(
        source,
        chosen,
        np.array([each.rhat for each in found]),
        np.array([each.ess_bulk for each in found]),
        "posterior",
    )
