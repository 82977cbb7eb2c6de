"""The sections of a report on a simulation study, or on one model fitted to many outcomes."""

from dataclasses import replace

import pandas as pd

from followup.present import numbers
from followup.present.readings.simulations import ManyReader, StudyReader
from followup.present.reports.calls import as_source
from followup.present.reports.document import Content, Facts, Paragraph, items
from followup.present.reports.drawing import draw
from followup.present.reports.tabulating import tabulate
from followup.present.wording import Wording

TOP_ROWS = 25
_HEADINGS = {"empirical_se": "Empirical SE", "model_se": "Model SE", "first_replicate": "First replicate"}
_WORDS = "subjects truth failed bias coverage power reason count"
_HEADINGS |= {word: word.capitalize() for word in _WORDS.split()}


def add_study(content: Content, reader: StudyReader) -> str:
    study, wording = reader.study, Wording()
    content.finding.append(items(reader.sentences(reader.leading)))
    content.model.append(Facts([*study.facts, *_settings(study.trials[0])]))
    note = "Monte Carlo standard errors are in brackets. Where the truth is the margin, power is the type I error."
    brief = study.brief()
    table = tabulate("Performance over the replicates.", brief.rename(columns=_HEADINGS), wording, note=note)
    lead = 1 + len(study.labels)
    content.estimates.append(
        replace(
            table,
            rows=[[*row[:lead], *map(numbers.signed, row[lead:])] for row in table.rows],
            numeric=[place >= lead for place in range(len(table.header))],
        )
    )
    if reader.summary["power"].notna().any():
        content.figures.append(draw("power", wording, study))
    if len(failures := study.failures()):
        content.diagnostics.append(tabulate("Replicates that failed.", failures.rename(columns=_HEADINGS), wording))
    else:
        content.diagnostics.append(Paragraph("No replicate failed."))
    return "Simulation study"


def _settings(trial: object) -> list[tuple[str, str]]:
    names = ("means", "sd", "correlation", "covariance", "visits", "times", "covariates", "sites", "site_sd", "t_df")
    values = {name: as_source(getattr(trial, name, None)) for name in names}
    unset = ("None", "{}", "0.0")
    return [(f"Trial's {name}", text.replace("fu.", "")) for name, text in values.items() if text not in unset]


def add_many(content: Content, reader: ManyReader) -> str:
    table, wording = reader.table, Wording()
    options = dict(table.attrs.get("fit_many", {}))
    outcomes = numbers.count(table["outcome"].nunique(), "outcome")
    content.finding.append(items(reader.sentences()))
    if table["subjects"].notna().any():
        low, high = table["subjects"].min(), table["subjects"].max()
        used = f"{low:,}" if low == high else f"{low:,} to {high:,}"
        content.data.append(
            Paragraph(f"Each of {outcomes} was fitted to the rows in which it was seen: {used} subjects.")
        )
    stated = ", ".join(f"{k}={as_source(v)}" for k, v in options.items() if k not in ("formula", "outcomes"))
    content.model.append(
        Facts(
            [("Formula", options.get("formula", "not recorded")), ("Outcomes", outcomes), ("Options", stated or "none")]
        )
    )
    results = [
        name for name in ("estimate", "lower", "upper", "df_num", "p_value", "q_value", "subjects") if name in table
    ]
    ranked = table[table["p_value"].notna()].sort_values("p_value")
    if "term" in reader.labels and (ranked["term"] != "Intercept").any():
        ranked = ranked[ranked["term"] != "Intercept"]
    top = ranked.head(TOP_ROWS)[["outcome", *reader.labels, *results]].rename(columns=_HEADINGS)
    caption = f"The {len(top)} smallest p-values of {len(ranked):,}" + (
        ", leaving out intercepts." if "term" in top else "."
    )
    sided = "" if options.get("alternative", "two-sided") == "two-sided" else "one-sided "
    interval = f"{sided}{numbers.percent(options.get('level', 0.95))} CI"
    note = "CI, confidence interval; FDR, the smallest false-discovery rate at which the row is found."
    content.estimates.append(tabulate(caption, top, wording, interval=interval, note=note))
    for column, caption in (
        ("reason", "Outcomes with rows that have no result."),
        ("note", "Notes on single outcomes."),
    ):
        flagged = table.loc[table[column] != "", ["outcome", column]].drop_duplicates()
        if len(flagged):
            content.diagnostics.append(tabulate(caption, pd.DataFrame(flagged).rename(columns=str.capitalize), wording))
    return f"One model fitted to {outcomes}"
