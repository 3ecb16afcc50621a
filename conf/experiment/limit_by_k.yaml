# @package _global_
question: How quickly does the limit of fixed_run rise to c as k grows?
answer:
  measure: limit_gap
horizon: 1e9
replicates: 0

# On Beta(1, b) it reaches c at k = b. On the others no k reaches it.
priors:
  - prior: beta
    b: 3,8
  - prior: uniform
    high: 0.6
  - prior: discrete
    values: [0.25, 0.75]
    weights: [0.5, 0.5]
  - prior: logit_normal
  - prior: weibull_odds
    c: 0.8

policies:
  - policy: fixed_run
    k: 1,2,3,4,5,6,8,10,12,15,20,25
