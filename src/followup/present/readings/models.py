"""The readings of a fit or a posterior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from followup.design import Design, Estimands
from followup.design.factors import as_factor
from followup.present import numbers
from followup.present.comparison import Tests
from followup.present.estimates import Estimator
from followup.present.focus import Focus, coding_notes
from followup.present.readings.averaging import describe_averaging
from followup.present.readings.coefficients import read_coefficients
from followup.present.readings.explanation import GUIDE, NO_CAUSE, NOTES, Reading, under
from followup.present.readings.quantities import Outcome, Quantity, describe_outcome, sentence
from followup.present.readings.steps import Steps
from followup.present.wording import Wording

MOST_CONTRASTS = 60


@dataclass(frozen=True)
class Contrast:
    pair: tuple[Any, Any]  # the second is subtracted from the first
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
        pairs = focus.pairs * (len(rows.L) // len(focus.pairs))
        rows = replace(rows, labels=[("contrast", contrast_names(self.wording, focus.arm, pairs)), *rows.labels[1:]])
        names = [f"the difference of {name}" for name in self._row_names(rows.labels[0][1], rows)]
        return self.estimator.table(rows, names, **focus.asked.testing)

    @cached_property
    def mean_table(self) -> pd.DataFrame:
        assert self.focus is not None
        rows = self.focus.means(self.design)
        arms = [self.wording.setting(self.focus.arm, level, bare=True) for level in rows.labels[0][1]]
        return self.estimator.table(rows, [f"the mean for {name}" for name in self._row_names(arms, rows)])

    def _row_names(self, starts: Sequence[str], rows: Estimands) -> list[str]:
        cells = [self._cell({name: values[row] for name, values in rows.labels[1:]}) for row in range(len(starts))]
        return [
            f"{start} at {numbers.joined(cell)}" if cell else start for start, cell in zip(starts, cells, strict=True)
        ]

    def _cell(self, values: Mapping[str, Any]) -> list[str]:
        time, wording = self.focus and self.focus.time, self.wording
        return [(wording.visit if name == time else wording.setting)(name, x) for name, x in values.items()]

    @cached_property
    def tests(self) -> Tests:
        assert self.focus is not None
        by = [self.wording.name(name) for name in self.focus.by]
        return Tests(self.focus.asked, len(self.focus.pairs), len(self.contrast_table), by)

    @cached_property
    def contrasts(self) -> list[Contrast]:
        if self.focus is None:
            return []
        table, by = self.contrast_table, self.focus.by
        cells = [dict(zip(by, row[1:], strict=False)) for row in table.itertuples(index=False)]
        quantities = self.estimator.quantities(table, self.tests.qualifier)
        return list(map(Contrast, cycle(self.focus.pairs), cells, quantities))

    @property
    def notes(self) -> list[str]:
        own = []
        if self.focus is not None:
            own = [*self.contrast_table.attrs.get("notes", ()), *coding_notes(self.design, self.focus.arm)]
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
        arms = [self.wording.setting(self.focus.arm, level, bare=True) for level in contrast.pair]
        return contrast_sentence(self.outcome, contrast.quantity, self._cell(contrast.cell), *arms)

    @property
    def method(self) -> list[str]:
        """How the contrasts were averaged and tested."""
        if self.focus is None:
            return []
        return [*describe_averaging(self.design, self.focus, self.wording), *self.tests.sentences]

    def contrast_readings(self) -> list[Reading]:
        shown = self.contrasts if len(self.contrasts) <= MOST_CONTRASTS else self.leading[:MOST_CONTRASTS]
        said = [*map(self.say, shown), *self.method]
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
            said += confidence_guide(estimator.level, self.tests if self.focus else None)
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

    @property
    def tables(self) -> list[pd.DataFrame]:
        """The means and contrasts, with the columns that a report shows."""
        focused = [model for model in self.models if model.focus is not None]
        means = [model.mean_table.drop(columns=["prob_below", "prob_above"], errors="ignore") for model in focused]
        return [*(model.contrast_table for model in focused), *means]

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


def contrast_names(wording: Wording, arm: str, pairs: Sequence[tuple[Any, Any]]) -> list[str]:
    return [" vs ".join(wording.setting(arm, level, bare=True) for level in pair) for pair in pairs]


def contrast_sentence(outcome: Outcome, quantity: Quantity, cell: list[str], arm: str, reference: str) -> str:
    if not quantity.known:
        return sentence(cell, f"the data do not determine how {arm} differs from {reference}:", "it is not estimable")
    fixed = not quantity.lower < quantity.upper or (quantity.p_value is not None and np.isnan(quantity.p_value))
    if quantity.estimate == 0 and fixed:  # as at time zero without a main effect
        return sentence(cell, f"the model allows no difference between {arm} and", reference)
    return sentence(cell, outcome.mean, outcome.comparison(quantity, f"for {arm}", f"for {reference}"))


def confidence_guide(level: float, tests: Tests | None) -> list[str]:
    share, side = numbers.percent(level), "in either direction"
    if tests is not None and tests.one_sided:
        side += " or, where it is called one-sided, in the stated direction"
    adjustment = "The intervals and p-values in these sentences are not adjusted for multiple comparisons."
    if tests is not None and tests.adjusted:
        adjustment = (
            f"The adjusted intervals of one family of contrasts all cover their true values in at least {share} of "
            "such studies. Only the intervals and p-values that are called adjusted allow for multiple comparisons."
        )
    return [
        f"A {share} confidence interval comes from a method that covers the true value in {share} of studies like "
        "this one, if the model holds. An interval that includes zero (for a ratio, 1) is no proof that "
        "there is no difference.",
        f"A p-value is the chance of an estimate at least this far from no difference, {side}, if there were none. "
        "It is not the probability that there is none.",
        adjustment,
    ]


def _in_words(share: str) -> str:
    return share.replace(">", "above").replace("<", "below")
