"""Reference-based imputation, pooling and tipping points."""

from followup.dropout.analysis import Analysis
from followup.dropout.imputed import Imputed
from followup.dropout.imputing import impute
from followup.dropout.strategies import STRATEGIES
from followup.dropout.tipping import TippingPoint

__all__ = ["STRATEGIES", "Analysis", "Imputed", "TippingPoint", "impute"]
