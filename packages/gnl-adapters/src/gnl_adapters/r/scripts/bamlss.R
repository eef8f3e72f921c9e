# bamlss: P-splines by backfitting with smoothness by BIC, and then perhaps its IWLS sampler.
library(bamlss)

templates <- c(
  smooth = 's(COLUMN, bs = "ps", k = BASIS)',
  cyclic = 's(COLUMN, bs = "cp", k = BASIS)',
  linear = "COLUMN",
  categorical = "COLUMN",
  random = 's(COLUMN, bs = "re")'
)

normal_family <- function(floor) {
  link <- scale_link(floor)
  family <- gaussian_bamlss()
  # bamlss knows links by name only, so ours goes into the map from predictors to parameters.
  family$links[["sigma"]] <- "identity"
  family$map2par <- function(eta) list(mu = eta$mu, sigma = link$inverse(eta$sigma))
  family$initialize$sigma <- function(y, ...) link$link(sd(y))
  family$score$sigma <- function(y, par, ...) {
    drop(((y - par$mu)^2 / par$sigma^2 - 1) * link$slope(par$sigma) / par$sigma)
  }
  family$hess$sigma <- function(y, par, ...) drop(2 * (link$slope(par$sigma) / par$sigma)^2)
  family
}

fit_and_predict <- function(rows, new, sides, cyclic, settings) {
  counts <- settings$family == "negative_binomial"
  family <- if (counts) nbinom_bamlss() else normal_family(settings$floor)
  formulas <- lapply(paste(c("y", family$names[2]), "~", sides), as.formula)
  start <- Sys.time()
  model <- bamlss(
    formulas,
    family = family,
    data = rows,
    offset = rows$shift,
    knots = sapply(cyclic, function(column) c(0, 1), simplify = FALSE),
    binning = TRUE,
    criterion = "BIC", # AICc lets a few outliers bend sigma.
    # The change is taken relative to the predictors, and a normal's are here centred near zero.
    eps = if (counts) 1e-3 else 1e-2,
    maxit = settings$cycles,
    sampler = settings$iterations > 0,
    n.iter = settings$iterations,
    burnin = settings$burn_in,
    thin = settings$thinning,
    samplestats = FALSE,
    results = FALSE,
    verbose = FALSE
  )
  seconds <- as.double(Sys.time() - start, units = "secs")
  eta <- lapply(predict(model, newdata = new, FUN = identity, drop = FALSE), as.matrix)
  optimum <- model$model.stats$optimizer
  list(
    eta = eta,
    log_likelihood = optimum$logLik,
    converged = optimum$converged,
    degrees = optimum$edf,
    seconds = seconds
  )
}
