# Writes workspace.rda, list.rds and trial.sas7bdat, which the tests read. Run from this folder.
trial <- data.frame(
  id = c("007", "7", NA),
  arm = factor(c("placebo", NA, "active"), levels = c("placebo", "unused", "active")),
  visit = factor(c("late", "early", "late"), levels = c("early", "late"), ordered = TRUE),
  gap = addNA(factor(c("b", NA, "a"))),
  row = 1:3,
  count = c(4L, NA, 6L),
  done = c(TRUE, NA, FALSE),
  day = as.Date(c("2024-02-29", NA, "1969-12-31")),
  place = c(iconv("Málaga", "UTF-8", "latin1"), "東京 ", "")
)
trial <- as.list(trial)
trial$y <- structure(c(a = 1.5, b = NA, c = -2), label = "Change in score")
trial$z <- scale(c(1, 2, 3))
trial$sex <- structure(c(2, 9, 1), labels = c(male = 1, female = 2, refused = 9), na_values = 9,
                       class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double"))
# 2^53 + 1, NA and 5, as the package bit64 stores them
trial$long <- structure(readBin(as.raw(c(1, 0, 0, 0, 0, 0, 32, 0, rep(0, 7), 128, 5, rep(0, 7))), "double", 3),
                        class = "integer64")
trial <- structure(trial, row.names = c(NA, -3L), class = c("tbl_df", "tbl", "data.frame"))
twice <- data.frame(x = 1:2, x = 3:4, check.names = FALSE)
nested <- data.frame(x = 1:2, parts = I(list(1, 2:3)))
helper <- function(x) x + 1
save(trial, twice, nested, helper, file = "workspace.rda", compress = "xz")
saveRDS(list(first = data.frame(x = 1:2), second = data.frame(x = c(5, 6)), note = "text"), "list.rds")
haven::write_sas(data.frame(id = c("007", "7", "8"), arm = c("None", "", "drug"), week = c(1, 4, 8),
                            y = structure(c(1.25, NA, -3), label = "Change in score")), "trial.sas7bdat")
