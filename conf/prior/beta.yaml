# θ = c × Beta(a, b).
_target_: pipeline.priors.Beta
a: 1
b: 1
c: 1
