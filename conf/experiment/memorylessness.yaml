# @package _global_
question: What is the price of having no memory?
# Every family's regret, against the least possible. Rivals whose cost grows like a power of n stop early.
horizon: 1e12
replicates: 200

priors:
  - prior: uniform
  - prior: beta
    b: 2

policies:
  # The paper's: they know only the current run of failures.
  - policy: fixed_run
    k: 2,3
  - policy: growing_run
  - policy: random_run
    m_dist: tail
  - policy: heavy_run
  # They count the current arm's successes and failures.
  - policy: k_failure
  - policy: alpha_rate
    alpha: 0.01
  - policy: success_run
  - policy: two_target
  - policy: cbt
  - policy: horizon_index
  # They remember every arm.
  - policy: empirical_cbt
    max_horizon: 1e8
  - policy: greedy
    max_horizon: 1e10
  - policy: forced_sampling
    max_horizon: 1e10
  - policy: ucb_air
    max_horizon: 1e6
  - policy: thompson
    max_horizon: 1e5
