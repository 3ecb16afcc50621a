"""A sum over many arms from a few of their moments, at points where 1 − z is far above every arm's θ·vᴺ.

There S is a fast series in w = −θ·vᴺ·z^(N+1) / (1 − z), namely (1 − (vz)ᴺ) (1 + w + w² + …) / (1 − z). The
moments of θ·vᴺ do not depend on the point, so all the batches of a long series share them.
"""

import math
from functools import partial

from pipeline.exact.batches import (
    BATCH,
    EXITS,
    FAILS,
    HITS,
    NEXT_POWER,
    ONE_MINUS_POWER,
    ONE_MINUS_Z,
    RATIO,
    SIZES,
    SUMS,
    TERM,
    TOO_SMALL,
    Batch,
    read,
    set_run,
    write,
)
from pipeline.jit import helper
from pipeline.priors.base import Floats

_MOST_TERMS = 16
# A run's record holds the three sizes once its arms are counted, how many arms it has, their largest θ·vᴺ,
# and for each term the moments of amounts × (1 − vᴺ) and of amounts × vᴺ.
_COUNT, _LARGEST, _MOMENTS = range(3, 6)
RECORD = _MOMENTS + 6 * _MOST_TERMS


@helper
def start_record(batch: Batch, count: int, record: Floats) -> None:
    """Record all but the moments of the listed arms."""
    for total in range(3):
        record[total] = batch.work[SIZES + total]
    record[_COUNT], record[_LARGEST] = count, 1e-300
    for at in range(count):
        record[_LARGEST] = max(record[_LARGEST], batch.arms[EXITS, at])


@helper
def terms_needed(batch: Batch, run: float, record: Floats) -> int:
    """Return how many terms leave no error at these rising points, or 0 if the arms are cheaper."""
    log_ratio = math.log(record[_LARGEST] / abs(read(batch, ONE_MINUS_Z))) - run * batch.damping
    most = min(_MOST_TERMS, record[_COUNT] / 2)
    return math.ceil(math.log(TOO_SMALL) / log_ratio) if most * log_ratio < math.log(TOO_SMALL) else 0


@partial(helper, fastmath={"contract", "reassoc"})
def record_moments(batch: Batch, record: Floats) -> None:
    """Record the moments, and use up the list of arms."""
    arms, scale = batch.arms, 1 / record[_LARGEST]
    for first in range(_MOMENTS, RECORD, 6):
        for total in range(3):
            hits = fails = 0.0
            for at in range(int(record[_COUNT])):
                hits += arms[total, at] * arms[HITS, at]
                fails += arms[total, at] * arms[FAILS, at]
                arms[total, at] *= arms[EXITS, at] * scale
            record[first + total], record[first + 3 + total] = hits, fails


# No fastmath: numba would hand it on to whatever routines this is the first to compile.
@helper
def add_moments(batch: Batch, run: float, record: Floats, terms: int) -> None:
    """Add amounts × S for the recorded arms."""
    set_run(batch, run)
    work, largest = batch.work, record[_LARGEST]
    for j in range(BATCH):
        one_minus_z = read(batch, ONE_MINUS_Z + j)
        inverse = one_minus_z.conjugate() * (1 / (one_minus_z.real**2 + one_minus_z.imag**2))
        write(batch, TERM + j, inverse)
        write(batch, RATIO + j, -largest * read(batch, NEXT_POWER + j) * inverse)
    for at in range(_MOMENTS, _MOMENTS + 6 * terms, 6):
        hits = record[at], record[at + 1], record[at + 2]
        fails = record[at + 3], record[at + 4], record[at + 5]
        for j in range(BATCH):
            term = read(batch, TERM + j)
            failed = term * read(batch, ONE_MINUS_POWER + j)
            write(batch, TERM + j, term * read(batch, RATIO + j))
            for total in range(3):
                work[SUMS + 2 * BATCH * total + j] += hits[total] * term.real + fails[total] * failed.real
                work[SUMS + 2 * BATCH * total + BATCH + j] += (
                    hits[total] * term.imag + fails[total] * failed.imag
                )
    for total in range(3):
        work[SIZES + total] = record[total]
