# Seconds for one pass of a loop over mmrm and emmeans: a simulated trial, and an outcome column.
# Arguments: a JSON file with the trial's settings, a CSV file with a few outcome columns, and the job.
suppressPackageStartupMessages({
  library(mmrm)
  library(emmeans)
})
source("timing.R")
arguments <- commandArgs(trailingOnly = TRUE)
trial <- jsonlite::fromJSON(arguments[1])

arm_contrasts <- function(data) {
  fit <- mmrm(y ~ baseline + arm * visit + us(visit | subject), data)
  summary(contrast(emmeans(fit, ~ arm | visit), "trt.vs.ctrl"), infer = TRUE)
}

draw_trial <- function() {
  visits <- ncol(trial$means)
  arm <- rep(1:2, each = trial$n)
  baseline <- rnorm(length(arm))
  noise <- matrix(rnorm(length(arm) * visits), ncol = visits) %*% chol(trial$covariance)
  y <- trial$means[arm, ] + trial$effect * baseline + noise
  hazard <- 1 - (1 - trial$dropout)^(1 / (visits - 1))
  y[col(y) > 1 + rgeom(length(arm), hazard)] <- NA
  data.frame(subject = factor(row(y)), visit = factor(col(y)), arm = factor(arm), baseline = baseline, y = c(y))
}

set.seed(1)
wide <- read.csv(arguments[2], stringsAsFactors = TRUE)
wide$subject <- factor(wide$subject)
outcomes <- grep("^marker", names(wide), value = TRUE)
one_outcome <- function(name) arm_contrasts(cbind(wide[c("subject", "visit", "arm", "baseline")], y = wide[[name]]))

finish(switch(arguments[3],
  trials = list(seconds = seconds(function() for (i in 1:10) arm_contrasts(draw_trial())) / 10),
  outcomes = list(seconds = seconds(function() lapply(outcomes, one_outcome)) / length(outcomes)),
  check = list(estimate = one_outcome(outcomes[1])$estimate)
))
