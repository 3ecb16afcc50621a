# UCB-V on the first t^(beta/(beta+1)) arms.
_target_: pipeline.policies.UCBAir
beta: 1
max_horizon: null  # stop the replicates here, and leave their later checkpoints NaN
