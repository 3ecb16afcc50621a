"""One random stream for each replicate, started inside the kernel.

Handing numba a NumPy Generator costs more than a short replicate does, so the generator is here: SFC64,
which NumPy also offers. Its counter keeps differently seeded streams apart for 2^64 draws.
"""

import numpy as np
from numpy.typing import NDArray

from pipeline.kernels.jit import helper, inline, kernel

# The generator's state, the number of unspent coins, and then the 16-bit coins that `pull_bits.py` reads.
Stream = NDArray[np.uint64]
COINS_LEFT, _FIRST_COIN_WORD, STREAM_SIZE = 4, 5, 69
END_OF_COINS = 4 * STREAM_SIZE

_WARM_UP = 18
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel
def new_stream() -> Stream:
    return np.zeros(STREAM_SIZE, np.uint64)


@inline
def random_bits(rng: Stream) -> np.uint64:
    a, b, c, counter = rng[0], rng[1], rng[2], rng[3]
    bits = a + b + counter
    rng[0] = b ^ (b >> np.uint64(11))
    rng[1] = c + (c << np.uint64(3))
    rng[2] = ((c << np.uint64(24)) | (c >> np.uint64(40))) + bits
    rng[3] = counter + np.uint64(1)
    return bits


@helper
def toss_coins(rng: Stream) -> None:
    for i in range(_FIRST_COIN_WORD, STREAM_SIZE):
        rng[i] = random_bits(rng)
    rng[COINS_LEFT] = 4 * (STREAM_SIZE - _FIRST_COIN_WORD)


@helper
def restart(rng: Stream, key: NDArray[np.uint64], number: int) -> None:
    """Put `rng` at the start of the stream with this number under this key."""
    rng[0] = key[0]
    rng[1] = key[1]
    rng[2] = key[2] + np.uint64(number) * _GOLDEN
    rng[3] = 1
    rng[COINS_LEFT] = 0
    for _ in range(_WARM_UP):
        random_bits(rng)


@inline
def unit_interval(bits: np.uint64) -> float:
    """Map the top 52 bits to a number strictly between 0 and 1."""
    return (np.int64(bits >> np.uint64(12)) + 0.5) * 2.0**-52


@inline
def uniform(rng: Stream) -> float:
    """Draw from (0, 1). Neither end occurs, so logarithms are finite, and `uniform(rng) < 1` always holds."""
    return unit_interval(random_bits(rng))
