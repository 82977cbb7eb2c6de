# Time mmrm, and emmeans where a case has contrasts, on a CSV file. Arguments: file, formula, options as JSON.
suppressMessages({library(mmrm); library(emmeans)})
source("timing.R")
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[1], stringsAsFactors = TRUE)
options <- jsonlite::fromJSON(arguments[3])
for (name in options$factors) data[[name]] <- factor(data[[name]])
formula <- as.formula(arguments[2])
fit <- NULL
time <- seconds(function() {
  fit <<- mmrm(formula, data, reml = options$reml, method = options$df, vcov = options$vcov)
  if (is.null(options$contrasts)) summary(fit) else summary(pairs(emmeans(fit, as.formula(options$contrasts))))
})
finish(list(seconds = time, loglik = as.numeric(logLik(fit))))
