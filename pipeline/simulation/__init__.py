"""Simulates replicates. The driver hands each cell to the folder of its policy's kind of rule."""

from pipeline.simulation.checkpoints import checkpoint_grid
from pipeline.simulation.driver import SAMPLER_VERSION, sample_paths, seconds_per_replicate, simulate
from pipeline.simulation.paths import Paths

__all__ = ["SAMPLER_VERSION", "Paths", "checkpoint_grid", "sample_paths", "seconds_per_replicate", "simulate"]
