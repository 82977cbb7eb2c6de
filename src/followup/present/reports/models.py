"""The sections of a report on fits and posteriors."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from followup.design import estimands
from followup.design.factors import Factor, as_factor
from followup.present import numbers
from followup.present.readings.averaging import describe_averaging
from followup.present.readings.models import MOST_CONTRASTS, ModelReader, ModelsReader
from followup.present.reports import checks, cohort
from followup.present.reports.document import Block, Content, Facts, Items, Paragraph, Subheading, Table
from followup.present.reports.drawing import draw
from followup.present.reports.effects import effect_table
from followup.present.reports.tabulating import side_by_side

MOST_LEADING = 6


def add_models(content: Content, reader: ModelsReader) -> str:
    models, names, first = reader.models, reader.names, reader.models[0]
    for model, name in zip(models, names, strict=True):
        heading: list[Block] = [Subheading(name)] * (len(models) > 1)
        content.finding += heading + _finding(model)
        content.model += [*heading, Facts([fact for fact in model.estimator.result.facts if fact[0] != "Data"])]
        content.diagnostics += heading + checks.diagnose(model)
    _add_data(content, reader)
    _add_estimates(content, reader)
    _add_figures(content, reader)
    title = first.wording.name(first.design.formula.outcome.name)
    if first.focus is not None:
        return f"Analysis of {title} by {first.wording.name(first.focus.arm)}"
    predictors = [first.wording.name(name) for name in first.design.formula.predictors]
    return (
        f"Regression of {title} on {numbers.joined(predictors)}" if 0 < len(predictors) < 4 else f"Analysis of {title}"
    )


def _finding(model: ModelReader) -> list[Block]:
    if model.focus is not None:
        said = [model.say(contrast) for contrast in model.leading]
        lead, more = said[:MOST_LEADING], model.method
        if len(said) > MOST_LEADING:
            more.append(f"These are the first {MOST_LEADING} of {len(said):,} such contrasts.")
        elif len(said) < len(model.contrasts):
            more.append("This is the last visit; the others are under Estimates.")
    else:
        named = [each for each in model.coefficient_readings if each.term is not None]
        named = [each for each in named if each.term != "Intercept"] or named
        lead = [each.text if len(named) == 1 else f"{each.term}: {each.text}" for each in named[:MOST_LEADING]]
        more = [each.text for each in model.coefficient_readings if each.term is None]
        more += ["The other coefficients are under Estimates."] * (len(named) > MOST_LEADING)
    used = model.design.exclusions
    size = numbers.count(used.rows_used, "observation")
    if model.design.formula.covariance:
        everyone = used.subjects_used + used.subjects_left_out
        size += f" on {used.subjects_used:,}{f' of {everyone:,}' * bool(used.subjects_left_out)} subjects"
    basis = f"The model was fitted to {size}." if model.estimator.source != "prior" else "No outcome was used."
    sentences = [Paragraph(text, lead=len(lead) < 3) for text in lead]
    return [
        *sentences,
        *[Paragraph(" ".join(model.probabilities))] * bool(model.probabilities),
        Paragraph(" ".join([basis, *more])),
    ]


def _add_data(content: Content, reader: ModelsReader) -> None:
    described: list[list[Block]] = []
    for model in reader.models:
        design = model.design
        who = cohort.who_was_used(design.exclusions, design.inputs, design.layout.subjects, design.layout.rows)
        described.append(
            [
                Paragraph(who + cohort.left_out_by_arm(design, model.focus, model.wording)),
                *cohort.observed(design, model.focus, model.wording),
            ]
        )
    if all(blocks == described[0] for blocks in described):
        content.data += described[0]
    else:
        for name, blocks in zip(reader.names, described, strict=True):
            content.data += [Subheading(name), *blocks]


def _add_estimates(content: Content, reader: ModelsReader) -> None:
    def together(make: Callable[[ModelReader], Table], needs_focus: bool = False) -> Sequence[Block]:
        pairs = [(make(m), n) for m, n in zip(reader.models, reader.names, strict=True) if m.focus or not needs_focus]
        return side_by_side(*zip(*pairs, strict=True)) if pairs else []

    content.estimates += [*together(_contrasts, True), *together(_means, True), *together(_coefficients)]
    for model, name in zip(reader.models, reader.names, strict=True):
        which = f" ({name})" * (len(reader.models) > 1)
        content.estimates.append(Subheading(f"What the coefficients mean{which}"))
        content.estimates.append(Items([(each.term or "", each.text) for each in model.coefficient_readings]))
    for model, name in zip(reader.models, reader.names, strict=True):
        content.estimates.append(checks.covariance_table(model, f"{name}. " * (len(reader.models) > 1)))


def _table(model: ModelReader, caption: str, frame: pd.DataFrame, **options: Any) -> Table:
    estimator = model.estimator
    options |= {"draws": estimator.draws, "source": estimator.source}
    return effect_table(caption, frame, model.wording, estimator.level, **options)


def _contrasts(model: ModelReader) -> Table:
    assert model.focus is not None
    focus, wording, frame = model.focus, model.wording, model.contrast_table
    caption = f"Differences in mean {wording.title(model.design.formula.outcome.name)}, the first minus the second."
    labels = list(frame.columns[1 : 1 + len(focus.by)])
    return _table(model, caption, frame, labels=labels, undo=model.outcome, notes=model.method)


def _means(model: ModelReader) -> Table:
    assert model.focus is not None
    frame = model.mean_table
    caption = f"Least-squares means of {model.wording.title(model.design.formula.outcome.name)}."
    labels = list(frame.columns[: 1 + len(model.focus.by)])
    notes = describe_averaging(model.design, model.focus, model.wording, of_means=True)
    notes += [note for note in frame.attrs.get("notes", ()) if note not in model.notes]
    return _table(model, caption, frame, labels=labels, tested=False, undo=model.outcome, notes=notes)


def _coefficients(model: ModelReader) -> Table:
    frame = model.estimator.table(estimands.coefficients(model.design))
    return _table(model, f"Coefficients of the model for {model.design.formula.outcome.name}.", frame)


def _add_figures(content: Content, reader: ModelsReader) -> None:
    """Of results with one formula, the first stands for all, and the coefficients show how they differ."""
    seen = set()
    for model, name in zip(reader.models, reader.names, strict=True):
        design, focus, wording, result = model.design, model.focus, model.wording, model.estimator.result
        if (key := (design.formula.text, design.exclusions.rows_used)) in seen:
            continue
        seen.add(key)
        shown: dict[str, Any] = {"level": model.estimator.level, "about": f"{name}." * (len(reader.models) > 1)}
        term, predictors = design.formula.covariance, design.formula.predictors
        if focus is not None:
            if len(model.contrasts) <= 4 * MOST_CONTRASTS:
                scheduled = focus.time is not None and not design.layout.own_times
                over_time: dict[str, Any] = {"by": focus.time} if scheduled and not focus.by else {}
                content.figures += [
                    draw("contrasts", wording, result, focus.arm, **focus.of_contrasts, **model.tests.options, **shown),
                    draw("means", wording, result, focus.arm, **focus.of_means | over_time, **shown),
                ]
        else:
            numeric = [name for name in predictors if not isinstance(design.columns[name], Factor)]
            curves = [
                n for n in numeric if n not in design.formula.labelled and len(as_factor(design.columns[n]).levels) > 2
            ]
            content.figures += [draw("regression", wording, result, name, **shown) for name in curves[:2]]
        if term is not None and len(design.layout.visits) > 1 and design.layout.order_known:
            by = focus.arm if focus is not None and cohort.splits(design, focus) else None
            content.figures.append(draw("profiles", wording, result, by=by))
            if not design.layout.own_times and (design.exclusions.rows_left_out or not design.layout.observed.all()):
                content.figures.append(draw("dropout", wording, result, by=by))
    first, results = reader.models[0], [model.estimator.result for model in reader.models]
    if (len(results) > 1 and len(seen) == 1) or (first.focus is None and 2 < first.design.model.size <= MOST_CONTRASTS):
        content.figures.append(draw("coefficients", first.wording, results, level=first.estimator.level))
