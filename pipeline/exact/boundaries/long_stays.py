"""The stay's law for any boundary and horizon, as departures at a few thousand times, and its transforms."""

import numpy as np

from pipeline.exact.boundaries.arms import scale_for_edge, weighted_arms
from pipeline.exact.boundaries.groups import Departures
from pipeline.exact.boundaries.stages import stages_of
from pipeline.exact.boundaries.walk import departures_of
from pipeline.exact.fourier_series import BATCH, Complexes
from pipeline.exact.powers import one_minus_power
from pipeline.exact.renewal import one_minus_exp
from pipeline.kernels.jit import kernel
from pipeline.policies.step_function import StepFunction
from pipeline.priors.base import Floats, Prior

# Below this |sT|, two terms give 1 − exp(−sT) to 1e-7, and above this real part it is 1.
_SHORT, _LONG = 1e-3, 40.0


def stay_law(
    prior: Prior, needed: StepFunction, poor_up_to: float | None, horizon: float, growth: float
) -> Departures | None:
    """Return the law up to the horizon, or None if it takes too much work. Less `growth` is more exact."""
    stages = stages_of(needed, horizon, growth)
    if stages is None:
        return None
    scale = scale_for_edge(prior, stages.ends, stages.last_edges, growth)
    return departures_of(weighted_arms(prior, scale, poor_up_to, horizon), stages, horizon)


def transforms_of(law: Departures, s: Complexes) -> Complexes:
    """Return Σ amount·(1 − z^pulls)/(1 − z), shaped (total, point). Each batch of points is evenly spaced."""
    batches = s.reshape(-1, BATCH)
    real, imaginary = np.zeros((2, 3, *batches.shape))
    _add_departures(law, batches[:, 0].copy(), (batches[:, 1] - batches[:, 0]).imag.copy(), real, imaginary)
    return (real + 1j * imaginary).reshape(3, -1) / one_minus_exp(s)


@kernel
def _add_departures(
    law: Departures, firsts: Complexes, gaps: Floats, real: Floats, imaginary: Floats
) -> None:
    for batch in range(len(firsts)):
        first, gap = firsts[batch], gaps[batch]
        short = _SHORT / (abs(first) + BATCH * gap)
        for total in range(3):
            lasting = mean = square = 0.0
            for row in range(len(law.pulls)):
                pulls, amount = law.pulls[row, total], law.amounts[row, total]
                if pulls * first.real > _LONG:
                    lasting += amount
                elif pulls < short:
                    mean, square = mean + amount * pulls, square + amount * pulls**2
                elif amount > 0:
                    term = one_minus_power(first.real * pulls, first.imag * pulls)
                    turn = one_minus_power(0.0, gap * pulls)
                    term, rotation, turn = amount * term, 1 - turn, amount * turn
                    for point in range(BATCH):
                        real[total, batch, point] += term.real
                        imaginary[total, batch, point] += term.imag
                        term = term * rotation + turn
            for point in range(BATCH):
                s = first + 1j * gap * point
                term = lasting + s * (mean - s * square / 2)
                real[total, batch, point] += term.real
                imaginary[total, batch, point] += term.imag
