# @package _global_
question: Is one stationary policy, heavy_run, optimal on every prior?
answer:
  measure: verdict
horizon: 1e15
replicates: 0

# The exact share of pulls on poor arms must tend to 0 on each. Under fixed_run it need not.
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
  - policy: heavy_run
    shape: 0.3,0.5,0.7
  - policy: fixed_run
    k: 2
  - policy: growing_run
