"""How results are written for people: rounded tables, plain text for terminals, and HTML for notebooks."""

import math
import unicodedata
from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np
import pandas as pd

Facts = Iterable[tuple[str, str]]

ALIKE = 10  # spreads within this factor of each other are rounded alike
_DECIMALS = {"df": 1, "statistic": 2, "rhat": 3, "ess_bulk": 0, "ess_tail": 0, "fmi": 3}
_DECIMALS |= dict.fromkeys(["loglik", "aic", "aicc", "bic"], 2)
_PROBABILITIES = ("p_value", "q_value", "mcse_p_value", "probability", "prob_below", "prob_above")
_ON_ONE_SCALE = ("estimate", "std_error", "mean", "sd", "median", "lower", "upper", "min", "q1", "q3", "max")


def format_numbers(values: Iterable[float], scale: float | None = None, digits: int = 3) -> list[str]:
    """Round alike, so that `scale` (by default the smallest value of any weight) shows that many digits."""
    numbers = np.array(list(values), dtype=float)
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    if scale is None or not 0 < scale < math.inf:
        scale = max(sizes.min(), sizes.max() / 1e3) if len(sizes) else 1.0
    decimals = max(0, digits - 1 - math.floor(math.log10(scale)))
    plain = decimals <= 8 and sizes.max(initial=0) < 1e12
    return ["" if math.isnan(x) else f"{x:z.{decimals}f}" if plain else f"{x:.{digits + 1}g}" for x in numbers]


def format_probability(value: float) -> str:
    if math.isnan(value):
        return ""
    return "<0.0001" if value < 1e-4 else ">0.9999" if value > 0.9999 else f"{value:.4f}"


def format_table(table: pd.DataFrame) -> pd.DataFrame:
    """Every cell as text. An estimate and its limits are rounded by the size of their standard error."""
    spread = next((table[name] for name in ("std_error", "sd") if _is_float(table, name)), None)
    columns = {}
    for position, (name, column) in enumerate(table.items()):
        if column.dtype.kind != "f":
            cells = ["" if pd.isna(value) else str(value) for value in column]
        elif name in _PROBABILITIES:
            cells = [format_probability(value) for value in column]
        elif name in _DECIMALS:
            cells = ["" if math.isnan(value) else f"{value:z.{_DECIMALS[str(name)]}f}" for value in column]
        elif name in _ON_ONE_SCALE and spread is not None:
            cells = [format_numbers([x], s)[0] for x, s in zip(column, shared_spreads(spread), strict=True)]
        elif all(float(f"{x:.9g}") == x or math.isnan(x) for x in column):
            cells = ["" if math.isnan(x) else f"{x:.9g}" for x in column]  # labels such as week 0.5
        else:
            cells = format_numbers(column, digits=2 if "mcse" in str(name) else 3)
        columns[position] = cells
    return pd.DataFrame(columns, dtype=object).set_axis([str(name) for name in table.columns], axis=1)


def _is_float(table: pd.DataFrame, name: str) -> bool:
    return list(table.columns).count(name) == 1 and table[name].dtype.kind == "f"


def shared_spreads(spreads: Iterable[float]) -> list[float]:
    """The spread to round each row by: the smallest, so that decimal points line up, unless rows differ too much."""
    each = list(spreads)
    positive = [spread for spread in each if spread > 0]
    return [min(positive)] * len(each) if positive and max(positive) <= ALIKE * min(positive) else each


def printable(text: Any) -> str:
    """Control characters in users' labels are shown, not obeyed."""
    controls = ("Cc", "Cs", "Zl", "Zp")
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in controls or "\u202a" <= c <= "\u202e" else c for c in str(text)
    )


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def table_as_text(table: pd.DataFrame) -> str:
    """Labels flush left and numbers flush right. Nothing is cut or wrapped, however narrow the terminal."""
    columns = []
    for (name, cells), dtype in zip(format_table(table).items(), table.dtypes, strict=True):
        texts = [printable(text) for text in (name, *cells)]
        width = max(map(_width, texts))
        padded = [(text, " " * (width - _width(text))) for text in texts]
        columns.append([pad + text if dtype.kind in "iuf" else text + pad for text, pad in padded])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def facts_as_text(facts: Facts) -> str:
    pairs = [(printable(heading) + ":", printable(text)) for heading, text in facts]
    width = max((len(heading) for heading, _ in pairs), default=0)
    return "\n".join(f"{heading:{width}} {text}" for heading, text in pairs)


def as_text(facts: Facts, tables: Iterable[pd.DataFrame], notes: Iterable[str]) -> str:
    """The repr of a result."""
    parts = [facts_as_text(facts), *map(table_as_text, tables), *(f"Note: {printable(note)}" for note in notes)]
    return "\n\n".join(filter(None, parts))


def as_html(facts: Facts, tables: Iterable[pd.DataFrame], notes: Iterable[str]) -> str:
    """The _repr_html_ of a result. The classes keep MathJax away from labels such as $x$."""
    parts = ["<p>" + "<br>".join(f"<b>{escape(heading)}:</b> {escape(text)}" for heading, text in facts) + "</p>"]
    with pd.option_context("display.max_colwidth", None):
        parts += [format_table(table).to_html(index=False, border=0) for table in tables]
    parts += [f"<p><b>Note:</b> {escape(note)}</p>" for note in notes]
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
