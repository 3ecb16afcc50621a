# @package _global_
question: What is the price of having no memory, and of not knowing the horizon?
# A ladder: each rung may use more than the one before, and has the strongest policies here.
horizon: 1e12
checkpoints: 2
replicates: 200

priors:
  # c = 1, c < 1, and atoms.
  - prior: uniform
    high: 1,0.6
  - prior: beta
    b: 3
  - prior: discrete
    values: [0.25, 0.75]
    weights: [0.5, 0.5]

policies:
  # The paper's: they know only the current run of failures.
  - policy: fixed_run
    k: 2,5,11,14,21,28  # the best k on each prior, at 1e6 and at 1e12 pulls
  - policy: growing_run
    schedule: linear,log
  - policy: random_run
    m_dist: tail
  - policy: heavy_run
  # A stationary boundary, the pulls' clock, and the horizon. The exact curves go on past the replicates.
  - policy: horizon_index
    clock: stay,pulls,null
    max_horizon: 1e6
  # Recall. These are not told the prior, have no exact curve, and cost a power of n. thompson would add some minutes.
  - policy: empirical_cbt
    max_horizon: 1e6
  - policy: greedy
    arms: null,30
    max_horizon: 1e6

answer:
  horizons: 2
  groups:
    - {name: The paper's runs, rule_kind: run}
    - {name: A stationary boundary, rule_kind: boundary, stationary: true, told_horizon: false}
    - {name: The pulls' clock, rule_kind: boundary, stationary: false, told_horizon: false}
    - {name: Told the horizon, rule_kind: boundary, told_horizon: true}
    - {name: Recall without the prior, returns_to_arms: true}
