# Stay while the arm's finite-horizon index is at least a fresh arm's. It nearly attains least_regret.
_target_: pipeline.policies.HorizonIndex
tuned_for: null  # the rule's n; by default each checkpoint has a run tuned to it
clock: null  # pulls or stay: one path, which is told no horizon
max_horizon: null  # stop the replicates here; the exact curve goes on
assumed: ${assumed}  # the prior that it is built for; by default the true one
