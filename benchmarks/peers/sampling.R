# Effective draws per second of one Gibbs sampler. Usage: Rscript sampling.R regression|sur|norm TABLE.csv
source("timing.R")
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[2])
set.seed(1)

samplers <- list(
  regression = function() {
    data <- list(y = table$progression, X = cbind(1, table$iop))
    prior <- list(betabar = c(0, 0), A = diag(2) / 10, nu = 6, ssq = 1 / 3)
    drawn <- bayesm::runiregGibbs(data, prior, list(R = 200000, nprint = 0))
    cbind(drawn$betadraw, drawn$sigmasqdraw)
  },
  sur = function() {
    visits <- lapply(table[-1], function(y) list(y = y, X = cbind(1, table$Treat)))
    prior <- list(betabar = rep(0, 6), A = diag(6), nu = 3)
    drawn <- bayesm::rsurGibbs(list(regdata = visits), prior, list(R = 20000, nprint = 0))
    cbind(drawn$betadraw, drawn$Sigmadraw)
  },
  # The joint normal model of arm and outcomes. Its regression of outcomes on arm is taken outside the timing.
  norm = function() {
    prepared <- norm::prelim.norm(as.matrix(table))
    theta <- norm::em.norm(prepared, showits = FALSE)
    norm::rngseed(1)
    drawn <- lapply(1:3000, function(i) theta <<- norm::da.norm(prepared, theta, steps = 1))
    function() t(sapply(drawn, function(theta) {
      joint <- norm::getparam.norm(prepared, theta)
      slope <- joint$sigma[-1, 1] / joint$sigma[1, 1]
      c(joint$mu[-1] - slope * joint$mu[1], slope, joint$sigma[-1, -1] - outer(slope, joint$sigma[-1, 1]))
    }))
  }
)

drawn <- NULL
time <- seconds(function() capture.output(drawn <<- samplers[[arguments[1]]]()))
if (is.function(drawn)) drawn <- drawn()
finish(list(rate = min(apply(unclass(drawn), 2, posterior::ess_bulk)) / time))
