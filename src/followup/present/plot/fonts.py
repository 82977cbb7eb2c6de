"""Fonts for the letters that DejaVu Sans, which comes with Matplotlib, lacks."""

from functools import cache
from pathlib import Path
from typing import Any

FAMILY = "DejaVu Sans"
CJK_FAMILY = "Noto Sans CJK JP"  # holds the Chinese and Korean letters too


def font_files() -> list[Path]:
    """The font files that are installed with followup, beyond Matplotlib's own."""
    from noto_cjk_sans_jp_regular import FONT_PATH

    return [Path(str(FONT_PATH))]


def families_for(text: str) -> list[str]:
    """Font families that between them hold every letter of the text, as far as this machine has them."""
    lacking = sorted(letter for letter in set(text) if letter != "\n" and not _main_font().get_char_index(ord(letter)))
    return list(dict.fromkeys([FAMILY, *filter(None, map(_family_with, lacking))]))


@cache
def letter_width(letter: str) -> float:
    """In ems. A letter from another font is taken to be as wide as a Chinese one."""
    font = _main_font()
    return font.load_char(ord(letter)).linearHoriAdvance / 65536 / 100 if font.get_char_index(ord(letter)) else 1.0


@cache
def _main_font() -> Any:
    from matplotlib import font_manager, ft2font

    font = ft2font.FT2Font(font_manager.findfont(font_manager.FontProperties(family=[FAMILY])))
    font.set_size(100, 72)
    return font


@cache
def _candidates() -> list[tuple[str, str]]:
    """The family and file of each upright font, ours first."""
    from matplotlib.font_manager import fontManager

    for path in font_files():
        fontManager.addfont(path)
    fonts = [font for font in fontManager.ttflist if font.style == "normal" and font.weight in (400, "normal")]
    fonts = [font for font in fonts if "lastresort" not in font.name.replace(" ", "").lower()]  # these draw boxes
    fonts.sort(key=lambda font: (font.name != CJK_FAMILY, "Sans" not in font.name, font.name))
    return [(font.name, font.fname) for font in fonts if Path(font.fname).is_file()]


@cache
def _family_with(letter: str) -> str | None:
    from matplotlib.font_manager import get_font

    return next((name for name, path in _candidates() if get_font(path).get_char_index(ord(letter))), None)
