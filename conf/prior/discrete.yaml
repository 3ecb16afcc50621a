# θ is values[i] with probability weights[i].
_target_: pipeline.priors.Discrete
values: [0.25, 0.75]
weights: [0.5, 0.5]
