"""Reading a table from a file, by the reader that its ending calls for."""

import hashlib
from os import PathLike
from pathlib import Path

import pandas as pd

from followup.tables.frames import plain_integers


def read(path: str | PathLike[str], *, sheet: str | int | None = None, object: str | None = None) -> pd.DataFrame:
    """Read a table from a file."""
    file = Path(path)
    if file.suffix.lower() in (".rda", ".rds", ".rdata"):
        import rdata

        frame = rdata.read_rds(file) if file.suffix.lower() == ".rds" else rdata.read_rda(file)
        if isinstance(frame, dict):
            frame = frame[object or next(iter(frame))]
    else:
        frame = pd.read_csv(file, float_precision="round_trip")
    frame = frame.reset_index(drop=True)
    frame.columns = [str(name) for name in frame.columns]
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype):
            frame[name] = frame[name].cat.rename_categories([str(level) for level in dtype.categories])
        elif dtype.kind in "iu":
            frame[name] = plain_integers(frame[name])
    options = {name: value for name, value in {"sheet": sheet, "object": object}.items() if value is not None}
    frame.attrs["source"] = {
        "path": str(path),
        "sha256": hashlib.sha256(file.read_bytes()).hexdigest(),
        "options": options,
    }
    return frame
