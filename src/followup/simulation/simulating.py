"""Draw one simulated trial."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from followup.errors import OptionError, suggestion
from followup.likelihood.result import Fit
from followup.simulation.fitted import FittedTrial
from followup.simulation.settings import check_seed
from followup.simulation.source import Source
from followup.simulation.trial import Trial


def simulate(trial: Any = None, *, seed: int | None = None, **settings: Any) -> pd.DataFrame:
    """One simulated trial, as a long table with a row for every subject and visit. Missed visits have no outcome.

    Give the settings of a `Trial` (means, covariance, n, dropout, ...), or a Trial and the settings to change.
    Given a fit, the settings are those of a `FittedTrial`.
    """
    check_seed(seed)
    source = as_source(trial, settings)
    return source.frame(source.draw(np.random.default_rng(seed)))


def as_source(trial: Any, settings: dict[str, Any]) -> Source:
    if isinstance(trial, Fit):
        _check_names(FittedTrial, settings)
        return FittedTrial(trial, **settings)
    if not isinstance(trial, Trial | FittedTrial | None):
        raise OptionError("Give a Trial, a fit, or settings by name, as in simulate(means=..., covariance=..., n=50).")
    _check_names(Trial if trial is None else type(trial), settings)
    if trial is None and not {"means", "n"} <= set(settings):
        raise OptionError("A trial needs means and n.")
    return Trial(**settings) if trial is None else replace(trial, **settings) if settings else trial


def _check_names(kind: Any, settings: dict[str, Any]) -> None:
    known = [setting.name for setting in fields(kind) if setting.kw_only]
    for name in settings:
        if name not in known:
            raise OptionError(f"A {kind.__name__} has no setting {name!r}. {suggestion(name, known)}")
