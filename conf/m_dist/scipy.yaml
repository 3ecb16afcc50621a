# Any discrete scipy.stats law on 1, 2, …, by name. Add its parameters with +, as in m_dist.law=geom +m_dist.p=0.5.
_target_: pipeline.policies.m_dist.Scipy
law: ???
