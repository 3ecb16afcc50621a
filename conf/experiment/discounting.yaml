# @package _global_
question: What does discounting cost in the long run?
answer:
  measure: gap
horizon: 1e15
replicates: 1000

priors:
  - prior: uniform
    high: 0.6,1
  - prior: beta
    b: 3

policies:
  - policy: gittins
    discount: 0.9,0.99,0.999
  - policy: fixed_run
    k: 1,2,4
  - policy: growing_run
  - policy: random_run
    m_dist: tail
