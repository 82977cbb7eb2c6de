# The median wall time of work() after one warm-up call. Work that takes over 5 s is timed once.
seconds <- function(work, budget = 1) {
  once <- function() {
    started <- Sys.time()
    work()
    as.numeric(Sys.time() - started, units = "secs")
  }
  first <- once()
  if (first > 5) return(first)
  times <- c()
  while (length(times) < 3 || sum(times) < budget) times <- c(times, once())
  median(times)
}

finish <- function(result) cat("\n", jsonlite::toJSON(result, auto_unbox = TRUE, digits = NA), "\n", sep = "")
