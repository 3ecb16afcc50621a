# Leave at the first failure, but keep an arm that starts with m successes.
_target_: pipeline.policies.SuccessRun
m: null  # ⌊√n⌋
recall: false  # after m arms, keep the best of them
tuned_for: null  # the rule's n; by default each checkpoint has a run tuned to it
clock: null  # pulls or stay: one path, which is told no horizon
max_horizon: null  # stop the replicates here, and leave their later checkpoints NaN
