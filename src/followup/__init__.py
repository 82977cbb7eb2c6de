"""Regression on repeated measurements, by maximum likelihood and by Gibbs sampling."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that no command pays for libraries that it does not need.
_HOMES = {
    "errors": ["ConvergenceError", "DataError", "FollowupError", "FollowupWarning", "FormulaError", "LimitError",
               "MissingExtraError", "OptionError"],
    "tables": ["describe", "read", "save_table", "to_long"],
    "likelihood": ["Fit", "compare", "fit"],
    "bayes": ["Contrasts", "Gamma", "HalfNormal", "HalfT", "Means", "parse_prior", "sample_prior",
              "InverseGamma", "InverseWishart", "Normal", "Posterior", "Prior", "compare_loo", "sample", "summarize"],
    "bayes.diagnostics": ["ess_bulk", "ess_tail", "mcse_mean", "rhat"],
    "dropout": ["impute"],
    "simulation": ["Covariate", "Dropout", "FittedTrial", "Study", "Trial", "fit_many", "simulate", "study"],
    "present": ["explain", "plot", "report"],
}  # fmt: skip
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'followup' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"followup.{_HOME_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
