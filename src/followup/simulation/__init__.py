"""Simulated trials, studies of power and bias, and one model for many outcomes."""

from followup.simulation.covariates import Covariate
from followup.simulation.fitted import FittedTrial
from followup.simulation.many import fit_many
from followup.simulation.missingness import Dropout
from followup.simulation.result import Study
from followup.simulation.simulating import simulate
from followup.simulation.studies import study
from followup.simulation.study_file import read_study
from followup.simulation.trial import Trial

__all__ = ["Covariate", "Dropout", "FittedTrial", "Study", "Trial", "fit_many", "read_study", "simulate", "study"]
