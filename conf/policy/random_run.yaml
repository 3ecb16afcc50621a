# Theorem 3: leave after Pascal(M, c) failures in a row, with M from m_dist.
_target_: pipeline.policies.RandomRun
m_dist: ${m_dist}
assumed: ${assumed}  # the prior that it is built for; by default the true one
