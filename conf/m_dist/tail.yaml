# Proposition (a): P(M > m) = min(alpha / E ξ^m, 1).
_target_: pipeline.policies.m_dist.Tail
alpha: 1
