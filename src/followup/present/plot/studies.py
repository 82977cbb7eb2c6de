"""The power curve of a simulation study."""

from numbers import Real
from typing import Any

import numpy as np

from followup.errors import OptionError
from followup.present.numbers import count, percent
from followup.present.plot import marks
from followup.present.plot.sheet import Chart, Sheet
from followup.present.plot.style import GUIDE, series_style, styled
from followup.simulation import Study

MAX_OVERLAID = 6
Z = 1.96


@styled
def power(study: Any, *, target: float | None = 0.8) -> Chart:
    """The share of replicates that rejected, by sample size, with a line for each estimand and one at `target`."""
    if not isinstance(study, Study):
        raise OptionError(f"power draws the result of study, not {type(study).__name__}.")
    if target is not None and not (isinstance(target, Real) and 0 < target < 1):
        raise OptionError(f"target must lie between 0 and 1, such as 0.8, not {target!r}.")
    table = study.summary()
    if table["power"].isna().all():
        raise OptionError("This study has no test or decision with a result, so it has no power to draw.")
    keys = list(study.labels)
    series = [rows for _, rows in table.groupby(keys, sort=False, dropna=False, observed=True)] if keys else [table]
    series = [rows.sort_values("subjects") for rows in series if rows["power"].notna().any()]
    overlaid = len(series) <= MAX_OVERLAID
    sheet, sizes = Sheet(1 if overlaid else len(series)), sorted(set(table["subjects"]))
    handles, names = [], []
    for index, rows in enumerate(series):
        axes, style = sheet.panels[0 if overlaid else index], series_style(index if overlaid else 0)
        x, share, error = rows[["subjects", "power", "power_mcse"]].to_numpy(dtype=float).T
        lower, upper = 100 * np.clip([share - Z * error, share + Z * error], 0, 1)
        marks.bars(axes, x, lower, upper, style["color"])
        handles += axes.plot(x, 100 * share, **style, clip_on=False, zorder=3, gid="estimates")
        parts = [rows[key].iloc[0] for key in keys]
        name = ", ".join(
            part if isinstance(part, str) else f"{key} {part}" for key, part in zip(keys, parts, strict=True)
        )
        names.append(name + (" (type I error)" if (rows["truth"] == study.rule.margin).all() else ""))
        axes.set_title("" if overlaid else names[-1])
    for axes in sheet.panels:
        marks.visit_axis(axes, sizes, [f"{size:,}" for size in sizes])
        axes.set_ylim(0, 100)
        if target is not None:
            axes.axhline(100 * target, **GUIDE, linestyle=(0, (4, 2)))
    sheet.share("xy")
    sheet.name_axes("Subjects in all arms", "Power (%)")
    if overlaid and any(names):
        sheet.legend(handles, names)
    line = "" if target is None else f" The level line is {percent(target)} power."
    sheet.note(f"{count(study.replicates, 'replicate')} a size. Bars are \u00b1{Z} Monte Carlo standard errors.{line}")
    if failed := int(table.groupby("subjects")["failed"].max().sum()):
        sheet.note(f"The shares leave out replicates that failed: {failed:,} of {study.replicates * len(sizes):,}.")
    return sheet.finish(f"Power by sample size. Analysis: {study.analysis}")
