# Pull each arm of a subsample once, and then always the best mean so far.
_target_: pipeline.policies.Greedy
arms: null  # ⌊√n⌋
tuned_for: null  # the rule's n; by default each checkpoint has a run tuned to it
max_horizon: null  # stop the replicates here, and leave their later checkpoints NaN
