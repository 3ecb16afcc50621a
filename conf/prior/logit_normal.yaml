# log(θ/(c − θ)) is normal.
_target_: pipeline.priors.LogitNormal
mu: 0
sigma: 1
c: 1
