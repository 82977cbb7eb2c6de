"""What a command shows and saves: text or JSON on standard output, tables, and a report."""

import json
import math
import sys
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context

from followup.cli.groups import given, pairs
from followup.cli.options import Text, Texts, flag, switch
from followup.errors import FollowupWarning, OptionError, suggestion

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS_SHOWN = 500
WIDTH = 100


@dataclass
class Page:
    """A command fills this in. Keys of `tables` and `values` are the keys of the JSON."""

    facts: list[tuple[str, str]] = field(default_factory=list)  # heading and text, for people
    values: dict[str, Any] = field(default_factory=dict)  # for JSON alone
    tables: dict[str, "pd.DataFrame"] = field(default_factory=dict)
    asked: list[str] = field(default_factory=list)  # the tables that a flag asked for
    titles: dict[str, str] = field(default_factory=dict)  # where a table's name does not say enough
    notes: list[str] = field(default_factory=list)
    sentences: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    caught: list[warnings.WarningMessage] = field(default_factory=list)

    @property
    def all_notes(self) -> list[str]:
        """The command's own notes, and the library's warnings so far."""
        warned = [str(warning.message) for warning in self.caught if issubclass(warning.category, FollowupWarning)]
        return list(dict.fromkeys([*self.notes, *warned]))

    def title(self, name: str) -> str:
        return self.titles.get(name, "Tests of each term" if name == "anova" else name.replace("_", " ").capitalize())

    def add(self, tables: Mapping[str, "pd.DataFrame"]) -> None:
        self.tables |= tables
        self.asked += tables


@dataclass(frozen=True)
class Output:
    as_json: Annotated[bool, switch("--json", "Print JSON, with every digit, in place of tables.")] = False
    save: Annotated[Path | None, flag("OUT", "Save the tables: all of them as .xlsx, or one as .csv or .tsv.")] = None
    table: Annotated[Text, flag("NAME", "The table to save. Default for .csv: the last that a flag asks for.")] = None

    @contextmanager
    def page(self, inputs: Iterable[Path | None]) -> Iterator[Page]:
        """Yield a page to fill, and then show it. The library's warnings become its notes."""
        from followup.tables import check_table_path

        protect = [path for path in inputs if path is not None]
        if self.save is not None:
            check_table_path(self.save, protect=protect)
        elif self.table is not None:
            raise OptionError("--table goes with --save OUT.")
        with warnings.catch_warnings(record=True, action="always", category=FollowupWarning) as caught:
            page = Page(caught=caught)
            yield page
        try:
            if self.save is not None:
                self._save(page, self.save, protect)
        finally:  # a file that cannot be written must not cost the result
            print(_as_json(page) if self.as_json else _as_text(page), flush=True)
        for line in page.written:
            print(line, file=sys.stderr)

    def _save(self, page: Page, path: Path, protect: list[Path]) -> None:
        import pandas as pd

        from followup.tables import save_table

        if self.table is None and path.suffix.lower() == ".xlsx":
            about = pd.DataFrame([*page.facts, *(("Note", note) for note in page.all_notes)], columns=["item", "text"])
            save_table(page.tables | ({"about": about} if len(about) else {}), path, protect=protect)
            page.written.append(f"Saved {', '.join(page.tables)} to {path}")
            return
        name = self.table or (page.asked[-1] if page.asked else next(iter(page.tables)))
        if name not in page.tables:
            raise OptionError(f"There is no table {name!r} to save. {suggestion(name, page.tables)}")
        save_table(page.tables[name], path, protect=protect)
        page.written.append(f"Saved {name} to {path}")


@dataclass(frozen=True)
class Reading:
    """The plain-language reading and the report."""

    context: Context
    level: Annotated[float, flag("P", "The level of intervals. Default: 0.95.")] = 0.95
    explain: Annotated[bool, switch("--explain", "Say in plain sentences what the numbers mean.")] = False
    report: Annotated[Path | None, flag("OUT", "Write a report: .html or .pdf.")] = None
    title: Annotated[Text, flag("TEXT", "The report's title.")] = None
    label: Annotated[Texts, flag("NAME=TEXT", "What to call a column, or with NAME=LEVEL=TEXT a level.")] = None
    units: Annotated[Texts, flag("NAME=UNIT", "The unit of a column: iop=mmHg. A bare unit is the outcome's.")] = None

    def check(self, inputs: Iterable[Path | None]) -> None:
        """Refuse a report that cannot be written, before any long computation."""
        from followup.errors import check_level

        check_level(self.level)
        if self.report is None and self.title is not None:
            raise OptionError("--title goes with --report OUT.")
        if self.report is None and not self.explain and (self.label or self.units):
            raise OptionError("--label and --units go with --explain or --report OUT.")
        if self.report is not None:
            from followup.present import check_report_path

            check_report_path(self.report, protect=[path for path in inputs if path is not None])

    def present(self, page: Page, result: Any, inputs: Iterable[Path | None], **focus: Any) -> None:
        if not self.explain and self.report is None:
            return
        from followup import present

        bare = self.units is not None and len(self.units) == 1 and "=" not in self.units[0]
        units = self.units[0] if bare and self.units else pairs("--units", self.units)
        options = focus | given(
            level=self.level, labels=pairs("--label", self.label, str.rpartition) or None, units=units or None
        )
        if self.explain:
            page.sentences += present.explain(result, **options).sentences
        if self.report is not None:
            tables = {page.title(name): page.tables[name] for name in page.asked}
            protect = [path for path in inputs if path is not None]
            present.report(
                result,
                self.report,
                title=self.title,
                command=self.context.obj,
                tables=tables,
                notes=page.all_notes,
                protect=protect,
                **options,
            )
            page.written.append(f"Wrote the report to {self.report}")


def _as_text(page: Page) -> str:
    from followup.display import facts_as_text, printable, table_as_text

    indent = max((len(heading) + 2 for heading, _ in page.facts), default=0)
    parts = ["\n".join(_wrap(line, indent) for line in facts_as_text(page.facts).splitlines())]
    for name, table in page.tables.items():
        rest = len(table) - MOST_ROWS_SHOWN
        more = f"\n... and {rest:,} more rows; --save or --json gives them all." if rest > 0 else ""
        parts.append(f"{page.title(name)}\n{table_as_text(table.head(MOST_ROWS_SHOWN))}{more}")
    paragraphs = [*page.sentences, *(f"Note: {note}" for note in page.all_notes if note not in page.sentences)]
    parts += [_wrap(printable(text)) for text in paragraphs]
    return "\n\n".join(filter(None, parts))


def _wrap(text: str, indent: int = 0) -> str:
    return textwrap.fill(text, WIDTH, subsequent_indent=" " * indent, break_long_words=False, break_on_hyphens=False)


def _as_json(page: Page) -> str:
    tables = {name: table.to_dict("records") for name, table in page.tables.items()}
    reading = {"reading": page.sentences} if page.sentences else {}
    return json.dumps(_plain(page.values | tables | reading | {"notes": page.all_notes}), indent=1, allow_nan=False)


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)


def design_values(design: Any) -> dict[str, Any]:
    """What the JSON of every model says of its data."""
    used = design.exclusions
    left_out = {"subjects": used.subjects_by_reason, "rows": used.rows_by_reason}
    values = {
        "formula": design.formula.text,
        "subjects": used.subjects_used,
        "rows": used.rows_used,
        "left_out": left_out,
    }
    return values | (
        {"visits": design.layout.visits} if design.formula.covariance and not design.layout.own_times else {}
    )
