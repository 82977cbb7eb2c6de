"""Put the parts of a report together: each kind of result, the user's own tables, and every note."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from followup.present.readers import Request
from followup.present.reports.document import Content, Notes, Table, items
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


def assemble(result: Any, request: Request, tables: Mapping[str, Any], notes: Iterable[str]) -> tuple[Content, str]:
    """The content but for the provenance, and a title for it."""
    frames = {str(caption): as_frame(table) for caption, table in tables.items()}
    readers, content, titles = request.readers(result), Content(), []
    for reader in readers:
        module, function = _FILLERS[type(reader).__name__]
        titles.append(getattr(import_module(f"followup.present.reports.{module}"), function)(content, reader))
    wording = getattr(readers[0], "wording", Wording())
    shown = [(block.header, block.rows) for block in content.data if isinstance(block, Table)]
    own = [table for reader in readers for table in getattr(reader, "tables", ())] if frames else []
    for caption, frame in frames.items():
        if any(_repeats(frame, table) for table in own):
            continue
        numbered = frame.index.dtype.kind == "i" and frame.index.name is None
        frame = frame if numbered else frame.reset_index(allow_duplicates=True)
        labels = [name for name in frame.columns if _is_label(frame, name, wording)]
        table = tabulate(f"{caption.rstrip('.')}.", frame, wording, labels=labels)
        content.asked += [] if (table.header, table.rows) in shown else narrow(table)
    said = [note for reader in readers for note in reader.notes]
    for note in [*notes, *(note for frame in frames.values() for note in frame.attrs.get("notes", ()))]:
        said += [] if any(note in other for other in said) else [note]
    if said:
        content.finding.append(Notes(list(dict.fromkeys(said))))
    content.guide.append(items(dict.fromkeys(text for reader in readers for text in reader.guide())))
    return content, titles[0]


def _repeats(frame: pd.DataFrame, own: pd.DataFrame) -> bool:
    """Whether every result in `frame` stands in a table of the report's own. Their labels may be worded otherwise."""
    names = list(frame.columns)
    start = next((names.index(name) for name in ("estimate", "mean") if name in names), None)
    if start is None or len(frame) != len(own) or not frame.columns.is_unique or set(names[start:]) - set(own.columns):
        return False
    results = frame.iloc[:, start:]
    if any(dtype.kind not in "iuf" for dtype in results.dtypes):
        return False
    given, shown = (table[names[start:]].to_numpy(dtype=float, na_value=np.nan) for table in (frame, own))
    return np.allclose(given, shown, rtol=1e-9, atol=0, equal_nan=True)


def _is_label(frame: Any, name: Any, wording: Wording) -> bool:
    """A column of the user's with named levels, or with few enough values to be a visit or a dose."""
    named = any(column == name for column, _ in wording.levels)
    return named or (name in wording.columns and frame[[name]].dtypes.iloc[0].kind != "f")
