# Square-numbered pulls go round all the arms, and the others to the best mean so far.
_target_: pipeline.policies.ForcedSampling
max_horizon: null  # stop the replicates here, and leave their later checkpoints NaN
