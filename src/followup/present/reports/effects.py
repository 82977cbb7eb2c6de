"""Tables of coefficients, means and contrasts, alike for fits, posteriors and pooled analyses."""

from collections.abc import Sequence
from typing import Any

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
    table = frame[leading + shown].copy()
    if undo is not None and undo.base is not None:
        heading = "Ratio" if tested else "Geometric mean"
        table[heading] = np.nan  # filled in below, as text
    if table[shown[0]].isna().any():
        key.append(f"{numbers.EMPTY}, not estimable.")
    made = tabulate(
        caption, table, wording, labels=labels, interval=interval, draws=draws, note=" ".join([*key, *notes])
    )
    if undo is not None and undo.base is not None:
        undone = [_undone(undo, row, level, draws) for row in frame.head(len(made.rows)).to_dict("records")]
        rows = [[*row[:-1], cell] for row, cell in zip(made.rows, undone, strict=True)]
        made = Table(caption, [*made.header[:-1], f"{heading} ({interval})"], rows, made.numeric, made.note)
    return rename(made, prob_below="P(< 0)")


def contrast_names(wording: Wording, arm: str, others: Sequence[Any], reference: Any) -> list[str]:
    origin = wording.setting(arm, reference, bare=True)
    return [f"{wording.setting(arm, level, bare=True)} vs {origin}" for level in others]


def _undone(outcome: Outcome, row: Any, level: float, draws: int) -> str:
    quantity = Quantity.of_row(row, level, draws)
    _, value, limits = outcome.shown(quantity)
    return f"{value} ({limits})" if quantity.known else numbers.EMPTY
