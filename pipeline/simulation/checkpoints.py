"""The pull counts at which a path is recorded."""

from collections.abc import Iterable
from decimal import Context
from functools import lru_cache
from operator import length_hint

import numpy as np
from numpy.typing import NDArray

from pipeline.checks import InputError, whole_number

Checkpoints = NDArray[np.int64]
CheckpointSpec = int | str | Iterable[int]

MAX_CHECKPOINTS = 1_000_000
MAX_PER_DECADE = 10_000


@lru_cache(maxsize=8)
def _per_decade(horizon: int, d: int) -> tuple[int, ...]:
    """Return round(10^(j/d)) below the horizon. Floats would misround those near 1e15."""
    digits = Context(prec=40)
    first_decade = [digits.power(10, digits.divide(j, d)) for j in range(d)]
    counts = (
        round(power.scaleb(decade, digits)) for decade in range(len(str(horizon))) for power in first_decade
    )
    return tuple(count for count in counts if count < horizon)


def checkpoint_grid(horizon: int, checkpoints: CheckpointSpec) -> Checkpoints:
    """Return rising pull counts that end at the horizon: so many a decade, those listed, or "all".

    >>> checkpoint_grid(50, 2).tolist(), checkpoint_grid(50, [20, 5]).tolist()
    ([1, 3, 10, 32, 50], [5, 20, 50])
    """
    horizon = whole_number("horizon", horizon, 1)
    if isinstance(checkpoints, str):
        if checkpoints != "all":
            raise InputError(f"checkpoints={checkpoints} is unknown. Use a number a decade, a list, or all.")
        _check_count(horizon)
        return np.arange(1, horizon + 1, dtype=np.int64)
    if isinstance(checkpoints, Iterable):
        _check_count(length_hint(checkpoints))  # a long range is refused before it is read
        counts = tuple(whole_number("checkpoint", count, 1, horizon) for count in checkpoints)
        _check_count(len(counts))
    else:
        counts = _per_decade(horizon, whole_number("checkpoints", checkpoints, 1, MAX_PER_DECADE))
    return np.array(sorted({*counts, horizon}), dtype=np.int64)


def _check_count(count: int) -> None:
    if count > MAX_CHECKPOINTS:
        raise InputError(
            f"That makes {count:,} checkpoints, and the limit is {MAX_CHECKPOINTS:,}. "
            "Use a shorter horizon, or a number a decade such as checkpoints=4."
        )
