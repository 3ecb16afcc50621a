"""Laws of θ, an arm's success probability."""

from pipeline.priors.base import Prior
from pipeline.priors.discrete import Discrete
from pipeline.priors.empirical import Empirical
from pipeline.priors.families import Beta, LogitNormal, Uniform, WeibullOdds
from pipeline.priors.scipy_law import Scipy

__all__ = ["Beta", "Discrete", "Empirical", "LogitNormal", "Prior", "Scipy", "Uniform", "WeibullOdds"]
