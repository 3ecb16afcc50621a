# cbt with recall, and with ρ estimated from the failures so far.
_target_: pipeline.policies.EmpiricalCBT
tuned_for: null  # the rule's n; by default each checkpoint has a run tuned to it
max_horizon: null  # stop here, and leave later checkpoints NaN
