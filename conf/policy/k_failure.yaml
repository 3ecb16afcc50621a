# Leave at the k-th failure in total.
_target_: pipeline.policies.KFailure
k: 2
max_horizon: null  # stop here, and leave later checkpoints NaN
