# θ/(c − θ) is Weibull.
_target_: pipeline.priors.WeibullOdds
shape: 2
scale: 1
c: 1
