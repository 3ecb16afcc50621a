# Theorem 2: leave after k failures in a row.
_target_: pipeline.policies.FixedRun
k: 1
