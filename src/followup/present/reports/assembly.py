"""Put the parts of a report together: each kind of result, the user's own tables, and the provenance."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from followup.present.readers import Request
from followup.present.reports import provenance
from followup.present.reports.document import Content, Notes, items
from followup.present.reports.tabulating import narrow, tabulate
from followup.present.wording import Wording
from followup.tables import as_frame

# The function that fills in each reader's sections. It returns a title.
_FILLERS = {
    "ModelsReader": ("models", "add_models"),
    "ImputationReader": ("imputations", "add_imputations"),
    "StudyReader": ("simulations", "add_study"),
    "ManyReader": ("simulations", "add_many"),
    "DataReader": ("descriptions", "add_description"),
}


def assemble(
    result: Any, request: Request, tables: Mapping[str, Any], command: str | None, name: str, title: str | None
) -> tuple[Content, str]:
    """The content, and a title for it."""
    frames = {str(caption): as_frame(table) for caption, table in tables.items()}
    readers, content, titles = request.readers(result), Content(), []
    for reader in readers:
        module, function = _FILLERS[type(reader).__name__]
        titles.append(getattr(import_module(f"followup.present.reports.{module}"), function)(content, reader))
    wording = getattr(readers[0], "wording", Wording())
    notes = [note for reader in readers for note in reader.notes]
    for caption, frame in frames.items():
        frame = (
            frame
            if frame.index.dtype.kind == "i" and not frame.index.name
            else frame.reset_index(allow_duplicates=True)
        )
        labels = [name for name in frame.columns if _is_label(frame, name, wording)]
        content.asked += narrow(tabulate(f"{caption.rstrip('.')}.", frame, wording, labels=labels))
        notes += [note for note in frame.attrs.get("notes", ()) if not any(note in other for other in notes)]
    if notes:
        content.finding.append(Notes(list(dict.fromkeys(notes))))
    content.guide.append(items(dict.fromkeys(text for reader in readers for text in reader.guide())))
    content.provenance += provenance.describe(result, request, command, name, title, bool(tables))
    return content, titles[0]


def _is_label(frame: Any, name: Any, wording: Wording) -> bool:
    """A column of the user's with named levels, or with few enough values to be a visit or a dose."""
    named = any(column == name for column, _ in wording.levels)
    return named or (name in wording.columns and frame[[name]].dtypes.iloc[0].kind != "f")
