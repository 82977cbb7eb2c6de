"""REML and ML fits, with their small-sample inference."""

from followup.likelihood.comparison import compare
from followup.likelihood.fitting import fit, fit_model
from followup.likelihood.model import Model, build_model, prepare
from followup.likelihood.result import Fit

__all__ = ["Fit", "Model", "build_model", "compare", "fit", "fit_model", "prepare"]
