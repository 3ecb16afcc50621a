# Keep an arm that meets a target at its first failure and another at its m-th. Needs c = 1 and a power tail.
_target_: pipeline.policies.TwoTarget
m: 3
tuned_for: null  # the rule's n; by default each checkpoint has a run tuned to it
max_horizon: null  # stop here, and leave later checkpoints NaN
