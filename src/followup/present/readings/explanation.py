"""The result of `explain`: sentences under headings."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from itertools import groupby

from followup.display import printable
from followup.present.numbers import MINUS

GUIDE = "How to read this"
NOTES = "Notes"
NO_CAUSE = (
    "These sentences describe the data under the model. Whether a difference has a causal reading depends on the "
    "design of the study, and whether it is good or large enough to matter depends on the outcome."
)


@dataclass(frozen=True)
class Reading:
    topic: str  # the heading that it stands under
    text: str
    term: str | None = None  # what it is about, such as a coefficient

    def __str__(self) -> str:
        text = self.text if self.term is None else f"{self.term}: {self.text}"
        return re.sub(rf"{MINUS}(?=[0-9\u221e])", "-", text)  # plain text is pasted into code and old terminals


@dataclass(frozen=True, repr=False)
class Explanation:
    """Plain sentences on a result. `str()` gives them under their headings, and `sentences` one by one."""

    readings: tuple[Reading, ...]

    @property
    def sentences(self) -> tuple[str, ...]:
        return tuple(map(str, self.readings))

    @property
    def topics(self) -> list[tuple[str, list[str]]]:
        """Each heading with its sentences."""
        return [(topic, list(map(str, group))) for topic, group in groupby(self.readings, lambda each: each.topic)]

    def __contains__(self, text: str) -> bool:
        return text in str(self)

    def __repr__(self) -> str:
        parts = [[topic, *(f"- {sentence}" for sentence in sentences)] for topic, sentences in self.topics]
        return "\n\n".join("\n".join(map(printable, lines)) for lines in parts)

    def _repr_html_(self) -> str:
        parts = [
            f"<p><b>{escape(topic)}</b></p><ul>{''.join(f'<li>{escape(text)}</li>' for text in sentences)}</ul>"
            for topic, sentences in self.topics
        ]
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _repr_markdown_(self) -> str:
        """What Quarto takes for PDF and Word."""
        return "\n\n".join(
            f"**{_inert(topic)}**\n\n" + "\n".join(f"- {_inert(text)}" for text in sentences)
            for topic, sentences in self.topics
        )


def under(topic: str, sentences: Iterable[str]) -> list[Reading]:
    return [Reading(topic, text) for text in sentences]


def _inert(text: str) -> str:
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", printable(text))
