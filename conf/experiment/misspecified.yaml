# @package _global_
question: What does a wrong prior cost Theorem 3's policy?
answer:
  measure: over_baseline
  groups:
    - {name: Told the true prior, assumed_name: null}
  baseline: Told the true prior
horizon: 1e15
replicates: 100

priors:
  - prior: uniform
    high: 0.6
  - prior: beta
    b: 3
    c: 0.6

policies:
  - policy: random_run  # told the true prior
  - policy: random_run  # told too low a c, the right one, and too high a one
    assumed: uniform
    assumed.high: 0.4,0.6,0.65,0.8
  - policy: random_run  # told the right c, but too thin a tail
    assumed: beta
    assumed.b: 6
    assumed.c: 0.6
