"""Sentences, figures and reports."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that a reading does not wait for Matplotlib.
_HOMES = {
    "Explanation": "readings.explanation",
    "explain": "explaining",
    "check_report_path": "reporting",
    "report": "reporting",
}
__all__ = [*_HOMES, "plot"]


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module(f"{__name__}.plot")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
