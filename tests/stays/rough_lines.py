"""Lines with steps, dips, shifts and stairs in any combination, as one compiled boundary."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from pipeline.kernels.jit import kernel
from pipeline.policies.boundary import BoundaryPolicy
from pipeline.policies.step_function import from_compiled
from tests.exact.boundaries.cases import between

STEP, DIP, SHIFT, STAIRS = range(4)


@partial(kernel, _nrt=False)
def _rough_line(failures, parameters):
    """Each feature maps the failures to others, and never falls. The line is read at the result."""
    for i in range(2, len(parameters), 4):
        kind, start, width, count = parameters[i], parameters[i + 1], parameters[i + 2], parameters[i + 3]
        if failures < start:
            continue
        if kind == STEP:
            failures = max(failures, start + width)
        elif kind == SHIFT:
            failures += width
        elif failures < start + width * count:  # a dip is one stair
            failures = start + width * math.floor((failures - start) / width)
    return parameters[0] * failures - parameters[1]


@dataclass(frozen=True)
class RoughLine(BoundaryPolicy):
    """slope·f − offset, with features that are each (kind, start, width, count of stairs)."""

    name = "rough_line"
    description = "A line with steps."
    slope: float = 1.0
    offset: float = 0.0
    features: tuple[float, ...] = ()

    def needed(self, prior=None, horizon=None):
        return from_compiled(_rough_line, [self.slope, self.offset, *self.features])


def random_features(rng, first, last, width_at, kinds=(STEP, STEP, DIP, SHIFT, STAIRS)):
    """Return one to four features that start in this range. `width_at` maps a start to a width."""
    features = []
    for kind in rng.choice(kinds, rng.integers(1, 5)):
        start = round(between(rng, first, last))
        count = round(between(rng, 2, 1e4)) if kind == STAIRS else 1
        features += [kind, start, math.ceil(width_at(start)), count]
    return tuple(np.array(features, float).tolist())


def near_an_atom(rng, horizon):
    """Return an atom's θ, and a rough line that it walks along, with features about as high as its noise."""
    theta = rng.choice([rng.uniform(0.2, 0.8), between(rng, 0.02, 0.2), 1 - between(rng, 0.02, 0.2)])
    odds, last = theta / (1 - theta), horizon * (1 - theta) / 2

    def noise(failures):
        return math.sqrt(failures * odds * (1 + odds))

    features = random_features(rng, last / 8, last, lambda start: between(rng, 0.2, 2) * noise(start) / odds)
    slope = odds - rng.uniform(-0.5, 1.5) * noise(last) / last
    return theta, RoughLine(float(slope), float(rng.uniform(0, 0.7) * noise(last)), features)
