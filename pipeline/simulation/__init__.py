"""numba kernels, one family of policies at a time, and their thin drivers."""

from pipeline.simulation.checkpoints import checkpoint_grid
from pipeline.simulation.driver import SAMPLER_VERSION, sample_paths, seconds_per_replicate, simulate
from pipeline.simulation.paths import Paths

__all__ = ["SAMPLER_VERSION", "Paths", "checkpoint_grid", "sample_paths", "seconds_per_replicate", "simulate"]
