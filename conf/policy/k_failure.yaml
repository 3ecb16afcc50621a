# Leave at the k-th failure in total.
_target_: pipeline.policies.KFailure
k: 2
max_horizon: null  # stop the replicates here, and leave their later checkpoints NaN
