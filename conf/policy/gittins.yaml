# Stay while the arm's Gittins index is at least a fresh arm's.
_target_: pipeline.policies.Gittins
discount: 0.99
assumed: ${assumed}  # the prior that it is built for; by default the true one
max_horizon: null  # stop the replicates here, and leave their later checkpoints NaN
