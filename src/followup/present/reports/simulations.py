"""The sections of a report on a simulation study, or on one model fitted to many outcomes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from followup.present import numbers
from followup.present.readings.simulations import ManyReader, StudyReader, with_error
from followup.present.reports.calls import as_source
from followup.present.reports.document import Content, Facts, Paragraph, items
from followup.present.reports.drawing import draw
from followup.present.reports.tabulating import tabulate
from followup.present.wording import Wording

TOP_ROWS = 20
_RESULTS = ("estimate", "std_error", "lower", "upper", "df_num", "p_value", "q_value", "subjects")
_MEASURES = {
    "bias": "Bias",
    "empirical_se": "Empirical SE",
    "model_se": "Model SE",
    "coverage": "Coverage, %",
    "power": "Power, %",
}
_SETTINGS = {"visits": "Visits", "times": "Times", "means": "True means", "sd": "SD", "correlation": "Correlation"}
_SETTINGS |= {"covariance": "Covariance", "covariates": "Covariates", "sites": "Sites", "site_sd": "SD of sites"}
_SETTINGS |= {"t_df": "df of t errors"}
_HEADINGS = {name: name.capitalize() for name in ("subjects", "truth", "failed", "reason", "count")}
_HEADINGS |= {"first_replicate": "First replicate"}


def add_study(content: Content, reader: StudyReader) -> str:
    study, wording = reader.study, Wording()
    content.finding.append(items(reader.sentences(reader.leading)))
    content.model.append(Facts([*study.facts, *_settings(study.trials[0])]))
    note = "Monte Carlo standard errors are in brackets. Where the truth is the margin, power is the type I error."
    summary = reader.summary
    leading = summary[["subjects", *study.labels, "truth", "failed"]].rename(columns=_HEADINGS)
    table = tabulate("Performance over the replicates.", leading, wording, note=note)
    measures = [name for name in _MEASURES if summary[name].notna().any()]
    cells = [["{} ({})".format(*with_error(row, name)) for name in measures] for row in summary.to_dict("records")]
    content.estimates.append(
        replace(
            table,
            header=[*table.header, *(_MEASURES[name] for name in measures)],
            rows=[[*row, *more] for row, more in zip(table.rows, cells, strict=False)],
            numeric=[*table.numeric, *[True] * len(measures)],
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
    texts = {heading: _plain(getattr(trial, name, None)) for name, heading in _SETTINGS.items()}
    return [(heading, text) for heading, text in texts.items() if text not in ("None", "", "0")]


def _plain(value: Any) -> str:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {_plain(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(f"({_plain(item)})" if np.ndim(item) else _plain(item) for item in value)
    if isinstance(value, float | int | str):
        return value if isinstance(value, str) else numbers.short(value, 6)
    return as_source(value).replace("fu.", "")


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
    results = [name for name in _RESULTS if name in table]
    ranked = table[table["p_value"].notna()].sort_values("p_value")
    if "term" in reader.labels and (ranked["term"] != "Intercept").any():
        ranked = ranked[ranked["term"] != "Intercept"]
    top = ranked.head(TOP_ROWS)[["outcome", *reader.labels, *results]].rename(columns=_HEADINGS)
    caption = f"The {len(top)} smallest p-values of {len(ranked):,}" + (
        ", leaving out intercepts." if "term" in top else "."
    )
    sided = "" if options.get("alternative", "two-sided") == "two-sided" else "one-sided "
    interval = f"{sided}{numbers.percent(options.get('level', 0.95))} CI"
    note = (
        "SE, standard error; CI, confidence interval; FDR, the smallest false-discovery rate at which the row is found."
    )
    content.estimates.append(tabulate(caption, top, wording, interval=interval, note=note))
    for column, caption in (
        ("reason", "Outcomes with rows that have no result."),
        ("note", "Notes on single outcomes."),
    ):
        flagged = table.loc[table[column] != "", ["outcome", column]].drop_duplicates()
        if len(flagged):
            content.diagnostics.append(tabulate(caption, pd.DataFrame(flagged).rename(columns=str.capitalize), wording))
    return f"One model fitted to {outcomes}"
