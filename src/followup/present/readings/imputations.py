"""The readings of analyses of imputed data, and of their tipping points."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from followup.design import parse_formula
from followup.dropout import STRATEGIES, Analysis, TippingPoint
from followup.dropout.export import side_by_side
from followup.errors import OptionError
from followup.present import numbers
from followup.present.comparison import Comparison, Tests
from followup.present.readings.averaging import stated_clauses
from followup.present.readings.explanation import GUIDE, NO_CAUSE, NOTES, Reading, under
from followup.present.readings.models import confidence_guide, contrast_sentence
from followup.present.readings.quantities import Outcome, Quantity, describe_outcome
from followup.present.wording import Wording


@dataclass(frozen=True)
class AnalysisReader:
    analysis: Analysis
    name: str  # tells it from the other analyses
    level: float
    wording: Wording
    asked: Comparison

    @cached_property
    def compares_arms(self) -> bool:
        formula = self.analysis.formula
        return formula is not None and self.analysis.imputed.arm in parse_formula(formula).predictors

    @cached_property
    def outcome(self) -> Outcome:
        formula = self.analysis.formula or self.analysis.imputed.formula
        return describe_outcome(parse_formula(formula).outcome, self.wording)

    @property
    def scale(self) -> str:
        """The outcome as the analysis formula has it, with its unit."""
        return self.wording.title(parse_formula(self.analysis.formula or self.analysis.imputed.formula).outcome.name)

    @cached_property
    def table(self) -> pd.DataFrame:
        analysis, stated = self.analysis, self.asked.stated
        if self.compares_arms or (analysis.formula is None and stated == self.asked.testing):
            return analysis.contrasts(level=self.level, **stated)
        if stated:
            raise OptionError(f"This analysis does not contrast the arms, so {next(iter(stated))} does not apply.")
        return analysis.coefficients(level=self.level)

    @cached_property
    def mean_table(self) -> pd.DataFrame:
        return self.analysis.means(level=self.level, **self.asked.averaging)

    @property
    def labels(self) -> list[str]:
        return list(self.table.columns[: list(self.table.columns).index("estimate")])

    @cached_property
    def pairs(self) -> list[tuple[Any, Any]]:
        """The arms that are contrasted at each visit."""
        imputed = self.analysis.imputed
        arms = self.mean_table.iloc[:, 0].unique() if self.asked.pairwise or self.asked.at else imputed.arms
        return self.asked.pairs(list(arms), imputed.reference)

    @cached_property
    def tests(self) -> Tests:
        rows, by = len(self.table), [self.wording.name(name) for name in self.labels[1:]]
        return Tests(self.asked, len(self.pairs) if self.compares_arms else rows, rows, by)

    def averaging(self, subject: str) -> list[str]:
        """What the user asked of the "means" or the "contrasts"."""
        at = {name: values for name, values in (self.asked.at or {}).items() if name not in self.labels}
        at.pop(self.analysis.imputed.arm, None)
        parts = stated_clauses(at, self.wording)
        parts += [f"average over other covariates with {self.asked.weights} weights"] * (self.asked.weights != "equal")
        return [f"The {subject} {', and '.join(parts)}."] * bool(parts)

    @property
    def method(self) -> list[str]:
        return [*self.averaging("contrasts"), *self.tests.sentences]

    @property
    def last(self) -> list[bool]:
        """Which rows belong to the last visit."""
        if not self.compares_arms or len(self.labels) < 2:
            return [True] * len(self.table)
        visits = self.table[self.labels[1]]
        imputed = self.analysis.imputed
        final = imputed.visits[-1] if self.labels[1] == imputed.visit else visits.iloc[-1]
        return (visits == final).tolist() if (visits == final).any() else [True] * len(visits)

    @cached_property
    def sentences(self) -> list[str]:
        """One for each row of the table."""
        imputed, wording, said = self.analysis.imputed, self.wording, []
        quantities = Quantity.of_rows(self.table, self.level, qualifier=self.tests.qualifier)
        for place, (row, quantity) in enumerate(zip(self.table.to_dict("records"), quantities, strict=True)):
            if not self.compares_arms:
                name = ", ".join(str(row[label]) for label in self.labels)
                said.append(f'The quantity "{name}" {Outcome(name).level_of(quantity)}.')
                continue
            cell = [wording.visit(name, row[name]) for name in self.labels[1:]]
            arms = [wording.setting(imputed.arm, arm, bare=True) for arm in self.pairs[place % len(self.pairs)]]
            said.append(contrast_sentence(self.outcome, quantity, cell, *arms))
        return said

    @property
    def assumption(self) -> str:
        imputed = self.analysis.imputed
        text = STRATEGIES.get(imputed.strategy, "Each event has the strategy that the table of events gives it.")
        delta = dict(self.analysis.facts).get("Delta")
        return text if delta is None else f"{text} Delta: {delta}."


@dataclass(frozen=True)
class ImputationReader:
    analyses: Sequence[AnalysisReader]
    points: Sequence[TippingPoint]
    level: float
    wording: Wording

    @classmethod
    def of(cls, results: Sequence[Any], level: float, wording: Wording, asked: Comparison) -> "ImputationReader":
        """An imputation stands for its default analysis, unless an analysis of it is given too."""
        points = [each for each in results if isinstance(each, TippingPoint)]
        analyses = [each for each in results if isinstance(each, Analysis)]
        analyses += [point.analysis for point in points if not any(_same(point.analysis, a) for a in analyses)]
        bare = [each for each in results if not isinstance(each, Analysis | TippingPoint)]
        analyses = [each.analyze() for each in bare if not any(each is a.imputed for a in analyses)] + analyses
        analyses = list(dict.fromkeys(analyses))
        names = [each.imputed.strategy + " with delta" * bool(each.shifts.any()) for each in analyses]
        if len(set(names)) < len(names):
            names = [f"{name} (analysis {number})" for number, name in enumerate(names, start=1)]
        readers = [
            AnalysisReader(each, name, level, wording, asked) for each, name in zip(analyses, names, strict=True)
        ]
        return cls(readers, points, level, wording)

    @property
    def notes(self) -> list[str]:
        results = [*(reader.analysis for reader in self.analyses), *self.points]
        return list(dict.fromkeys(note for result in results for note in result.notes))

    @property
    def alike(self) -> bool:
        """Whether there are several analyses, whose rows can stand in one table."""
        first = self.analyses[0]
        return len(self.analyses) > 1 and all(
            each.compares_arms and each.outcome == first.outcome and each.labels == first.labels
            for each in self.analyses
        )

    @cached_property
    def mean_table(self) -> pd.DataFrame:
        """Under every strategy if they are alike, and otherwise under the first."""
        if not self.alike:
            return self.analyses[0].mean_table
        return side_by_side([each.name for each in self.analyses], [each.mean_table for each in self.analyses])

    @property
    def tables(self) -> list[pd.DataFrame]:
        """Those that a report shows."""
        means = [self.mean_table] if self.analyses[0].compares_arms else []
        return [*(reader.table for reader in self.analyses), *means]

    @property
    def method(self) -> list[str]:
        return list(dict.fromkeys(text for reader in self.analyses for text in reader.method))

    @property
    def tipping_sentences(self) -> list[str]:
        said, first = [self.tipping_sentence(point) for point in self.points], self.analyses[0]
        if said and (first.tests.adjusted or first.asked.averaging):
            said.append(
                "A tipping point follows the unadjusted contrast, with equal weights and covariates at their means."
            )
        return said

    def readings(self) -> list[Reading]:
        said = []
        for reader in self.analyses:
            said.append(Reading(f"Under {reader.name}", reader.assumption, reader.name))
            shown = zip(reader.sentences, reader.last, strict=True)
            said += under(f"Under {reader.name}", [text for text, last in shown if last or len(self.analyses) == 1])
        said += [*under("Contrasts", self.method), *under("Tipping point", self.tipping_sentences)]
        return [*said, *under(NOTES, self.notes), *under(GUIDE, self.guide())]

    def tipping_sentence(self, point: TippingPoint) -> str:
        imputed, wording = point.analysis.imputed, self.wording
        arm, reference = (wording.setting(imputed.arm, each, bare=True) for each in (point.arm, point.reference))
        visit = wording.visit(imputed.visit, point.visit)
        what = f"the difference between {arm} and {reference} at {visit}"
        what = "the analysis function's estimate" if point.analysis.formula is None else what
        alpha, side = f"{1 - point.level:.6g}", "" if point.alternative == "two-sided" else "one-sided "
        name = next(reader.name for reader in self.analyses if _same(reader.analysis, point.analysis))
        start = f"Under {name}, {what} has {side}{numbers.p_statement(point.p_value, 1 - point.level)}"
        if np.isnan(point.delta):
            return f"{start}. That is not below {alpha} to begin with, so there is no tipping point."
        if np.isinf(point.delta):
            return f"{start}. No shift of the imputed outcomes for {arm} brings it to {alpha}."
        scale = imputed.trial.given.formula.outcome.name
        size = wording.amount(scale, numbers.short(abs(point.delta), 3))
        cells = "" if point.analysis.shift_gaps else " from the event on"
        return (
            f"{start}. It reaches {alpha} if, for {arm} alone, each imputed value of {wording.name(scale)}{cells} "
            f"is made {size} {'higher' if point.delta > 0 else 'lower'}."
        )

    def guide(self) -> list[str]:
        said = confidence_guide(self.level, self.analyses[0].tests)
        said.append(
            "A subject's event is the dropout, unless a table of intercurrent events was given. Gaps before it are "
            "imputed as missing at random. Strategies and shifts are assumptions about outcomes that nobody saw, so "
            "the data cannot say which are plausible."
        )
        methods = {reader.analysis.imputed.method for reader in self.analyses}
        if "bayes" in methods:
            said.append(
                "Multiple imputations are pooled by Rubin's rules, which give confidence intervals although the "
                "imputations come from a posterior. FMI is the fraction of missing information, and MCSE the Monte "
                "Carlo error, which more imputations shrink."
            )
        if "conditional-mean" in methods:
            said.append(
                "Conditional means take their standard errors from resampling subjects. Under reference-based "
                "strategies these are usually smaller than those of Rubin's rules, because they treat the "
                "assumption as certain."
            )
        return [*said, NO_CAUSE]


def _same(one: Analysis, other: Analysis) -> bool:
    """Whether two analyses give the same numbers, although they may have been run separately."""
    alike = one.formula is not None and (one.formula, repr(one.options)) == (other.formula, repr(other.options))
    return one is other or (alike and one.imputed is other.imputed)
