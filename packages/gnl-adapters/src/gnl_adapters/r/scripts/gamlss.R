# gamlss: P-splines with smoothness by local maximum likelihood, fitted by the RS algorithm.
library(gamlss)

templates <- c(
  smooth = "pb(COLUMN, inter = BASIS - 3)",
  cyclic = "pbc(COLUMN, inter = BASIS)",
  linear = "COLUMN",
  categorical = "COLUMN",
  random = "random(COLUMN)"
)

# Scoring steps leap at an outlier, and diverge on heavy tails or sparse counts. More working weight
# there bounds a row's step in the parameter's logarithm. The likelihood and its score are kept.
bounded <- function(family, parameter, score, curvature, most) {
  least <- bquote(abs(.(body(family[[score]]))) / (.(most) * .(as.name(parameter))))
  body(family[[curvature]]) <- bquote(-pmax(-.(body(family[[curvature]])), .(least)))
  family
}

normal_family <- function(floor) {
  link <- scale_link(floor)
  family <- bounded(NO(), "sigma", "dldd", "d2ldd2", 3)
  family$sigma.link <- "own"
  family$sigma.linkfun <- link$link
  family$sigma.linkinv <- link$inverse
  family$sigma.dr <- function(eta) link$slope(link$inverse(eta))
  family
}

# A tighter bound would inflate the weights of most rows, and so upset the choice of smoothness.
count_family <- function() {
  bounded(bounded(NBI(), "mu", "dldm", "d2ldm2", 100), "sigma", "dldd", "d2ldd2", 100)
}

fit_and_predict <- function(rows, new, sides, cyclic, settings) {
  counts <- settings$family == "negative_binomial"
  # On sparse counts, estimating the variance of the levels ends in no shrinkage at all. Theirs is
  # fixed, at a standard deviation of 0.5 on the log scale.
  if (counts) sides <- gsub("random\\((x[0-9]+)", "random(\\1, lambda = 4", sides)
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
  tolerance <- min(max(1e-5 * nrow(rows), 1e-3), 0.5)
  start <- Sys.time()
  model <- gamlss(
    as.formula(paste("y ~ offset(shift) +", sides[1])),
    sigma.formula = as.formula(paste("~", sides[2])),
    family = if (counts) count_family() else normal_family(settings$floor),
    data = rows,
    weights = weight,
    # Half steps end the swings that full ones can fall into. The automatic halving would stall,
    # in a state that predict() does not reproduce.
    control = gamlss.control(
      c.crit = tolerance, n.cyc = settings$cycles, mu.step = 0.5, sigma.step = 0.5,
      autostep = FALSE, trace = FALSE
    ),
    # Each cycle starts where the last ended, so solving the inner loops to the end is waste.
    i.control = glim.control(cc = tolerance, cyc = 2, bf.cyc = 1)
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
