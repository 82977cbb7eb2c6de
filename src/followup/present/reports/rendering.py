"""An outline as HTML or PDF. Jinja escapes its text, and Typst gets it as JSON, never as source."""

import base64
import json
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from types import ModuleType
from typing import Any

from followup.errors import import_extra


def as_html(outline: Mapping[str, Any]) -> bytes:
    from jinja2 import Environment, StrictUndefined

    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined)
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    return environment.from_string(_template("page.html").decode()).render(outline).encode()


def as_pdf(outline: Mapping[str, Any]) -> bytes:
    from matplotlib import get_data_path

    from followup.present.plot.fonts import font_files

    # Letters that Typst's own fonts lack come from those of the figures, and failing that from the system's.
    folders = [str(Path(get_data_path(), "fonts", "ttf")), *(str(file.parent) for file in font_files())]
    return load_typst().compile(
        _template("page.typ"), format="pdf", font_paths=folders, sys_inputs={"outline": json.dumps(outline)}
    )


def load_typst() -> ModuleType:
    return import_extra("typst", "pdf", "A PDF report")


def _template(name: str) -> bytes:
    return files("followup.present.reports").joinpath(name).read_bytes()
