# θ is uniform from low to high.
_target_: pipeline.priors.Uniform
low: 0
high: 1
