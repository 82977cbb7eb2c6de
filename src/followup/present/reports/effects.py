"""Tables of coefficients, means and contrasts, alike for fits, posteriors and pooled analyses."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from followup.present import numbers
from followup.present.readings.quantities import Outcome, Quantity
from followup.present.reports.document import Table
from followup.present.reports.tabulating import rename, tabulate
from followup.present.wording import Wording


def effect_table(
    caption: str,
    frame: pd.DataFrame,
    wording: Wording,
    level: float,
    *,
    labels: Sequence[str] = (),
    tested: bool = True,
    draws: int = 0,
    source: str = "posterior",
    undo: Outcome | None = None,
    notes: Sequence[str] = (),
) -> Table:
    """`frame` is a result's table. `undo` adds the estimates of a logarithm on the original scale."""
    leading = list(frame.columns[: list(frame.columns).index("mean" if draws else "estimate")])
    share = numbers.percent(level)
    if not draws:
        shown = ["estimate", "std_error", "df", "lower", "upper", *["p_value"] * tested, "fmi", "mcse"]
        shown = [name for name in shown if name in frame.columns and not (name == "df" and np.isinf(frame[name]).all())]
        interval, key = f"{share} CI", ["SE, standard error; CI, confidence interval."]
    else:
        shown = ["mean", "sd", "lower", "upper", *["prob_below"] * tested]
        interval = f"{share} CrI" if source == "posterior" else f"{share} interval"
        key = [f"Mean and SD are those of the {source}{'; CrI, central credible interval' * (source == 'posterior')}."]
    if frame[shown[0]].isna().any():
        key.append(f"{numbers.EMPTY}, not estimable.")
    key += ["FMI, fraction of missing information; MCSE, Monte Carlo standard error."] * ("fmi" in shown)
    key += ["P(<0), the probability of a value below zero."] * ("prob_below" in shown)
    note = " ".join([*key, *notes])
    table = tabulate(caption, frame[leading + shown], wording, labels=labels, interval=interval, draws=draws, note=note)
    table = rename(table, prob_below="P(<0)")
    if undo is None or undo.base is None:
        return table
    cells = [
        "{1} ({2})".format(*undo.shown(quantity)) if quantity.known else numbers.EMPTY
        for quantity in Quantity.of_rows(frame.head(len(table.rows)), level, draws)
    ]
    return replace(
        table,
        header=[*table.header, f"{'Ratio' if tested else 'Geometric mean'} ({interval})"],
        rows=[[*row, cell] for row, cell in zip(table.rows, cells, strict=True)],
        numeric=[*table.numeric, True],
    )
