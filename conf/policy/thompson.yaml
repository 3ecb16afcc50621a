# Thompson sampling on a subsample.
_target_: pipeline.policies.Thompson
arms: null  # ⌊√n⌋
tuned_for: null  # the rule's n; by default each checkpoint has a run tuned to it
max_horizon: null  # stop here, and leave later checkpoints NaN
