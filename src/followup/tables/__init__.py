"""Reading files, reshaping, describing and saving tables."""

from followup.tables.frames import as_frame, require_columns
from followup.tables.reading import read
from followup.tables.reshaping import to_long
from followup.tables.summaries import describe
from followup.tables.writing import save_table, write_whole

__all__ = ["as_frame", "describe", "read", "require_columns", "save_table", "to_long", "write_whole"]
