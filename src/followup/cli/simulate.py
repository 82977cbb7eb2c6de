"""followup simulate"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from followup.cli.groups import given, items
from followup.cli.options import Seed, Source, Text, Texts, flag
from followup.cli.output import Output, Page, Reading
from followup.errors import OptionError, check_choice, suggestion

if TYPE_CHECKING:
    import pandas as pd

    from followup.simulation import Study
    from followup.simulation.study_file import StudyFile

MOST_FAILURES_SHOWN = 10


@dataclass(frozen=True)
class Machines:
    """Where many fits run."""

    workers: Annotated[int | None, flag("N", "Local processes. Default: one a core, if the job is long.")] = None
    scheduler: Annotated[Text, flag("ADDRESS", "Run on the Dask cluster at tcp://HOST:PORT.")] = None


def simulate(
    source: Source,
    formula: Annotated[
        Text, Argument(metavar="[FORMULA]", help="The analysis; for a data file, also its model.")
    ] = None,
    *,
    n: Annotated[Texts, flag("SIZES", "Subjects an arm: 40,60,80.", "--n")] = None,
    replicates: Annotated[int | None, flag("N", "Trials to simulate at each size. Default: 1000.")] = None,
    seed: Seed = None,
    arm: Annotated[Text, flag("COLUMN", "With a data file: the column with each subject's arm.")] = None,
    save_trial: Annotated[Path | None, flag("OUT", "Save the first simulated trial: .csv, .tsv or .xlsx.")] = None,
    save_estimates: Annotated[Path | None, flag("OUT", "Save the result of every replicate.")] = None,
    machines: Machines,
    reading: Reading,
    output: Output,
) -> None:
    """Find the power, bias and coverage of an analysis by simulation.

    FILE is a study written in TOML, or pilot data to fit and then simulate from. Flags take the place of the
    file's settings.
    """
    from followup import simulation, tables

    reading.check([source.file])
    with output.page(inputs := [source.file]) as page:
        plan = _plan(source, formula, arm)
        inputs += [plan.data] if plan.data else []
        for path in filter(None, (output.save, save_trial, save_estimates)):
            tables.check_table_path(path, protect=inputs)
        reading.check(inputs)
        settings = dict(plan.study or {}) | given(formula=formula, n=_sizes(n), replicates=replicates, seed=seed)
        if plan.study is None and formula is None:
            if reading.report or reading.explain or n or replicates or save_estimates:
                raise OptionError("The file states a trial but no study. Add a table [study], or give a FORMULA.")
            page.tables["trial"] = first = simulation.simulate(plan.trial, seed=seed)
        else:
            if getattr(reading.context.get_parameter_source("level"), "name", "") == "COMMANDLINE":
                settings["level"] = reading.level
            check_choice("analysis", settings.get("analysis", "fit"), ("fit", "sample", "impute"))
            if settings.get("analysis") == "impute":
                settings |= _by_imputation(plan, settings)
            result = simulation.study(plan.trial, **settings, workers=machines.workers, client=machines.scheduler)
            _describe(page, result, output)
            replace(reading, level=result.level).present(page, result, inputs)
            if save_estimates is not None:
                tables.save_table(result.estimates(), save_estimates, protect=inputs)
                page.written.append(f"Saved every replicate's result to {save_estimates}")
            first = result.data(1, subjects=result.subjects[0])
        if save_trial is not None:
            tables.save_table(first, save_trial, protect=inputs)
            page.written.append(f"Saved one trial to {save_trial}")


def _plan(source: Source, formula: str | None, arm: str | None) -> "StudyFile":
    from followup import likelihood, simulation
    from followup.simulation.study_file import StudyFile

    if source.file.suffix.lower() == ".toml":
        if arm is not None or source != Source(source.file):
            raise OptionError("--arm and the flags for reading a table go with a data file, not with a TOML study.")
        return simulation.read_study(source.file)
    if formula is None:
        raise OptionError("Give a study as a .toml file, or a data file and the FORMULA to fit to it.")
    return StudyFile(simulation.FittedTrial(likelihood.fit(formula, source.read(formula)), arm=arm), {}, {}, {}, None)


def _sizes(texts: list[str] | None) -> list[int]:
    try:
        return [int(text) for text in items(texts)]
    except ValueError:
        raise OptionError(f"--n takes whole numbers, such as 40,60,80, not {','.join(items(texts))!r}.") from None


def _describe(page: Page, result: "Study", output: Output) -> None:
    from followup.simulation.result import CAPTION

    page.facts, failures = result.facts, result.failures()
    page.values = {name: getattr(result, name) for name in ("formula", "analysis", "replicates", "seed", "level")}
    page.values |= {"alternative": result.alternative, "margin": result.rule.margin}
    if output.as_json or output.save:
        page.tables |= {"summary": result.summary(), "failures": failures}
    else:
        page.tables["summary"] = result.brief()
        page.facts.append(("Reading", CAPTION))
        if len(failures):
            page.tables["commonest_failures"] = failures.nlargest(MOST_FAILURES_SHOWN, "count")


@dataclass(frozen=True)
class ByImputation:
    """The analysis of one simulated trial. It gives no tests, so that the study's level and margin apply."""

    impute: Mapping[str, Any]
    analyze: Mapping[str, Any]
    table: str  # "contrasts" or "means"
    estimands: Mapping[str, Any]

    def __call__(self, data: "pd.DataFrame", seed: int) -> "pd.DataFrame":
        from followup.dropout import impute

        options = dict(self.impute)
        if options.get("method", "bayes") == "bayes":
            options |= {"seed": seed, "threads": 1}
        elif options.get("resampling") == "bootstrap":
            options["seed"] = seed
        imputed = impute(data=data, progress=False, **options)
        return getattr(imputed.analyze(**self.analyze), self.table)(**self.estimands).loc[:, :"df"]

    def __str__(self) -> str:
        impute, analyze = (", ".join(f"{k}={v!r}" for k, v in each.items()) for each in (self.impute, self.analyze))
        return f"impute({impute}).analyze({analyze})"


def _by_imputation(plan: "StudyFile", settings: dict[str, Any]) -> dict[str, Any]:
    """The settings of `study` that make imputation its analysis."""
    for name in plan.analyze:
        if name not in (known := ("formula", "delta", "shift_gaps", "df")):
            raise OptionError(f"[analyze] cannot hold {name!r}. {suggestion(name, known)}")
    if stray := plan.impute.keys() & {"data", "seed", "progress", "threads", "events"}:
        raise OptionError(f"[impute] cannot set {min(stray)}, which differs between the replicates or their workers.")
    if "formula" not in settings or settings.get("coefficients"):
        raise OptionError("A study by imputation needs a formula in [study], and gives contrasts or means.")
    reference = plan.impute.get("reference", settings.get("reference", plan.trial.arms[0]))
    options = {"formula": settings["formula"], "arm": plan.trial.arm_column, "reference": reference, **plan.impute}
    table = "means" if "means" in settings else "contrasts"
    shared = {name: settings[name] for name in ("by", "reference", "pairwise", "at") if name in settings}
    if table == "contrasts" and not shared.get("pairwise"):
        shared.setdefault("reference", reference)
    estimands = shared | given(variable=settings.get(table), weights=settings.get("mean_weights"))
    return shared | {"analysis": ByImputation(options, plan.analyze, table, estimands)}
