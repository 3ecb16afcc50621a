# Thompson sampling on a subsample.
_target_: pipeline.policies.Thompson
arms: null  # ⌊√n⌋
tuned_for: null  # the rule's n; by default each checkpoint has a run tuned to it
max_horizon: null  # stop the replicates here, and leave their later checkpoints NaN
