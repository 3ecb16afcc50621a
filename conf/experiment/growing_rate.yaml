# @package _global_
question: Theorem 1's policy is optimal on every prior, but how fast does its gap fall?
answer:
  measure: rate
  horizons: 5
horizon: 1e15
replicates: 200

# It falls as a power only where the prior has an atom at c, as the discrete one has.
priors:
  - prior: uniform
    high: 0.6,1
  - prior: beta
    b: 0.5,3
  - prior: discrete
    values: [0.25, 0.75]
    weights: [0.5, 0.5]
  - prior: logit_normal

policies:
  - policy: growing_run
