"""What the text of one cell stands for: a label, a number or a missing value."""

import re
import unicodedata

MISSING = frozenset(["", ".", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>"])
# These could be labels, so they mean missing only in a column of numbers. SAS and Stata write .A to .Z and .a to .z.
MISSING_AMONG_NUMBERS = re.compile(r"NULL|na|\.[A-Za-z_]")
DOTTED_ID = re.compile(r"[0-9]+\.[1-9][0-9]*")  # a site and a running number, as in 101.9 and 101.10

_INVISIBLE = {0xA0: " ", 0x2007: " ", 0x2009: " ", 0x202F: " ", 0x200B: None, 0xFEFF: None}
# Full-width digits and signs, and the typographic minus and apostrophe
_PLAIN_DIGITS = {code + 0xFEE0: code for code in b"0123456789+,-."} | {0x2212: 45, 0x2013: 45, 0x2019: 39}


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}([{thousands} '])\d{{3}}(?:\1\d{{3}})*(?:[{decimal}]\d*)?"
    plain = rf"(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d{{1,3}})?"
    return re.compile(rf"[+-]?(?:{plain}|{grouped}|inf(?:inity)?)", re.ASCII | re.IGNORECASE)


NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}  # by decimal mark
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def tidy(text: str) -> str:
    """Without stray spaces, and with one spelling of each accent, so that labels that look alike are alike."""
    return text.strip() if text.isascii() else unicodedata.normalize("NFC", text).translate(_INVISIBLE).strip()


def plain_digits(text: str) -> str:
    return text if text.isascii() else text.translate(_PLAIN_DIGITS)


def as_python(number: str, decimal: str) -> str:
    """A number as Python spells it."""
    return number.translate(_TO_PYTHON[decimal])


def is_number(cell: object) -> bool:
    """Whether a cell is a number, or is text that spells one with either decimal mark."""
    if isinstance(cell, str):
        return any(pattern.fullmatch(plain_digits(cell)) for pattern in NUMBER.values())
    return isinstance(cell, int | float)


def is_word(cell: object) -> bool:
    return isinstance(cell, str) and cell not in MISSING and not is_number(cell)
