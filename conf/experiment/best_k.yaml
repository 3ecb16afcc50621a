# @package _global_
question: Which k gives fixed_run the least regret, at each horizon?
answer:
  by: [policy_name]
  horizons: 5
horizon: 1e15
replicates: 0

# With c = 1 and a power tail the best k settles. Otherwise it grows with the horizon.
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
    k: range(1,51)
