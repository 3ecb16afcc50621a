# Leave when the arm's share of failures exceeds alpha.
_target_: pipeline.policies.AlphaRate
alpha: 0.1
max_horizon: null  # stop the replicates here, and leave their later checkpoints NaN
