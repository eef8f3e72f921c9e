# Fit one regression with the package that the argument names, and predict new rows.
#
# In:  settings.csv; effects.csv (column, parameter, kind, basis); rows.csv and new.csv.
# Out: facts.csv; eta.bin [parameter, new row, draw], without offset.
#
# gamlss.R and bamlss.R each define `templates`, the term for each kind of effect, and
# `fit_and_predict`. Formulas are made of those templates and of column names that gnl numbers.

# gnl's link for the scale of a normal: sigma = softplus(eta) + floor.
scale_link <- function(floor) {
  list(
    inverse = function(eta) (eta + abs(eta)) / 2 + log1p(exp(-abs(eta))) + floor,
    link = function(sigma) {
      above <- pmax(sigma - floor, 1e-300)
      above + log(-expm1(-above))
    },
    slope = function(sigma) pmax(-expm1(floor - sigma), 1e-10)
  )
}

main <- function() {
  package <- match.arg(commandArgs(trailingOnly = TRUE), c("gamlss", "bamlss"))
  # Rscript writes the spaces in its script's path as "~+~".
  script <- gsub("~+~", " ", grep("^--file=", commandArgs(), value = TRUE), fixed = TRUE)
  suppressMessages(source(file.path(dirname(sub("^--file=", "", script)), paste0(package, ".R"))))

  settings <- as.list(read.csv("settings.csv"))
  effects <- read.csv("effects.csv", colClasses = c(parameter = "integer", basis = "integer"))
  rows <- read.csv("rows.csv", colClasses = "numeric")
  new <- read.csv("new.csv", colClasses = "numeric")
  stopifnot(grepl("^x[0-9]+$", effects$column), effects$kind %in% names(templates))
  for (column in effects$column[effects$kind %in% c("categorical", "random")]) {
    rows[[column]] <- factor(rows[[column]])
    new[[column]] <- factor(new[[column]], levels(rows[[column]]))
  }
  terms <- vapply(seq_len(nrow(effects)), function(j) {
    sub("BASIS", effects$basis[j], sub("COLUMN", effects$column[j], templates[[effects$kind[j]]]))
  }, "")
  sides <- sapply(0:1, function(k) paste(c("1", terms[effects$parameter == k]), collapse = " + "))

  set.seed(settings$seed)
  cyclic <- effects$column[effects$kind == "cyclic"]
  result <- fit_and_predict(rows, new, sides, cyclic, settings)
  writeBin(as.double(unlist(lapply(result$eta, t))), "eta.bin")
  facts <- data.frame(
    converged = as.integer(result$converged),
    log_likelihood = as.double(result$log_likelihood),
    degrees = result$degrees,
    seconds = result$seconds,
    version = sprintf("%s %s, R %s", package, packageVersion(package), getRversion())
  )
  write.csv(facts, "facts.csv", row.names = FALSE)
}

# Convergence is reported among the facts. Warnings would only bury an error in the log.
options(warn = -1)
tryCatch(main(), error = function(error) {
  message(conditionMessage(error))
  quit(status = 1)
})
