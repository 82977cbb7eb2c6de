"""Figures of the data, a fit, a posterior, an imputation and a study. Each function returns a Matplotlib figure."""

from importlib import import_module
from typing import Any

# No module is named like a function: importing it would put the module in the function's place.
_HOMES = {
    "distributions": ["histogram", "scatter"],
    "visits": ["dropout", "missing_patterns", "profiles"],
    "effects": ["contrasts", "means"],
    "terms": ["coefficients", "regression"],
    "covariance": ["correlation"],
    "checks": ["residuals"],
    "chains": ["autocorrelation", "rank", "trace"],
    "densities": ["density", "prior_posterior"],
    "replicates": ["predictive_check"],
    "sensitivity": ["strategies", "tipping_point"],
    "studies": ["power"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"There is no figure {name!r}. Choose from: {', '.join(__all__)}.")
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
