# Theorem 1: leave the i-th arm after i failures in a row.
_target_: pipeline.policies.GrowingRun
