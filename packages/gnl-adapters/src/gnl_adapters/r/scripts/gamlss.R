# gamlss: P-splines with smoothness by local maximum likelihood, fitted by the RS algorithm.
library(gamlss)

templates <- c(
  smooth = "pb(%s, inter = BASIS - 3)",
  cyclic = "pbc(%s, inter = BASIS)",
  linear = "%s",
  categorical = "%s",
  random = "random(%s)"
)

normal_family <- function(floor) {
  link <- scale_link(floor)
  family <- NO()
  family$sigma.link <- "own"
  family$sigma.linkfun <- link$link
  family$sigma.linkinv <- link$inverse
  family$sigma.dr <- function(eta) link$slope(link$inverse(eta))
  family
}

fit_and_predict <- function(rows, new, sides, cyclic, settings) {
  counts <- settings$family == "negative_binomial"
  weight <- rep(1, nrow(rows))
  if (length(cyclic)) {
    # pbc() joins the lowest value to the highest. Two weightless rows mark the cycle's true ends.
    ends <- rows[c(1, 1), ]
    ends[cyclic] <- c(0, 1)
    rows <- rbind(rows, ends)
    weight <- c(weight, 0, 0)
  }
  rows$weight <- weight
  # Deviances are sums, so a fixed tolerance would ask ever more of larger data.
  tolerance <- max(1e-5 * nrow(rows), 1e-3)
  start <- Sys.time()
  model <- gamlss(
    as.formula(paste("y ~ offset(shift) +", sides[1])),
    sigma.formula = as.formula(paste("~", sides[2])),
    family = if (counts) NBI() else normal_family(settings$floor),
    data = rows,
    weights = weight,
    # Heavy tails make full steps in sigma overshoot. The automatic halving would stall on that,
    # and end in a state that predict() does not reproduce.
    control = gamlss.control(
      c.crit = tolerance, n.cyc = settings$cycles, sigma.step = 0.5, autostep = FALSE,
      trace = FALSE
    ),
    # Each cycle starts where the last ended, so solving the inner loops to the end is waste.
    i.control = glim.control(cc = tolerance, cyc = 4, bf.cyc = 1)
  )
  seconds <- as.double(Sys.time() - start, units = "secs")
  # Inside a function, predict() finds the training rows only if it is given them.
  eta <- lapply(c("mu", "sigma"), function(what) predict(model, what, newdata = new, data = rows))
  if (counts) eta[[2]] <- -eta[[2]] # NBI's sigma is 1 / size.
  list(
    eta = eta,
    log_likelihood = logLik(model),
    converged = model$converged,
    degrees = model$df.fit,
    seconds = seconds
  )
}
