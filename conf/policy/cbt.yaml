# Leave when a lower confidence bound on the chance of failure exceeds ρ. Needs c = 1 and a power tail.
_target_: pipeline.policies.CBT
tuned_for: null  # the rule's n; by default each checkpoint has a run tuned to it
clock: null  # pulls or stay: one path, which is told no horizon
max_horizon: null  # stop the replicates here, and leave their later checkpoints NaN
assumed: ${assumed}  # the prior that it is built for; by default the true one
