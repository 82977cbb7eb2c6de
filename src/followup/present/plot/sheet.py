"""A figure in the making: a grid of panels, a legend above and notes below."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from followup.errors import LimitError
from followup.present.plot import margins, text
from followup.present.plot.margins import EDGE, WIDTH

DPI = 150
MAX_PANELS = 120


class Chart(Figure):
    """A Matplotlib figure with a `caption`, which a notebook shows whether or not pyplot is in use."""

    caption = ""
    notes: Sequence[str] = ()  # those below the panels that the caption does not repeat
    notes_height = 0.0  # in inches, of all the text below the panels

    def _repr_png_(self) -> tuple[bytes, dict[str, Any]]:
        picture = BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue(), {"width": round(100 * self.get_figwidth())}


class Sheet:
    """`height` is that of one panel, in inches. `right` keeps room beside the panels."""

    def __init__(self, panels: int = 1, *, columns: int | None = None, height: float | None = None) -> None:
        if panels > MAX_PANELS:
            raise LimitError(f"That is {panels:,} panels; the limit is {MAX_PANELS} in one figure. Choose fewer.")
        self.columns = min(panels, columns or (2 if panels in (2, 4) else 3))
        self.rows = -(-panels // self.columns)
        self.height = height or (2.9 if panels == 1 else 2.4 if self.rows == 1 else 1.7 if self.rows == 2 else 1.3)
        self.right = 0.0
        self.figure = Chart(figsize=(WIDTH, 4), dpi=DPI)
        grid = self.figure.add_gridspec(self.rows, self.columns)
        self.panels = [self.figure.add_subplot(grid[place]) for place in range(panels)]
        for axes in self.panels:
            axes.yaxis.set_major_locator(
                MaxNLocator(8 if self.height > 2.2 else 6 if self.height > 1.5 else 4, steps=[1, 2, 5, 10])
            )
            axes.xaxis.set_major_locator(MaxNLocator(8 if self.columns == 1 else 6, steps=[1, 2, 5, 10]))
        self._notes: list[str] = []
        self._key = ""
        self._legend_height = 0.0

    @property
    def axes(self) -> Axes:
        return self.panels[0]

    def note(self, *sentences: str) -> None:
        """Say on the figure itself what a reader must know, such as that not every point is drawn."""
        self._notes += filter(None, sentences)

    def key(self, sentence: str) -> None:
        """A note that the caption has too, for a figure that is shown without its caption."""
        self._key = sentence

    def name_axes(self, x: str, y: str) -> None:
        """Name the x axis below each column and the y axis beside each row."""
        for axes in self.panels[-self.columns :]:
            axes.set_xlabel(x)
        for axes in self.panels[:: self.columns]:
            axes.set_ylabel(y)

    def share(self, which: str) -> None:
        """Give all panels the same range of "x", "y" or "xy", with tick labels on the outer panels only."""
        for name in which:
            ranges = [getattr(axes, f"get_{name}lim")() for axes in self.panels if axes.has_data()] or [(0, 1)]
            limits = min(low for low, _ in ranges), max(high for _, high in ranges)
            outer = self.panels[-self.columns :] if name == "x" else self.panels[:: self.columns]
            for axes in self.panels:
                getattr(axes, f"set_{name}lim")(limits)
                if axes not in outer:
                    getattr(axes, f"{name}axis").set_tick_params(label1On=False)

    def legend(self, handles: Sequence[Any], labels: Sequence[str], title: str = "") -> None:
        em, room = text.SMALL / 72, WIDTH - 2 * EDGE
        labels = [text.wrap(label, room - 6 * em) for label in labels]
        title = text.wrap(title, room)
        widths = [text.width(label) + 5.5 * em for label in labels]  # with the handle and the gaps
        fitting = len(labels) if sum(widths) <= room else max(1, int(room // max(widths)))
        rows = -(-len(labels) // fitting)
        # Matplotlib before 3.10 drops a label that starts with an underscore, so the texts are put in afterwards.
        legend = self.figure.legend(
            handles, ["-"] * len(labels), loc="outside upper center", ncols=-(-len(labels) // rows), title=title or None
        )
        for entry, label in zip(legend.get_texts(), labels, strict=True):
            entry.set_text(label)
        tallest = sorted(map(text.height, [label or " " for label in labels]))[-rows:]
        self._legend_height = sum(tallest) + text.height(title) + 0.5 * em * (rows + bool(title))

    def finish(self, caption: str) -> Chart:
        self.figure.notes = list(dict.fromkeys(self._notes))
        lines = filter(None, [self._key, *self.figure.notes])
        notes = "\n".join(text.wrap(note, WIDTH - 2 * EDGE, text.SMALL - 0.5) for note in lines)
        self.figure.notes_height = text.height(notes) + margins.GAP if notes else 0.0
        margins.arrange(self.figure, self.panels, self.columns, self.height, self._legend_height, notes, self.right)
        self.figure.caption = caption
        return self.figure
