# @package _global_
question: Which schedule makes growing_run converge fastest?
answer:
  measure: rate
horizon: 1e15
replicates: 100

priors:
  - prior: uniform
    high: 0.6,1
  - prior: beta
    b: 3
  - prior: discrete

# linear with scale 1 is Theorem 1's policy.
policies:
  - policy: growing_run
    schedule: linear,sqrt
  - policy: growing_run
    schedule: log
    scale: 0.25,0.5,1,3
