# Leave the i-th arm after max(1, ⌈scale · g(i)⌉) failures in a row. The defaults give Theorem 1's N = i.
_target_: pipeline.policies.GrowingRun
schedule: linear  # g: linear, sqrt, log, or your own module.function
scale: 1
