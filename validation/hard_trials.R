# mmrm with its default optimizers on each trial of an index; results that exist are kept.
suppressMessages(library(mmrm))
index <- read.csv(commandArgs(TRUE)[1])
for (i in seq_len(nrow(index))) {
  out <- paste0(index$path[i], ".mmrm")
  if (file.exists(out)) next
  data <- read.csv(index$path[i], stringsAsFactors = TRUE)
  data$subject <- factor(data$subject)
  fit <- tryCatch(suppressWarnings(suppressMessages(mmrm(as.formula(index$formula[i]), data))), error = function(e) NULL)
  result <- data.frame(mmrm = NA, gradient = NA, least_eigenvalue = NA)
  if (!is.null(fit) && isTRUE(attr(fit, "converged"))) {
    result$mmrm <- as.numeric(logLik(fit))
    result$gradient <- max(abs(fit$tmb_object$gr(fit$theta_est)))
    result$least_eigenvalue <- min(eigen(cov2cor(fit$cov), only.values = TRUE)$values)
  }
  write.csv(result, out, row.names = FALSE)
}
