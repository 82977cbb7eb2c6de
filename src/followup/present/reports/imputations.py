"""The sections of a report on imputed data: strategies side by side, and tipping points."""

from dataclasses import replace
from typing import Any

import pandas as pd

from followup.dropout import TippingPoint
from followup.present.readings.imputations import AnalysisReader, ImputationReader
from followup.present.readings.models import contrast_names
from followup.present.reports import cohort
from followup.present.reports.document import Block, Content, Facts, Items, Paragraph, Subheading, Table
from followup.present.reports.drawing import draw
from followup.present.reports.effects import effect_table
from followup.present.reports.tabulating import rename, tabulate
from followup.present.wording import Wording

CURVE_ROWS = 10


def add_imputations(content: Content, reader: ImputationReader) -> str:
    analyses, wording, first = reader.analyses, reader.wording, reader.analyses[0]
    imputed = first.analysis.imputed
    leading = [
        (each.name, text) for each in analyses for text, last in zip(each.sentences, each.last, strict=True) if last
    ]
    if len(analyses) == 1:
        content.finding += [Paragraph(text, lead=True) for _, text in leading]
        content.finding.append(Paragraph(f"Missing outcomes were imputed under {first.name}. {first.assumption}"))
    else:
        content.finding += [Paragraph("Under each assumption about the missing outcomes:"), Items(leading)]
    content.finding += [Paragraph(" ".join(reader.method))] * bool(reader.method)
    content.finding += map(Paragraph, reader.tipping_sentences)
    for each in analyses:
        trial = each.analysis.imputed.trial
        who = cohort.who_was_used(each.analysis.exclusions, trial.given, trial.subjects)
        blocks: list[Block] = [Paragraph(who), _counts(each)]
        content.data += [block for block in blocks if block not in content.data]
    _add_model(content, reader)
    drawn: dict[str, Any] = (
        {"level": reader.level, "pairwise": first.asked.pairwise} | first.asked.averaging | first.tests.options
    )
    if reader.alike:
        frames = [_named(each)[each.last].assign(strategy=each.name) for each in analyses]
        frame = pd.concat(frames)[["strategy", *first.table.columns]]
        content.estimates.append(_contrasts(first, frame, "The strategies side by side."))
        content.figures.append(draw("strategies", wording, [each.analysis for each in analyses], **drawn))
    for each in analyses:
        content.estimates.append(_contrasts(each, _named(each), f"Under {each.name}."))
    if first.compares_arms:
        about = f"Under {first.name}."
        means, start = reader.mean_table, int(reader.alike)
        labels = list(means.columns[start : start + len(first.labels)])
        caption = "Least-squares means under each strategy." if reader.alike else f"{about} Least-squares means."
        content.estimates.append(
            effect_table(
                caption,
                means,
                wording,
                reader.level,
                labels=labels,
                tested=False,
                undo=first.outcome,
                notes=first.averaging("means"),
            )
        )
        content.figures.append(draw("contrasts", wording, first.analysis, about=about, **drawn))
    for point in reader.points:
        content.estimates.append(_curve(point, wording))
        content.figures.append(draw("tipping_point", wording, point))
    content.diagnostics += _diagnostics(reader)
    return f"Analysis of {wording.name(imputed.trial.given.formula.outcome.name)} with missing outcomes imputed"


def _add_model(content: Content, reader: ImputationReader) -> None:
    """What all analyses share is said once."""
    facts = [[fact for fact in each.analysis.facts if fact[0] != "Data"] for each in reader.analyses]
    shared = [fact for fact in facts[0] if all(fact in others for others in facts)]
    if (posterior := reader.analyses[0].analysis.imputed.posterior) is not None:
        shared += [fact for fact in posterior.facts if fact[0] == "Prior"]
    imputed = reader.analyses[0].analysis.imputed
    if not any(heading == "Strategy" for heading, _ in shared):
        shared.insert(1, ("Reference arm", reader.wording.level(imputed.arm, imputed.reference)))
    content.model.append(Facts(shared))
    assumptions = []
    for each, own in zip(reader.analyses, facts, strict=True):
        rest = [f"{heading}: {text}." for heading, text in own if (heading, text) not in shared and heading != "Delta"]
        assumptions.append((each.name, " ".join([each.assumption, *(r for r in rest if not r.startswith("Strategy"))])))
    content.model += [Subheading("Assumptions"), Items(assumptions)]


def _counts(reader: AnalysisReader) -> Table:
    imputed, wording = reader.analysis.imputed, reader.wording
    counts = imputed.summary()
    labels = pd.DataFrame({imputed.arm: counts.pop("arm"), imputed.visit: counts.pop("visit")})
    left = tabulate("", labels, wording, labels=list(labels.columns))
    right = rename(
        tabulate("Observed and imputed outcomes.", counts, wording),
        subjects="Subjects",
        observed="Observed",
        imputed_gap="Imputed, no event yet",
        imputed_after_event="Imputed from the event on",
        observed_after_event="Observed from the event on",
    )
    return replace(
        right,
        header=[*left.header, *right.header],
        rows=[[*a, *b] for a, b in zip(left.rows, right.rows, strict=True)],
        numeric=[*left.numeric, *right.numeric],
    )


def _named(reader: AnalysisReader) -> pd.DataFrame:
    if not reader.compares_arms:
        return reader.table
    names = contrast_names(reader.wording, reader.analysis.imputed.arm, reader.pairs)
    return reader.table.assign(contrast=names * (len(reader.table) // len(names)))


def _contrasts(reader: AnalysisReader, frame: pd.DataFrame, about: str) -> Table:
    if not reader.compares_arms:
        return effect_table(f"{about} Pooled estimates.", frame, reader.wording, reader.level, notes=reader.method)
    caption = f"{about} Differences in mean {reader.scale}, the first minus the second."
    return effect_table(
        caption, frame, reader.wording, reader.level, labels=reader.labels[1:], undo=reader.outcome, notes=reader.method
    )


def _curve(point: TippingPoint, wording: Wording) -> Table:
    curve = point.curve.drop(columns="reference_delta").rename(columns={"delta": "Shift"})
    curve = curve.iloc[:: max(1, (len(curve) - 1) // CURVE_ROWS)]
    imputed = point.analysis.imputed
    arm, visit = (
        wording.setting(imputed.arm, point.arm, bare=True),
        wording.visit(imputed.visit, point.visit),
    )
    caption = f"Under {imputed.strategy}. The result at {visit} as the imputed outcomes for {arm} are shifted."
    notes = ["Tests and intervals are one-sided."] * (point.alternative != "two-sided")
    return effect_table(caption, curve, wording, point.level, notes=notes)


def _diagnostics(reader: ImputationReader) -> list[Block]:
    said = []
    for imputed in (each.analysis.imputed for each in reader.analyses):
        if imputed.method == "bayes":
            verdict = "See the notes under Finding." if imputed.notes else "Its chains raised no warning."
            said.append(
                f"The {imputed.imputations:,} imputations come from the posterior of the imputation model. {verdict} "
                "The MCSE columns show how much another seed would move each estimate."
            )
        else:
            said.append(f"The imputation model was refitted to {imputed.resamples:,} {imputed.resampling} samples.")
    return [Paragraph(text) for text in dict.fromkeys(said)]
