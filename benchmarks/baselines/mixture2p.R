# Writes brms's program and data for mixture2p, from trials.csv in the working folder.
suppressMessages(library(brms))

trials <- read.csv("trials.csv")
# Both components are centred on the target; the second, without concentration, is the guess.
formula <- bf(
  error ~ 0, kappa1 ~ 1 + (1 | id), theta1 ~ 1 + (1 | id), kappa2 = 0,
  family = mixture(von_mises, von_mises, order = "none")
)
priors <- c(
  prior(normal(2, 1), class = Intercept, dpar = kappa1),
  prior(logistic(0, 1), class = Intercept, dpar = theta1),
  prior(exponential(1), class = sd, dpar = kappa1),
  prior(exponential(1), class = sd, dpar = theta1)
)
writeLines(stancode(formula, trials, prior = priors, backend = "cmdstanr"), "program.stan")
cmdstanr::write_stan_json(unclass(standata(formula, trials, prior = priors)), "data.json")
