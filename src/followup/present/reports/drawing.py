"""The figures of `plot`, as blocks of a report."""

import io
from typing import Any

from followup.errors import FollowupError
from followup.present.reports.document import Block, Figure, Paragraph
from followup.present.wording import Wording

_UNLABELLED = ("trace", "prior_posterior", "power")


def draw(name: str, wording: Wording, *arguments: Any, about: str = "", **options: Any) -> Block:
    """A figure that these data cannot give is replaced by the reason. `about` goes before the caption."""
    from matplotlib import rc_context
    from matplotlib.transforms import Bbox

    from followup.present import plot

    function = getattr(plot, name)
    if name not in _UNLABELLED:
        options |= {"labels": wording.labels, "units": wording.units}
    try:
        figure = function(*arguments, **options)
    except FollowupError as error:
        return Paragraph(f"The figure of {name.replace('_', ' ')} is left out. {error}")
    picture, above_notes = io.StringIO(), None
    if figure.notes_height:  # on a page, they belong in the caption
        figure.supxlabel("")
        above_notes = Bbox([[0, figure.notes_height], figure.get_size_inches()])
    # A fixed salt and no date make the same figure the same bytes; the rest undoes the user's own settings.
    settings: Any = {"svg.hashsalt": "followup", "svg.fonttype": "path", "svg.image_inline": True, "savefig.bbox": None}
    with rc_context(settings):
        figure.savefig(
            picture,
            format="svg",
            bbox_inches=above_notes,
            metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]),
        )
    svg = picture.getvalue()
    return Figure(" ".join([about, figure.caption, *figure.notes]).strip(), svg[svg.index("<svg") :])
