"""The readings of a fit or a posterior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from followup.design import Design
from followup.design.factors import as_factor
from followup.present import numbers
from followup.present.estimates import Estimator
from followup.present.focus import Focus, is_averaged, partners
from followup.present.readings.coefficients import read_coefficients
from followup.present.readings.explanation import GUIDE, NO_CAUSE, NOTES, Reading, under
from followup.present.readings.quantities import Outcome, Quantity, describe_outcome, sentence
from followup.present.readings.steps import Steps
from followup.present.wording import Wording

MOST_CONTRASTS = 60


@dataclass(frozen=True)
class Contrast:
    level: Any
    cell: dict[str, Any]  # the value of each variable in `by`
    quantity: Quantity


@dataclass(frozen=True)
class ModelReader:
    estimator: Estimator
    focus: Focus | None
    wording: Wording
    statements: Sequence[str] = ()

    @property
    def design(self) -> Design:
        return self.estimator.design

    @cached_property
    def outcome(self) -> Outcome:
        return describe_outcome(self.design.formula.outcome, self.wording)

    @cached_property
    def contrast_table(self) -> pd.DataFrame:
        assert self.focus is not None
        rows, focus = self.focus.contrasts(self.design), self.focus
        names = contrast_names(self.wording, focus.arm, focus.others, focus.reference)
        labels = [("contrast", names * (len(rows.L) // len(names))), *rows.labels[1:]]
        return self.estimator.table(replace(rows, labels=labels))

    @cached_property
    def contrasts(self) -> list[Contrast]:
        if self.focus is None:
            return []
        table, others, by = self.contrast_table, self.focus.others, self.focus.by
        cells = [dict(zip(by, row[1:], strict=False)) for row in table.itertuples(index=False)]
        return list(map(Contrast, cycle(others), cells, self.estimator.quantities(table)))

    @property
    def notes(self) -> list[str]:
        own = self.contrast_table.attrs.get("notes", ()) if self.focus else ()
        return list(dict.fromkeys([*self.estimator.result.notes, *own]))

    @cached_property
    def leading(self) -> list[Contrast]:
        """The contrasts at the last visit where one is known to be last, and otherwise all."""
        focus, layout = self.focus, self.design.layout
        if focus is None or focus.time not in focus.by or not layout.order_known or focus.time in focus.at:
            return self.contrasts
        column = as_factor(self.design.columns[focus.time])
        row = np.argmax(column.codes if layout.own_times else layout.cells % len(layout.visits))
        return [each for each in self.contrasts if each.cell[focus.time] == column.levels[column.codes[row]]]

    def say(self, contrast: Contrast) -> str:
        assert self.focus is not None
        focus, wording = self.focus, self.wording
        cell = [
            (wording.visit if name == focus.time else wording.setting)(name, x) for name, x in contrast.cell.items()
        ]
        arms = [wording.setting(focus.arm, level, bare=True) for level in (contrast.level, focus.reference)]
        return contrast_sentence(self.outcome, contrast.quantity, cell, *arms)

    def averaging(self, *, of_means: bool = False) -> list[str]:
        """What the contrasts, or the means, do with the variables that are not shown beside them."""
        if self.focus is None:
            return []
        design, focus, wording = self.design, self.focus, self.wording
        involved = design.formula.predictors if of_means else partners(design, focus.arm)
        hidden = [name for name in involved if name != focus.arm and name not in focus.by]
        averaged = [wording.name(name) for name in hidden if is_averaged(design, name)]
        means = {name: np.mean(np.asarray(design.columns[name])) for name in hidden if not is_averaged(design, name)}
        held = [f"{wording.name(name)} at {wording.amount(name, numbers.short(x))}" for name, x in means.items()]
        parts = [f"give equal weight to each value of {numbers.joined(averaged)}"] * bool(averaged)
        parts += [f"hold {numbers.joined(held)} (the mean in the rows used)"] * bool(held)
        said = [f"The {'means' if of_means else 'contrasts'} {', and '.join(parts)}."] * bool(parts)
        adjusted = [name for name in design.formula.predictors if name not in (focus.arm, *focus.by, *involved)]
        if adjusted:
            said.append(f"The contrasts are adjusted for {numbers.joined([wording.name(name) for name in adjusted])}.")
        return said

    def contrast_readings(self) -> list[Reading]:
        shown = self.contrasts if len(self.contrasts) <= MOST_CONTRASTS else self.leading[:MOST_CONTRASTS]
        said = [*map(self.say, shown), *self.averaging()]
        if len(shown) < len(self.contrasts):
            said.append(f"The other {len(self.contrasts) - len(shown):,} contrasts are not read one by one.")
        return under("Contrasts", said)

    @cached_property
    def coefficient_readings(self) -> list[Reading]:
        term = self.design.formula.covariance
        words = Steps(self.design, self.wording, self.focus.arm if self.focus else None, term.visit if term else None)
        readings = read_coefficients(self.design, words, self.outcome, self.estimator.multiples)
        if self.estimator.draws and self.estimator.result.draws.sites is not None:
            site = self.estimator.result.draws.sites.name
            readings.append(Reading(readings[0].topic, f"Means are those of an average {site}."))
        return readings

    @cached_property
    def probabilities(self) -> list[str]:
        estimator, said = self.estimator, []
        given = "the priors alone" if estimator.source == "prior" else "the model, the priors and the data"
        for statement in self.statements if estimator.draws else ():
            share = estimator.result.probability(statement)
            said.append(
                f"Given {given}, the probability that "
                f"{statement} is {_in_words(numbers.share_of_draws(share, estimator.draws))}: it holds in "
                f"{round(share * estimator.draws):,} of {estimator.draws:,} {estimator.source} draws."
            )
        return said + ["In a statement, the name of a term stands for its coefficient."] * bool(said)

    def guide(self) -> list[str]:
        estimator, said = self.estimator, []
        level = numbers.percent(estimator.level)
        if not estimator.draws:
            said += confidence_guide(estimator.level)
        elif estimator.source == "prior":
            said.append(f"These draws come from the priors alone, and a prior interval holds {level} of them.")
        else:
            centre = "means" if self.outcome.base is None else "medians in the sentences"
            said.append(
                f"A {level} credible interval holds the quantity with probability {level}, given the model, the "
                f"priors and the data. Estimates are posterior {centre}."
            )
        if self.outcome.base is not None:
            said.append(
                f"The model is for {self.design.formula.outcome.name}, so a difference on that scale is a ratio of "
                "geometric means on the original one. A ratio of 1 means no difference."
            )
        layout = self.design.layout
        if self.design.missing == "complete" and self.design.exclusions.subjects_left_out:
            said.append(
                "Only subjects with every visit were used. The results can be biased unless those who missed a visit "
                "are like the others with the same covariates."
            )
        elif not layout.own_times and not layout.observed.all():
            said.append(
                "Missed visits are taken to be missing at random: given the covariates and the outcomes that were "
                "seen, being missed says nothing more about the outcome. The data cannot confirm that."
            )
        return said


@dataclass(frozen=True)
class ModelsReader:
    """Fits and posteriors that are shown together."""

    models: Sequence[ModelReader]

    @property
    def wording(self) -> Wording:
        return self.models[0].wording

    @property
    def names(self) -> list[str]:
        names = [model.estimator.name for model in self.models]
        return names if len(set(names)) == len(names) else [f"Model {n}, {x}" for n, x in enumerate(names, start=1)]

    @property
    def notes(self) -> list[str]:
        return [
            f"{name}: {note}" if len(self.models) > 1 else note
            for model, name in zip(self.models, self.names, strict=True)
            for note in model.notes
        ]

    def guide(self) -> list[str]:
        return [*dict.fromkeys(text for model in self.models for text in model.guide()), NO_CAUSE]

    def readings(self) -> list[Reading]:
        said = []
        for model, name in zip(self.models, self.names, strict=True):
            own = [
                *model.contrast_readings(),
                *under("Probabilities", model.probabilities),
                *model.coefficient_readings,
            ]
            if len(self.models) > 1:
                own = [Reading(name, f"{model.design.formula.text}.", name), *(replace(r, topic=name) for r in own)]
            said += own
        return [*said, *under(NOTES, self.notes), *under(GUIDE, self.guide())]


def contrast_names(wording: Wording, arm: str, others: Sequence[Any], reference: Any) -> list[str]:
    origin = wording.setting(arm, reference, bare=True)
    return [f"{wording.setting(arm, level, bare=True)} vs {origin}" for level in others]


def contrast_sentence(outcome: Outcome, quantity: Quantity, cell: list[str], arm: str, reference: str) -> str:
    if not quantity.known:
        return sentence(cell, f"the data do not determine how {arm} differs from {reference}:", "it is not estimable")
    if quantity.estimate == 0 and not quantity.lower < quantity.upper:  # as at time zero without a main effect
        return sentence(cell, f"the model allows no difference between {arm} and", reference)
    return sentence(cell, outcome.mean, outcome.comparison(quantity, f"for {arm}", f"for {reference}"))


def confidence_guide(level: float) -> list[str]:
    share = numbers.percent(level)
    return [
        f"A {share} confidence interval comes from a method that covers the true value in {share} of studies like "
        "this one, if the model holds. An interval that includes zero (for a ratio, 1) is no proof that "
        "there is no difference.",
        "A p-value is the chance of an estimate at least this far from no difference, in either direction, if there "
        "were none. It is not the probability that there is none.",
        "The intervals and p-values in these sentences are not adjusted for multiple comparisons.",
    ]


def _in_words(share: str) -> str:
    return share.replace(">", "above").replace("<", "below")
