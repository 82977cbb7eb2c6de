"""Numbers as they stand in a sentence."""

from collections.abc import Iterable, Sequence
from math import floor, isnan, log10

from followup.display import format_numbers

MINUS = "\u2212"  # unlike a hyphen, it never ends a line
EMPTY = "\u2014"


def signed(text: str) -> str:
    return text.replace("-", MINUS, text.startswith("-")).replace("inf", "\u221e")


def rounded(values: Iterable[float], spread: float) -> list[str]:
    """To the decimals that show two digits of a standard error."""
    return [signed(text) or EMPTY for text in format_numbers(values, spread, digits=2)]


def short(value: float, digits: int = 4) -> str:
    """A few significant digits, and every digit before the point."""
    text = f"{value:.0f}" if 10**digits <= abs(value) < 1e13 else f"{value + 0.0:.{digits}g}"
    return EMPTY if isnan(value) else signed(text)


def p_value(p: float, threshold: float = 0.05) -> str:
    """Rounding never carries a p-value onto or across the threshold."""
    if isnan(p):
        return EMPTY
    if p < min(0.001, threshold):
        return f"< {min(0.001, threshold):g}"
    if p > max(0.99, threshold):
        return "> 0.99"
    decimals = 3 if p < 0.1 else 2
    while decimals < 8 and (round(p, decimals) - round(threshold, 12)) * (p - threshold) <= 0:
        decimals += 1
    return f"{p:.{decimals}f}"


def p_statement(p: float, threshold: float = 0.05) -> str:
    text = p_value(p, threshold)
    return f"p {text}" if text[0] in "<>" else f"p = {text}"


def share_of_draws(share: float, draws: int) -> str:
    """Draws cannot show that a probability is 0 or 1, and few draws cannot show three decimals."""
    if isnan(share):
        return EMPTY
    decimals = min(3, max(1, floor(log10(draws / 3))))  # none in n draws means below about 3 / n
    least = 10.0**-decimals
    if share < least:
        return f"< {least:.{decimals}f}"
    return f"> {1 - least:.{decimals}f}" if share > 1 - least else f"{share:.{decimals}f}"


def percent(level: float) -> str:
    return f"{100 * level:.6g}%"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def joined(items: Sequence[str]) -> str:
    return " and ".join(items) if len(items) < 3 else f"{', '.join(items[:-1])} and {items[-1]}"
