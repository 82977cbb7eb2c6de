"""The settings of an imputation, and the step from them to the parameters of the imputation model."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from followup.design import Inputs
from followup.design.columns import read_column
from followup.dropout.completion import codes_of
from followup.dropout.events import Events
from followup.dropout.parameters import Parameters, draw_parameters, estimate_parameters
from followup.dropout.resampling import Resamples, bootstrap
from followup.dropout.trial import Trial
from followup.errors import DataError, LimitError, OptionError, as_list, check_choice, check_count, listing
from followup.likelihood.fitting import check_fallback, first_to_converge
from followup.likelihood.model import Model, build_model
from followup.tables import require_columns

METHODS = ("bayes", "conditional-mean")
RESAMPLINGS = ("jackknife", "bootstrap")
DEFAULT_SIZE = 1_000
MAX_SIZE = 100_000
MAX_RESAMPLED = 50_000**2  # resamples x subjects
_BELONGS_TO = {
    "bayes": ("imputations", "prior", "warmup", "thin", "threads"),
    "jackknife": ("resampling",),
    "bootstrap": ("resampling", "resamples", "strata"),
}


@dataclass(frozen=True, eq=False)
class Plan:
    method: str
    resampling: str | None
    imputations: int
    resamples: int  # of a bootstrap
    strata: tuple[str, ...]
    seed: int | None
    sampler: Mapping[str, Any]  # prior, warmup, thin and threads
    structure: str | None
    fallback: tuple[str, ...]
    progress: bool | None

    def find_parameters(self, trial: Trial, inputs: Inputs, events: Events) -> Parameters:
        usable = np.where(events.hidden, np.nan, trial.y)
        if (empty := np.isnan(usable).all(axis=0)).any():
            raise DataError(
                f"At {trial.visit_name} {listing(np.array(trial.visits, dtype=object)[empty])}, every outcome comes "
                "after an event or from a subject who is left out, so the imputation model has none to learn from. "
                "Remove those rows."
            )
        model = build_model(
            inputs.with_columns({inputs.formula.outcome.name: usable.ravel()}), structure=self.structure
        )
        resamples = None if self.resampling is None else self._resamples(trial)

        def attempt(tried: Model) -> Parameters:
            if resamples is not None:
                return estimate_parameters(tried, trial, resamples, self.progress)
            return draw_parameters(tried, self.imputations, seed=self.seed, progress=self.progress, **self.sampler)

        found, failures = first_to_converge(model, self.fallback, attempt)
        notes = [f"Used {found.model.structure.name} in place of {name}. {reason}" for name, reason in failures]
        return replace(found, notes=(*notes, *found.notes))

    def _resamples(self, trial: Trial) -> Resamples:
        n = len(trial.subjects)
        if (size := n if self.resampling == "jackknife" else self.resamples) * n > MAX_RESAMPLED:
            raise LimitError(
                f"{size:,} resamples x {n:,} subjects are past the limit of {MAX_RESAMPLED:,}. "
                f'Use resampling="bootstrap" with at most {MAX_RESAMPLED // n:,} resamples.'
            )
        if self.seed is None:
            return Resamples(n)
        require_columns(trial.frame, self.strata)
        keys = [trial.arm]
        for name in self.strata:
            codes = codes_of(read_column(trial.frame[name], "label"))
            source, by_subject = trial.rows.sources(codes)
            if not by_subject or (source < 0).any():
                raise DataError(f"strata needs one value of {name!r} for each subject. Fill it in, or leave it out.")
            keys.append(codes[source[:, 0]])
        _, sizes = np.unique(np.array(keys), axis=1, return_counts=True)
        if np.count_nonzero(sizes == 1) > n / 10:
            raise DataError(
                f"{np.count_nonzero(sizes == 1):,} subjects are alone in their stratum and would be in every bootstrap "
                "sample, which makes the standard errors too small. Use coarser strata."
            )
        return bootstrap(keys, self.resamples, self.seed)


def make_plan(
    method: str, seed: int | None, structure: str | None, fallback: Any, progress: bool | None, **options: Any
) -> Plan:
    """`options` are those that only some methods take, with None where they were not given."""
    check_choice("method", method, METHODS)
    resampling = None if method == "bayes" else options["resampling"] or RESAMPLINGS[0]
    if resampling is not None:
        check_choice("resampling", resampling, RESAMPLINGS)
    for name, value in options.items():
        if value is not None and name not in _BELONGS_TO[resampling or method]:
            needs = 'method="conditional-mean"' + ' and resampling="bootstrap"' * (name != "resampling")
            needs = 'method="bayes"' if name in _BELONGS_TO["bayes"] else needs
            raise OptionError(f"{name} goes with {needs}. Choose that, or leave {name} out.")
    sizes = {name: DEFAULT_SIZE if options[name] is None else options[name] for name in ("imputations", "resamples")}
    for name, size in sizes.items():
        check_count(name, size, least=2)
        if size > MAX_SIZE:
            raise LimitError(f"{size:,} {name} are past the limit of {MAX_SIZE:,}. Use fewer.")
    if options["thin"] is not None:
        check_count("thin", options["thin"])
    if seed is not None:
        check_count("seed", seed, least=0)
    return Plan(
        method,
        resampling,
        1 if resampling else int(sizes["imputations"]),
        int(sizes["resamples"]),
        tuple(as_list(options["strata"])),
        None if resampling == "jackknife" else secrets.randbits(32) if seed is None else int(seed),
        {name: options[name] for name in ("prior", "warmup", "thin", "threads")},
        structure,
        check_fallback(fallback),
        progress,
    )
