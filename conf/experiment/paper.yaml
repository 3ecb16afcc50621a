# @package _global_
question: Which of the paper's policies without memory comes closest to the best arm, and how fast?
answer:
  measure: rate
horizon: 1e12
replicates: 200

# Each entry names an option and sets its parameters. A value can be a sweep, as on the command line.
priors:
  - prior: uniform
    high: 0.6,1
  - prior: beta
    b: 3
  - prior: discrete
    values: [0.25, 0.75]
    weights: [0.5, 0.5]
  - prior: logit_normal
  - prior: weibull_odds
    c: 0.8

policies:
  - policy: fixed_run
    k: range(1,7)
  - policy: growing_run
  - policy: random_run
    m_dist: constant,poisson,tail,mass
