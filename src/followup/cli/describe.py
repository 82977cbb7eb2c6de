"""followup describe"""

from typing import Annotated

from typer import Argument

from followup.cli.groups import given, items
from followup.cli.options import Source, Texts, flag
from followup.cli.output import Output, Reading


def describe(
    source: Source,
    output: Output,
    reading: Reading,
    columns: Annotated[Texts, Argument(metavar="[COLUMNS]...", help="Default: every numeric column.")] = None,
    by: Annotated[Texts, flag("COLUMNS", "Describe each group of these columns.")] = None,
) -> None:
    """Count, missing, quartiles, mean and sd of columns."""
    from followup import tables

    reading.check([source.file])
    with output.page([source.file]) as page:
        data = source.read()
        page.facts = [("Rows", f"{len(data):,}"), ("Columns", ", ".join(map(str, data.columns)))]
        page.values = {"rows": len(data), "columns": list(data.columns)}
        page.add({"description": tables.describe(data, items(columns) or None, by=items(by) or None)})
        named = data[list(dict.fromkeys([*items(by), *items(columns)]))] if columns else data
        reading.present(page, named, [source.file], **given(arm=next(iter(items(by)), None)))
