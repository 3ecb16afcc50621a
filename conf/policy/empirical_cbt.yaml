# cbt with recall, and with ρ estimated from the failures so far.
_target_: pipeline.policies.EmpiricalCBT
tuned_for: null  # the rule's n; by default each checkpoint has a run tuned to it
max_horizon: null  # stop the replicates here, and leave their later checkpoints NaN
