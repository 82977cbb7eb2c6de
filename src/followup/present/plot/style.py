"""The look of every figure. Series differ in marker and line as well as colour, so that they survive greyscale."""

import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import matplotlib.style

from followup.present.plot.fonts import FAMILY
from followup.present.plot.text import SIZE, SMALL

# Okabe and Ito's palette for colour-blind readers, without its yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = "os^Dv>P<Xph*"
LINES = ("-", (0, (4, 1.6)), (0, (1, 1.3)), (0, (5, 1.4, 1, 1.4)), (0, (8, 2)), (0, (3, 1.2, 1, 1.2, 1, 1.2)))
MAX_SERIES = len(MARKERS)
BLUE, PALE, INK, GREY = COLOURS[0], "#B9D7EA", "#222222", "#707070"
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.7, "zorder": 1}  # a line of reference, such as zero

_SETTINGS: dict[str, Any] = {
    "font.family": [FAMILY],
    "font.size": SMALL,
    "text.parse_math": False,
    "axes.labelsize": SIZE,
    "axes.titlesize": SIZE,
    "axes.titlepad": 4,
    "axes.titley": 1.0,  # left to Matplotlib, it is found by measuring every tick at every draw
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-7, 10),
    "lines.linewidth": 1.3,
    "lines.markersize": 5,
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.handlelength": 3,
    "legend.columnspacing": 1.6,
    **{f"{axis}tick.major.{name}": value for axis in "xy" for name, value in (("size", 3), ("width", 0.7), ("pad", 3))},
}
_lock = threading.RLock()  # rcParams are global: two threads must not restore each other's settings
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def styled(draw: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Build the figure under our settings, which its artists keep, and give the user's back."""

    @wraps(draw)
    def in_style(*args: Arguments.args, **options: Arguments.kwargs) -> Result:
        with _lock, matplotlib.style.context(["default", _SETTINGS]):
            return draw(*args, **options)

    return in_style


def line_style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": LINES[index % len(LINES)]}


def series_style(index: int, **changes: Any) -> dict[str, Any]:
    """Every second series has open markers."""
    style = line_style(index)
    face = "white" if index % 2 else style["color"]
    return style | {"marker": MARKERS[index % MAX_SERIES], "markerfacecolor": face} | changes
