"""Measure, wrap and format text without drawing it. Lengths are in inches and sizes in points."""

import re

import numpy as np

from followup.display import printable
from followup.linalg import Array
from followup.present.numbers import rounded
from followup.present.plot.fonts import letter_width

SIZE, SMALL = 9.0, 8.0
MAX_LINES = 8
_PIECES = re.compile(r"[^ :/,_]*(?:[:/,_] *| +)|[^ :/,_]+")  # a line may end after any of these


def width(text: str, size: float = SMALL) -> float:
    return max(sum(map(letter_width, line)) for line in text.split("\n")) * size / 72


def height(text: str, size: float = SMALL) -> float:
    return (text.count("\n") + 1) * 1.25 * size / 72 if text else 0.0


def wrap(text: str, room: float, size: float = SMALL) -> str:
    """Break lines that are wider than the room: between words, and within a word only if it does not fit alone."""
    lines = []
    for paragraph in map(printable, text.split("\n")):
        line = ""
        for word in re.findall(r"[^ ]+ *| +", paragraph):
            for piece in _split(word, room, size):
                if line and width((line + piece).rstrip(), size) > room:
                    lines.append(line.rstrip())
                    line = ""
                line += piece
        lines.append(line)
    return "\n".join(lines if len(lines) <= MAX_LINES else [*lines[: MAX_LINES - 1], "\u2026"])


def _split(word: str, room: float, size: float) -> list[str]:
    if width(word.rstrip(), size) <= room:
        return [word]
    return [part for piece in _PIECES.findall(word) for part in (piece if width(piece, size) > room else [piece])]


def with_size(name: str, size: int) -> str:
    """As in `placebo (n = 60)`, with spaces at which no line breaks."""
    return f"{name} (n\u00a0=\u00a0{size:,})"


def intervals(values: Array) -> list[str]:
    """Rows of estimate, lower and upper as `-2.83 (-5.02 to -0.64)`. Rows of like precision share their decimals."""
    spreads = np.abs(values[:, 1:] - values[:, :1]).min(axis=1) / 2  # near the standard error
    least = spreads[spreads > 0].min(initial=np.inf)
    spreads = np.where(spreads <= 30 * least, least, spreads)
    return [
        "not estimable" if np.isnan(row[0]) else "{} ({} to {})".format(*rounded(row, spread))
        for row, spread in zip(values, spreads, strict=True)
    ]
