"""The result of `study`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from followup import display
from followup.errors import OptionError, check_count, listing
from followup.linalg import Array
from followup.simulation.analyses import COLUMNS, Rule
from followup.simulation.performance import measures
from followup.simulation.questions import Key
from followup.simulation.replicates import draw_replicate
from followup.simulation.source import Source

_SHOWN = ("bias", "empirical_se", "model_se", "coverage", "power")
RESERVED = (
    *("subjects", "replicate", "replicates", "truth", "failed", "reason", "note"),
    *COLUMNS,
    *(name + suffix for name in _SHOWN for suffix in ("", "_mcse")),
)


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """How an analysis did over many simulated trials. A replicate that failed is counted, and in no measure."""

    trials: tuple[Source, ...]  # one for each sample size
    formula: str | None
    options: Mapping[str, Any]  # study(trials[0], formula, **options) gives this study again
    analysis: str  # in words
    success: str  # in words
    rule: Rule
    seed: int
    labels: tuple[str, ...]  # the columns that name what is estimated, such as contrast and visit
    keys: tuple[Key, ...]
    truth: Array  # (keys,)
    values: Array  # (sizes, replicates, keys, COLUMNS)
    reasons: Array  # (sizes, replicates, keys) why there is no result; empty if there is one
    remarks: Array  # (sizes, replicates) what the analysis warned of

    @property
    def replicates(self) -> int:
        """The number of trials simulated at each size."""
        return self.values.shape[1]

    @property
    def subjects(self) -> tuple[int, ...]:
        """The sizes, as subjects in all arms together."""
        return tuple(int(trial.sizes.sum()) for trial in self.trials)

    @property
    def level(self) -> float:
        return self.rule.level

    @property
    def alternative(self) -> str:
        return self.rule.alternative

    def summary(self) -> pd.DataFrame:
        """A row for each size and estimand: truth, replicates (with a result), failed, estimate (their mean), and
        bias, empirical_se, model_se, coverage and power, each with its Monte Carlo error (`_mcse`).

        `power` is the share of successes, which is the type I error where the truth equals the margin.
        """
        rows = []
        for subjects, values, reasons in zip(self.subjects, self.values, self.reasons, strict=True):
            for index, (key, truth) in enumerate(zip(self.keys, self.truth, strict=True)):
                usable = values[reasons[:, index] == "", index]
                estimate, std_error, _, _, lower, upper, success = usable.T
                row = {"subjects": subjects, **dict(zip(self.labels, key, strict=True)), "truth": truth}
                row |= {"replicates": len(usable), "failed": self.replicates - len(usable)}
                rows.append(row | measures(truth, estimate, std_error, lower, upper, success))
        return pd.DataFrame(rows)

    def estimates(self) -> pd.DataFrame:
        """A row for each size, replicate and estimand, with the reason where the analysis failed."""
        size, replicate, row = np.indices(self.reasons.shape).reshape(3, -1)
        table: dict[str, Any] = {"subjects": np.array(self.subjects)[size], "replicate": replicate + 1}
        for index, name in enumerate(self.labels):
            table[name] = pd.Index([key[index] for key in self.keys]).take(row)
        table |= {"truth": self.truth[row], **dict(zip(COLUMNS, self.values.reshape(len(row), -1).T, strict=True))}
        table |= {"reason": self.reasons.ravel(), "note": self.remarks[size, replicate]}
        return pd.DataFrame(table).astype({"success": "boolean"})

    def failures(self) -> pd.DataFrame:
        """subjects, reason, count, and the first replicate that failed so, which `data` gives again."""
        rows = []
        for subjects, reasons in zip(self.subjects, self.reasons, strict=True):
            replicates: dict[str, list[int]] = {}
            for index in np.flatnonzero((reasons != "").any(axis=1)).tolist():
                replicates.setdefault(next(filter(None, reasons[index])), []).append(index + 1)
            ranked = sorted(replicates.items(), key=lambda item: -len(item[1]))
            rows += [(subjects, reason, len(found), found[0]) for reason, found in ranked]
        return pd.DataFrame(rows, columns=["subjects", "reason", "count", "first_replicate"])

    def data(self, replicate: int, *, subjects: int | None = None) -> pd.DataFrame:
        """The trial of one replicate, counted from 1. With several sizes, `subjects` chooses one."""
        check_count("replicate", replicate)
        if subjects not in self.subjects and (subjects is not None or len(self.trials) > 1):
            raise OptionError(f"subjects must be one of the study's sizes: {listing(self.subjects)}.")
        trial = self.trials[0 if subjects is None else self.subjects.index(subjects)]
        return trial.frame(draw_replicate(self.seed, trial, replicate))

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What needs the reader's attention: failed replicates, warnings of the analysis, an unknown truth."""
        notes, total = [], self.remarks.size
        if len(failures := self.failures()):
            commonest = failures.groupby("reason")["count"].sum().idxmax()
            notes.append(
                f"{failures['count'].sum():,} of {total:,} replicates failed, in whole or in part, and the measures "
                f"describe only the others. The commonest reason: {commonest}"
            )
        if remarks := Counter(filter(None, self.remarks.ravel())):
            notes.append(
                f"{remarks.total():,} of {total:,} replicates are included with a note. "
                f"The commonest: {remarks.most_common(1)[0][0]}"
            )
        if self.formula is not None and np.isnan(self.truth).any():
            notes.append(
                "The trial does not give the truth of some rows, which so lack bias and coverage. Give truth=."
            )
        return tuple(notes)

    @property
    def facts(self) -> list[tuple[str, str]]:
        """Pairs of heading and text that describe the trials and their analysis."""
        sizes = listing((" + ".join(map(str, trial.sizes)) for trial in self.trials), most=24)
        return [
            *([("Formula", self.formula)] if self.formula else []),
            ("Analysis", self.analysis),
            ("Success", self.success),
            ("Subjects", sizes),
            ("Dropout", self.trials[0].describe_dropout()),
            ("Replicates", f"{self.replicates:,} of each size, from seed {self.seed}"),
        ]

    def brief(self) -> pd.DataFrame:
        """The summary for reading: each measure as text, with its Monte Carlo error in brackets."""
        summary = self.summary()
        table = summary[["subjects", *self.labels, "truth", "failed"]].copy()
        for name in _SHOWN:
            if summary[name].notna().any():
                table[name] = list(map(_with_error, summary[name], summary[f"{name}_mcse"]))
        return table

    def __repr__(self) -> str:
        return display.as_text([*self.facts, ("Reading", CAPTION)], [self.brief()], self.notes)

    def _repr_html_(self) -> str:
        return display.as_html([*self.facts, ("Reading", CAPTION)], [self.brief()], self.notes)


CAPTION = "Monte Carlo errors are in brackets. Where the truth is the margin, power is the type I error."


def _with_error(value: float, error: float) -> str:
    if not error > 0:
        return "" if np.isnan(value) else f"{value:.4g}"
    digits = max(0, 1 - int(np.floor(np.log10(error))))
    return f"{value:.{digits}f} ({error:.{digits}f})"
