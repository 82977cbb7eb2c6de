"""Simulated trials, studies of power and bias, and one model for many outcomes."""

from followup.simulation.covariates import Covariate
from followup.simulation.missingness import Dropout
from followup.simulation.simulating import simulate
from followup.simulation.trial import Trial

__all__ = ["Covariate", "Dropout", "Trial", "simulate"]
