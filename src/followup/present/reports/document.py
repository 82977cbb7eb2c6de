"""What a report holds, whatever its format. All text is plain: no renderer reads markup in it."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields
from itertools import count
from typing import Any

from followup.display import printable


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: bool = False


@dataclass(frozen=True)
class Subheading:
    text: str


@dataclass(frozen=True)
class Items:
    items: Sequence[tuple[str, str]]  # a term, which may be empty, and its sentence


@dataclass(frozen=True)
class Notes:
    notes: Sequence[str]


@dataclass(frozen=True)
class Facts:
    facts: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Code:
    lines: Sequence[str]


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[bool]
    note: str = ""
    spans: Sequence[tuple[str, int]] = ()  # a row above the header: text and number of columns


@dataclass(frozen=True)
class Figure:
    caption: str
    svg: str


Block = Paragraph | Subheading | Items | Notes | Facts | Code | Table | Figure


@dataclass
class Content:
    """The blocks under each heading, in the order of the report. Each result adds its own."""

    finding: list[Block] = field(default_factory=list, metadata={"heading": "Finding"})
    data: list[Block] = field(default_factory=list, metadata={"heading": "Data"})
    model: list[Block] = field(default_factory=list, metadata={"heading": "Model"})
    estimates: list[Block] = field(default_factory=list, metadata={"heading": "Estimates"})
    asked: list[Block] = field(default_factory=list, metadata={"heading": "Further tables"})
    figures: list[Block] = field(default_factory=list, metadata={"heading": "Figures"})
    diagnostics: list[Block] = field(default_factory=list, metadata={"heading": "Diagnostics"})
    guide: list[Block] = field(default_factory=list, metadata={"heading": "How to read this report"})
    provenance: list[Block] = field(default_factory=list, metadata={"heading": "Reproducing this report"})

    def outline(self, title: str, subtitle: str) -> dict[str, Any]:
        """Plain lists and text for a template, with tables and figures numbered."""
        counters, sections = {"table": count(1), "figure": count(1)}, []
        for section in fields(self):
            blocks = []
            for block in _once(getattr(self, section.name)):
                kind = type(block).__name__.lower()
                parts = {key: value if key == "svg" else _visible(value) for key, value in asdict(block).items()}
                number = {"label": f"{kind.capitalize()} {next(counters[kind])}."} if kind in counters else {}
                blocks.append({"kind": kind, **parts, **number})
            if blocks:
                sections.append({"heading": section.metadata["heading"], "blocks": blocks})
        return {"title": printable(title), "subtitle": printable(subtitle), "sections": sections}


def items(sentences: Iterable[str]) -> Items:
    return Items([("", sentence) for sentence in sentences])


def _once(blocks: Sequence[Block]) -> list[Block]:
    """Results on the same data would repeat its tables."""
    return [b for place, b in enumerate(blocks) if not isinstance(b, Table | Figure) or b not in blocks[:place]]


def _visible(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_visible(item) for item in value]
    return printable(value) if isinstance(value, str) else value
