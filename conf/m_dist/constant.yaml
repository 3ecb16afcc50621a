# M = k.
_target_: pipeline.policies.m_dist.Constant
k: 1
