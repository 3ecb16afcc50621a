"""The law of a stay that ends after N failures in a row, with N drawn from a law."""

import math

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.fourier_series import Complexes, bands_of
from pipeline.exact.runs.run_length_rules import RunLengthRules
from pipeline.exact.runs.stay_kernel import mixed_transforms
from pipeline.exact.stay_law import StayLaw
from pipeline.policies.run_lengths import RunLengths
from pipeline.stays.nodes import Nodes


class RunLaw(StayLaw):
    def __init__(self, nodes: Nodes, law: RunLengths, horizon: int) -> None:
        self.nodes, self.law = nodes, law
        self.rules = RunLengthRules(nodes, law, 2 * int(bands_of(horizon)))
        self.median_run = float(law.first + np.searchsorted(np.cumsum(law.pmf), 0.5))

    def transforms(self, bands: Counts, indices: Counts) -> Complexes:
        return self.by_rules(bands, indices, indices[-1])

    def by_rules(self, bands: Counts, indices: Counts, last_index: int) -> Complexes:
        """Return the transforms from Gauss rules in N that would serve a series that ends at this index."""
        widest, parts = self.rules.widest(math.pi * last_index / bands), []
        for rule in np.unique(widest).tolist():
            some = bands[widest == rule]
            terms = self.rules.terms(rule, some[-1])
            parts.append(mixed_transforms(self.nodes, terms, self.median_run, some, indices))
        return np.concatenate(parts)
