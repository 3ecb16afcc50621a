"""Forwards names that have moved."""

from pipeline.exact.boundaries.edge_scale import scale_for_edge  # noqa: F401
from pipeline.stays.nodes import LEAST_CHANCE  # noqa: F401
from pipeline.stays.nodes import Nodes as WeightedArms  # noqa: F401
from pipeline.stays.nodes import nodes_met as weighted_arms  # noqa: F401
