"""Priors, samplers, diagnostics and the Posterior."""

from followup.bayes.cross_validation import Loo, compare_loo
from followup.bayes.posterior import Posterior
from followup.bayes.prediction import Predictions
from followup.bayes.summaries import summarize

__all__ = ["Loo", "Posterior", "Predictions", "compare_loo", "summarize"]
