"""One small class for each covariance structure."""

import pkgutil
from importlib import import_module

from followup.covariance.structure import STRUCTURES, Structure
from followup.errors import FormulaError, suggestion

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["STRUCTURES", "Structure", "find_structure"]


def find_structure(name: str) -> type[Structure]:
    if not isinstance(name, str) or name not in STRUCTURES:
        raise FormulaError(f"There is no covariance structure {name!r}. {suggestion(name, sorted(STRUCTURES))}")
    return STRUCTURES[name]
