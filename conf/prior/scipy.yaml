# Any scipy.stats law on [0, 1], by name. Add its own parameters with +, as in prior.law=triang +prior.c=0.3.
_target_: pipeline.priors.Scipy
law: uniform
loc: 0
scale: 1
# P(c − θ < ε) ~ tail_alpha · ε^tail_beta, for a law whose tail is not built in.
tail_alpha: null
tail_beta: null
