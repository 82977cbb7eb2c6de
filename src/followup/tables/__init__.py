"""Reading files, reshaping, describing and saving tables."""

from followup.tables.frames import as_frame, look_of, require_columns
from followup.tables.reading import read
from followup.tables.reshaping import to_long
from followup.tables.summaries import describe
from followup.tables.writing import check_path, check_table_path, save_table, write_whole

__all__ = [
    "as_frame",
    "check_path",
    "check_table_path",
    "describe",
    "look_of",
    "read",
    "require_columns",
    "save_table",
    "to_long",
    "write_whole",
]
