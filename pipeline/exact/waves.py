"""Sums a Fourier series at any time, a batch of terms at once."""

import math
from functools import partial

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.batches import BATCH, GROUP, Complexes
from pipeline.jit import helper, kernel


@partial(helper, fastmath={"contract", "reassoc"})
def add_waves(
    sums: Complexes, at: int, terms: Complexes, first: complex, turn: float, waves: Complexes
) -> None:
    """Add first·Σⱼ terms[row, j]·exp(2πi·j·turn) to sums[row, at], for a batch. `waves` is scratch."""
    step, stride = np.exp(2j * math.pi * turn), 1 + 0j
    for j in range(GROUP):
        waves[j], stride = first * stride, stride * step
    for j in range(GROUP, BATCH):
        waves[j] = waves[j - GROUP] * stride
    for row in range(len(terms)):
        real = imag = 0.0
        for j in range(BATCH):
            product = terms[row, j] * waves[j]
            real, imag = real + product.real, imag + product.imag
        sums[row, at] += complex(real, imag)


@kernel
def fourier_sums(
    terms: Complexes, firsts: Counts, which: Counts, times: Counts, circles: Counts
) -> Complexes:
    """Return Σⱼ terms[which[at], row, j]·exp(2πi·j·times[at]/circles[at]), shaped (row, at).

    The terms come in batches, whose j count on from `firsts`. A circle is a power of two.
    """
    sums, waves = np.zeros((terms.shape[1], len(times)), np.complex128), np.empty(BATCH, np.complex128)
    for batch, first in enumerate(firsts):
        these = terms[:, :, batch * BATCH : (batch + 1) * BATCH].copy()
        for at in range(len(times)):
            # The product may wrap around, which keeps the bits that count.
            turned = np.uint64(first) * np.uint64(times[at]) & np.uint64(circles[at] - 1)
            phase = np.exp(2j * math.pi * turned / circles[at]) if first else 1 + 0j
            add_waves(sums, at, these[which[at]], phase, times[at] / circles[at], waves)
    return sums
