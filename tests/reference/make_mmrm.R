# Reference numbers for tests/likelihood/test_generated_reference.py, on the simulated table beside this script.
# From this folder: python make_table.py && Rscript make_mmrm.R
suppressMessages({library(mmrm); library(emmeans); library(nlme)})
data <- read.csv("three_arms.csv", stringsAsFactors = TRUE)
data$subject <- factor(data$subject)
mean_terms <- "y ~ baseline + sex + arm * visit"

rows <- function(table, names) setNames(as.data.frame(table)[names], names(names))
estimates <- c(estimate = "estimate", std_error = "SE", df = "df")

from_mmrm <- function(term, method = "reml", df = "Satterthwaite", vcov = "Asymptotic", weights = NULL) {
  formula <- paste(mean_terms, "+", term)
  # The default optimizer stops about 1e-4 short of the optimum.
  fit <- mmrm(as.formula(formula), data, weights = if (!is.null(weights)) data[[weights]], reml = method == "reml",
              method = df, vcov = vcov, optimizer = "nlminb")
  grid <- emmeans(fit, ~ arm | visit)
  table <- summary(fit)$coefficients
  tests <- function(type) { result <- car::Anova(fit, type = type); cbind(term = rownames(result), result) }
  list(formula = formula, method = method, df = df, vcov = vcov, weights = weights, arm = "arm", visit = "visit",
       reference = "a", loglik = as.numeric(logLik(fit)), aic = AIC(fit), aicc = AIC(fit, corrected = TRUE), bic = BIC(fit),
       coefficients = data.frame(term = rownames(table), estimate = table[, 1], std_error = table[, 2], df = table[, 3]),
       means = rows(grid, replace(estimates, 1, "emmean")),
       proportional = rows(emmeans(fit, ~ arm | visit, weights = "proportional", at = list(baseline = 25)),
                           replace(estimates, 1, "emmean")),
       contrasts = rows(contrast(grid, "trt.vs.ctrl", adjust = "none"), estimates),
       holm = rows(contrast(grid, "revpairwise", adjust = "holm"), c(estimates, p_value = "p.value")),
       type2 = tests("II"), type3 = tests("III"))
}

from_nlme <- function(term, fit, beta) {
  list(formula = paste(mean_terms, "+", term), loglik = as.numeric(logLik(fit)),
       coefficients = data.frame(term = names(beta), estimate = beta, std_error = sqrt(diag(vcov(fit)))))
}

terms <- c(paste0(c("us", "cs", "csh", "ar1", "ar1h", "toep", "toeph", "ad", "adh"), "(visit | subject)"),
           "sp_exp(day | subject)", "sp_gau(day | subject)", "sp_exp(week | subject)")
grouped <- c("us(visit | sex / subject)", "ar1h(visit | arm / subject)", "sp_exp(day | sex / subject)")
cases <- c(
  lapply(c(terms, grouped), from_mmrm),
  lapply(c("toeph(visit | subject)", "sp_gau(day | subject)"), from_mmrm, method = "ml", weights = "weight"),
  lapply(c("adh(visit | subject)", "us(visit | sex / subject)", "sp_exp(day | subject)"), from_mmrm,
         df = "Kenward-Roger", vcov = "Kenward-Roger-Linear", weights = "weight"),
  list(from_mmrm("cs(visit | sex / subject)", vcov = "Empirical-Bias-Reduced", weights = "weight"))
)

seen <- data[!is.na(data$y), ]
diagonal <- gls(as.formula(mean_terms), seen, weights = varIdent(form = ~ 1 | visit))
slopes <- lme(as.formula(mean_terms), seen, random = ~ day | subject, control = lmeControl(msTol = 1e-12, niterEM = 500))
other <- list(from_nlme("diag(visit | subject)", diagonal, coef(diagonal)), from_nlme("rs(day | subject)", slopes, fixef(slopes)))

versions <- sapply(c("mmrm", "emmeans", "car", "nlme"), function(name) as.character(packageVersion(name)), simplify = FALSE)
strip <- function(x) if (is.data.frame(x)) `rownames<-`(x, NULL) else if (is.list(x)) lapply(x, strip) else x
jsonlite::write_json(strip(list(versions = versions, mmrm = cases, nlme = other)), "mmrm.json",
                     auto_unbox = TRUE, digits = I(10), null = "null")
