# @package _global_
question: Does this installation work, on a few seconds' sweep?
answer:
  measure: agreement
horizon: 1e6
replicates: 20

# A grid that is a product of keys. Each key applies to the cells that have it.
hydra:
  sweeper:
    params:
      prior: uniform,beta
      prior.b: 3
      policy: fixed_run,growing_run,random_run
      policy.k: 1,2
