"""followup impute"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from followup.cli.groups import given, items, pairs
from followup.cli.options import Formula, ModelOptions, Seed, Source, Text, Texts, fixed_values, flag, switch
from followup.cli.output import Output, Page, Reading
from followup.errors import OptionError

if TYPE_CHECKING:
    import pandas as pd

    from followup.dropout import Analysis, Imputed, TippingPoint

Count = int | None
MOST_STEPS = 100_000
STRATEGY_HELP = (
    "missing-at-random (default), jump-to-reference, copy-reference, copy-increments or last-mean. "
    "Several, or all, are shown side by side."
)


@dataclass(frozen=True)
class Tipping:
    """Whether and where to look for tipping points."""

    tipping_point: Annotated[bool, switch("--tipping-point", "Find the delta at which significance is lost.")] = False
    tipping_visit: Annotated[Text, flag("VISIT", "The visit of the tipping point. Default: the last.")] = None
    deltas: Annotated[Text, flag("SHIFTS", "Shifts of the arm to map: 0,1,2 or FROM:TO:COUNT.")] = None
    reference_deltas: Annotated[Text, flag("SHIFTS", "Shifts of the reference arm to map.")] = None

    @property
    def keywords(self) -> dict[str, Any]:
        axes = {"deltas": self.deltas, "reference_deltas": self.reference_deltas}
        options = given(visit=self.tipping_visit) | {name: _axis(text) for name, text in axes.items() if text}
        if options and not self.tipping_point:
            raise OptionError("--tipping-visit, --deltas and --reference-deltas go with --tipping-point.")
        return options


def impute(
    source: Source,
    formula: Formula,
    *,
    arm: Annotated[str, flag("COLUMN", "The column with each subject's arm.")],
    reference: Annotated[Text, flag("LEVEL", "The control arm.")] = None,
    strategy: Annotated[Texts, flag("NAMES", STRATEGY_HELP)] = None,
    events: Annotated[Path | None, flag("FILE", "A table of events: subject, first visit affected, strategy.")] = None,
    method: Annotated[Text, flag("NAME", "bayes (default) or conditional-mean.")] = None,
    imputations: Annotated[Count, flag("N", "For bayes. Default: 1000.")] = None,
    resampling: Annotated[Text, flag("NAME", "For conditional-mean: jackknife (default) or bootstrap.")] = None,
    resamples: Annotated[Count, flag("N", "For the bootstrap. Default: 1000.")] = None,
    strata: Annotated[Texts, flag("COLUMNS", "For the bootstrap: strata besides the arm.")] = None,
    seed: Seed = None,
    prior: Annotated[Texts, flag("PRIOR", "For bayes, as for sample. May be repeated.")] = None,
    warmup: Annotated[Count, flag("N", "For bayes: draws of each chain to discard first.")] = None,
    thin: Annotated[Count, flag("N", "For bayes: keep every Nth draw. Default: as independence needs.")] = None,
    threads: Annotated[Count, flag("N", "For bayes: chains to run at once.")] = None,
    model: ModelOptions,
    analysis: Annotated[Text, flag("FORMULA", "An ANCOVA or MMRM. Default: ANCOVA on the arm and covariates.")] = None,
    delta: Annotated[Texts, flag("SHIFT", "3, or by visit 0,1,2,3; or ARM=either, or VISIT=3, repeated.")] = None,
    shift_gaps: Annotated[bool, switch("--shift-gaps", "Let delta shift gaps before the event too.")] = False,
    df: Annotated[Text, flag("NAME", "For bayes: barnard-rubin (default) or rubin.")] = None,
    means: Annotated[bool, switch("--means", "Show the least-squares mean of each arm.")] = False,
    pairwise: Annotated[bool, switch("--pairwise", "Contrast every pair of arms.")] = False,
    mean_weights: Annotated[Text, flag("KIND", "equal (default), proportional or counterfactual.")] = None,
    at: Annotated[Texts, flag("NAME=VALUES", "Fix a variable for means and contrasts: baseline=20.")] = None,
    alternative: Annotated[Text, flag("SIDE", "two-sided (default), less or greater.")] = None,
    adjust: Annotated[Text, flag("NAME", "For contrasts: holm or dunnett.")] = None,
    family: Annotated[Text, flag("SCOPE", "Adjust within each visit (by, the default) or over all.")] = None,
    tipping: Tipping,
    save_completed: Annotated[Path | None, flag("OUT", "Save the completed data sets: .csv, .tsv or .xlsx.")] = None,
    reading: Reading,
    output: Output,
) -> None:
    """Ask whether dropouts change the answer: reference-based imputation and tipping points."""
    from followup import dropout, tables

    inputs, level, mapped = [source.file, events], reading.level, tipping.keywords
    reading.check(inputs)
    if save_completed is not None:
        tables.check_table_path(save_completed, protect=inputs)
    shifts = {"delta": _delta(delta or []), "shift_gaps": shift_gaps}
    names = items(strategy)
    with output.page(inputs) as page:
        options = given(reference=reference, method=method, imputations=imputations, resampling=resampling, seed=seed)
        options |= given(resamples=resamples, strata=items(strata), warmup=warmup, thin=thin, threads=threads)
        if names and names != ["all"]:
            options["strategy"] = names[0]
        if events is not None:
            options["events"] = tables.read(events)
        if prior:
            from followup.bayes import parse_prior

            options["prior"] = parse_prior(prior)
        first = dropout.impute(formula, source.read(formula), arm=arm, **options, **model.keywords)
        analyses = [imputed.analyze(analysis, df=df, **shifts) for imputed in _under_each(first, names)]
        _describe(page, analyses)

        averaging = given(weights=mean_weights, at=fixed_values(at), level=level)
        tests = averaging | given(pairwise=pairwise, alternative=alternative, adjust=adjust, family=family)
        page.tables["contrasts"] = _side_by_side(analyses, [each.contrasts(**tests) for each in analyses])
        page.tables["outcomes"] = first.summary()
        if means:
            page.add({"means": _side_by_side(analyses, [each.means(**averaging) for each in analyses])})
        points = [
            each.tipping_point(arm=other, level=level, **mapped, **given(alternative=alternative))
            for each in (analyses if tipping.tipping_point else ())
            for other in first.arms
            if other != first.reference
        ]
        if points:
            _add_tipping_points(page, points, bool(output.as_json or output.save or mapped.keys() - {"visit"}))
        results = [*analyses, *points]
        reading.present(page, results if len(results) > 1 else results[0], inputs, **tests)
        if save_completed is not None:
            completed = [each.imputed.completed(**shifts) for each in analyses]  # type: ignore[arg-type]
            table = _side_by_side(analyses, completed) if len(analyses) > 1 else completed[0]
            tables.save_table(table, save_completed, protect=inputs)
            page.written.append(f"Saved the completed data sets to {save_completed}")


def _under_each(first: "Imputed", names: list[str]) -> list["Imputed"]:
    """Several strategies each follow all the events, beside the mixture that a table of events may state."""
    chosen = first.available_strategies if names == ["all"] else names if len(names) > 1 else ()
    under = [first if name == first.strategy else first.with_strategy(name) for name in chosen]
    return list({imputed.strategy: imputed for imputed in [first, *under]}.values())


def _describe(page: Page, analyses: list["Analysis"]) -> None:
    first = analyses[0]
    imputed, used = first.imputed, first.exclusions
    strategies = [each.imputed.strategy for each in analyses]
    page.facts = [
        (heading, text.replace(imputed.strategy, ", ".join(strategies), 1) if heading == "Strategy" else text)
        for heading, text in first.facts
    ]
    page.notes = [note for each in analyses for note in each.notes]
    settings = ("formula", "arm", "reference", "visits", "method", "imputations", "resampling", "resamples", "seed")
    page.values = {name: getattr(imputed, name) for name in settings}
    page.values |= {"strategies": strategies, "analysis": first.formula, "delta": first.delta}
    page.values |= {"subjects": used.subjects_used, "rows": used.rows_used}
    page.values["left_out"] = {"subjects": used.subjects_by_reason, "rows": used.rows_by_reason}


def _side_by_side(analyses: list["Analysis"], tables: list["pd.DataFrame"]) -> "pd.DataFrame":
    from followup.dropout.export import side_by_side

    return side_by_side([each.imputed.strategy for each in analyses], tables)


def _add_tipping_points(page: Page, points: list["TippingPoint"], with_grid: bool) -> None:
    import pandas as pd

    analyses = [point.analysis for point in points]
    shown = ("arm", "visit", "estimate", "p_value", "significant", "delta")
    rows = [pd.DataFrame([{name: getattr(point, name) for name in shown}]) for point in points]
    page.tables["tipping_points"] = _side_by_side(analyses, rows)
    if with_grid:
        grids = [point.grid.assign(arm=point.arm)[["arm", *point.grid.columns]] for point in points]
        page.tables["tipping_grid"] = _side_by_side(analyses, grids)


def _numbers(texts: list[str]) -> list[float]:
    try:
        return [float(text) for text in texts]
    except ValueError:
        raise OptionError(f"A shift must be a number, such as 2.5 or -3; got {', '.join(texts)!r}.") from None


def _delta(texts: list[str]) -> Any:
    def by_visit(text: str) -> float | list[float]:
        numbers = _numbers(items([text]))
        return numbers[0] if len(numbers) == 1 else numbers

    if len(texts) == 1 and "=" not in texts[0]:
        return by_visit(texts[0])
    return {name: by_visit(text) for name, text in pairs("--delta", texts).items()} or 0


def _axis(text: str) -> Any:
    import numpy as np

    if ":" not in text:
        return _numbers(items([text]))
    numbers = _numbers(text.split(":"))
    if len(numbers) != 3 or not np.isfinite(numbers).all() or numbers[2] not in range(2, MOST_STEPS + 1):
        raise OptionError(f"Write a range of shifts as FROM:TO:COUNT, with 2 to {MOST_STEPS:,} steps, not {text!r}.")
    return np.linspace(numbers[0], numbers[1], int(numbers[2])).round(12)
