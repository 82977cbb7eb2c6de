# Seconds for one mmrm fit of the antidepressant imputation model, the unit in which imputation is timed.
# Argument: the path of antidepressant_data.rda.
suppressPackageStartupMessages(library(mmrm))
source("timing.R")
data <- as.data.frame(get(load(commandArgs(trailingOnly = TRUE)[1])))
one_fit <- function() mmrm(CHANGE ~ BASVAL * VISIT + THERAPY * VISIT + us(VISIT | PATIENT), data)
finish(list(fit = seconds(one_fit), loglik = as.numeric(logLik(one_fit()))))
