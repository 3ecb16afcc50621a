# @package _global_
question: How much does the fit of a prior to counts change which policy is best?
answer:
  measure: over_least_regret
# The counts are simulated from 0.6 × Beta(2, 3), which runs beside the two fits. For your own: prior.path=arms.csv
horizon: 1e9
replicates: 200

priors:
  - prior: empirical
    path: ${conf:data/simulated_arms.csv}
    fit: npmle,beta
  - prior: beta
    a: 2
    b: 3
    c: 0.6

policies:
  - policy: fixed_run
    k: 2,5,10,20
  - policy: growing_run
  - policy: random_run
