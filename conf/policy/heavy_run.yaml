# Leave after N failures in a row, with P(N > x) = exp(−x^shape).
_target_: pipeline.policies.HeavyRun
shape: 0.5
