"""Priors, samplers, diagnostics and the Posterior."""

from followup.bayes.cross_validation import Loo, compare_loo
from followup.bayes.distributions import Gamma, HalfNormal, HalfT, InverseGamma, InverseWishart, Normal
from followup.bayes.posterior import Posterior
from followup.bayes.prediction import Predictions
from followup.bayes.prior_text import parse_prior
from followup.bayes.priors import Contrasts, Means, Prior
from followup.bayes.sampling import sample, sample_model, sample_prior
from followup.bayes.summaries import summarize

__all__ = [
    "Contrasts",
    "Gamma",
    "HalfNormal",
    "HalfT",
    "InverseGamma",
    "InverseWishart",
    "Loo",
    "Means",
    "Normal",
    "Posterior",
    "Predictions",
    "Prior",
    "compare_loo",
    "parse_prior",
    "sample",
    "sample_model",
    "sample_prior",
    "summarize",
]
