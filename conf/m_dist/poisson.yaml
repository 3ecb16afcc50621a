# M − 1 is Poisson with mean s.
_target_: pipeline.policies.m_dist.Poisson
s: 1
