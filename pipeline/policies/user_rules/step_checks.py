"""Refuses a user's boundary or schedule that raises, falls, is slow, or differs from plain Python."""

import math
import time
from collections.abc import Callable

import numpy as np

from pipeline.checks import MAX_HORIZON, InputError
from pipeline.console.interrupts import interruptibly
from pipeline.priors.base import Floats

_FAR_COUNTS = np.floor(np.geomspace(2**14, MAX_HORIZON - 1, 2048))
# Where a rule is checked for a fall: every early count, and pairs of neighbours from there on.
_PROBED_COUNTS = np.union1d(np.arange(1.0, 2**14), [_FAR_COUNTS, _FAR_COUNTS + 1])
# The far ones are read a stretch at a time, to catch a rule that loops up to its count before that is 1e15.
_STRETCHES = np.split(_PROBED_COUNTS, np.arange(2**14, len(_PROBED_COUNTS), 256))
_MOST_SECONDS_A_COUNT = 1e-3
_COMPARED_COUNTS = 40
_ROUNDING = 1e-12

CallText = Callable[[int], str]


def check_steps(
    values_at: Callable[[Floats], Floats], in_python: Callable[[int], float], call_text: CallText
) -> None:
    """`values_at` gives the compiled values, rounded up, with NaN where the rule raises."""
    values = interruptibly(lambda: _probed(values_at, call_text))
    for count, value in enumerate(values[:_COMPARED_COUNTS].tolist(), 1):
        if value > MAX_HORIZON:  # from here on, Python's integers could be too long to compute
            break
        plain = max(in_python(count), 0)
        if not math.isnan(plain) and not value - 1 - _ROUNDING * value <= plain <= value + _ROUNDING * value:
            raise InputError(f"{call_text(count)} answers differently once compiled. Write it with floats.")
    _refuse_faults(values, lambda place: call_text(int(_PROBED_COUNTS[place])))


def _probed(values_at: Callable[[Floats], Floats], call_text: CallText) -> Floats:
    """Return the values at `_PROBED_COUNTS`, or refuse a rule that is too slow to reach their end."""
    values = []
    for counts in _STRETCHES:
        began = time.thread_time()
        values.append(values_at(counts))
        if time.thread_time() - began > _MOST_SECONDS_A_COUNT * len(counts):
            raise InputError(
                f"{call_text(int(counts[-1]))} takes over {1000 * _MOST_SECONDS_A_COUNT:g} ms, and it must "
                "answer quickly from 1 to 1e15. Write a loop over the count as a formula."
            )
    return np.concatenate(values)


def _refuse_faults(values: Floats, call_at: CallText) -> None:
    if np.isnan(values).any():
        raise InputError(
            f"{call_at(int(np.isnan(values).argmax()))} raises an error, passes 2**63 as an integer, or is "
            "NaN. Make it answer from 1 to 1e15, with floats or math.inf if need be."
        )
    if (falls := values[1:] < values[:-1] * (1 - _ROUNDING)).any():
        place = int(falls.argmax())
        raise InputError(
            f"{call_at(place)} asks for {values[place]:,.0f}, and {call_at(place + 1)} for only "
            f"{values[place + 1]:,.0f}. It must never fall. Use Custom for such a rule."
        )
