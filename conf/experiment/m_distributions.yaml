# @package _global_
question: Which laws of M make random_run optimal, and on which priors?
answer:
  measure: verdict
horizon: 1e15
replicates: 100

# Each prior's tail at c is thinner than the last, and defeats one more law of M.
priors:
  - prior: uniform       # E ξ is infinite, so every law is optimal
    high: 0.8
  - prior: beta          # a constant M must be at least 3
    b: 3
    c: 0.8
  - prior: logit_normal  # no constant will do, but Poisson's law does
    c: 0.8
  - prior: weibull_odds  # only tail and mass are left
    c: 0.8

policies:
  - policy: random_run
    m_dist: constant
    m_dist.k: 1,3
  - policy: random_run
    m_dist: poisson,tail,mass
