# @package _global_
question: How close does each family of policies come to the least possible regret?
answer:
  by: [policy_name, policy_clock]
# Every policy here has an exact curve, so nothing is simulated. For the spread as well: replicates=200
horizon: 1e12
replicates: 0
checkpoints: 2

priors:
  # c = 1, and c < 1.
  - prior: uniform
    high: 1,0.6
  - prior: beta
    b: 3
  - prior: discrete
    values: [0.25, 0.75]
    weights: [0.5, 0.5]
  # The counts are simulated from 0.6 × Beta(2, 3). For your own: prior.path=arms.csv
  - prior: empirical
    path: ${conf:data/simulated_arms.csv}

policies:
  # They know only the current run of failures.
  - policy: fixed_run
    k: 2,6,20
  - policy: growing_run
    schedule: linear,log
  - policy: random_run
  - policy: heavy_run
  # They count the current arm's successes and failures.
  - policy: k_failure
  - policy: alpha_rate
  - policy: gittins
  # They are told the horizon, too. two_target and cbt need c = 1.
  - policy: success_run
  - policy: two_target
  - policy: cbt
  - policy: horizon_index
  # A clock stands in for the horizon.
  - policy: horizon_index
    clock: stay,pulls
