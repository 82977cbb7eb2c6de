"""`report`: a result as one self-contained HTML file or a PDF."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any

from followup.errors import OptionError, as_list
from followup.linalg import one_blas_thread
from followup.present.comparison import Comparison
from followup.present.estimates import quietly
from followup.present.readers import Request
from followup.present.reports import provenance, rendering
from followup.present.reports.assembly import assemble
from followup.present.reports.origins import find_origins
from followup.present.wording import Labels, Units
from followup.tables import check_path, write_whole
from followup.tables.writing import FilePath

_FORMATS = {".html": rendering.as_html, ".htm": rendering.as_html, ".pdf": rendering.as_pdf}


def check_report_path(path: FilePath, protect: Iterable[FilePath | None] | FilePath = ()) -> None:
    """Refuse a path that `report` could not write, before any long computation. `protect` lists the input files."""
    if not isinstance(path, str | PathLike):
        raise OptionError(
            f"path must be the name of a file, not {type(path).__name__}. Give several results as a list."
        )
    suffix = Path(path).suffix.lower()
    if suffix not in _FORMATS:
        raise OptionError(f"Cannot tell the format of {path}. End the name with .html or .pdf.")
    check_path(path, protect=protect)
    if suffix == ".pdf":
        rendering.load_typst()


@one_blas_thread()
def report(
    result: Any,
    path: FilePath,
    *,
    arm: str | None = None,
    by: str | Sequence[str] | None = None,
    reference: Any = None,
    pairwise: bool = False,
    weights: str = "equal",
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    alternative: str = "two-sided",
    adjust: str | None = None,
    family: str = "by",
    labels: Labels = None,
    units: Units = None,
    probabilities: str | Sequence[str] = (),
    title: str | None = None,
    command: str | None = None,
    tables: Mapping[str, Any] | None = None,
    notes: Sequence[str] = (),
    protect: Iterable[FilePath | None] | FilePath = (),
) -> Path:
    """Write the finding, data, model, estimates, figures, diagnostics and the call that reproduces them.

    Args:
        result: Whatever `explain` takes. A fit and a posterior in a list are shown side by side, as are analyses
            under several strategies.
        path: Ends in .html, or in .pdf, which needs the extra "pdf". It is written whole or not at all.
        title: By default, it names the outcome.
        command: The shell line that reproduces the report; by default, Python code is written from the result.
        tables: Further tables to show, by caption. One that repeats the report's means or contrasts is left out.
        notes: Further sentences to show with the result's own notes, such as warnings from reading the file.
        protect: Files never to overwrite, besides the one that the data were read from.

    The other options are those of `explain`.
    """
    origins = find_origins(result)
    inputs = [*([protect] if isinstance(protect, str | PathLike) else protect)]
    inputs += [origin.source["resolved"] for origin in origins if origin.source]
    check_report_path(path, inputs)
    if not isinstance(tables, Mapping | None):
        raise OptionError('tables takes a mapping of captions to tables, such as {"Tests": fit.anova()}.')
    asked = Comparison(pairwise, weights, at, alternative, adjust, family)
    request = Request(arm, by, reference, level, labels, units, probabilities, asked)
    with quietly():
        content, subject = assemble(result, request, tables or {}, as_list(notes))
        content.provenance += provenance.describe(
            origins, request, command, Path(path).name, title, bool(tables or notes)
        )
    outline = content.outline(
        subject if title is None else title, f"Made with followup on {datetime.now(UTC):%Y-%m-%d}"
    )
    return write_whole(path, _FORMATS[Path(path).suffix.lower()](outline), protect=inputs)
