# Proposition (b): P(M = m) ∝ alpha^m / E ξ^(m−1).
_target_: pipeline.policies.m_dist.Mass
alpha: 1
