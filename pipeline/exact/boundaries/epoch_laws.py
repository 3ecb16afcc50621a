"""What the totals ask of a boundary policy's epochs."""

from bisect import bisect_right
from collections.abc import Callable
from functools import cache

from pipeline.exact.renewal import Law
from pipeline.policies.epochs import CountedIn, Epochs
from pipeline.policies.step_function import StepFunction


def changes(epochs: Epochs) -> bool:
    return len(epochs.starts) > 1


def changes_with_pulls(epochs: Epochs) -> bool:
    return changes(epochs) and epochs.counted_in is CountedIn.PULLS


def laws_of(epochs: Epochs, law_of: Callable[[StepFunction], Law]) -> Callable[[int], Law]:
    """Return a map from the pulls or arms before an arm to its law, which is found when first asked for."""
    from_start = cache(lambda start: law_of(epochs.boundary(start)))
    return lambda count: from_start(epochs.starts[bisect_right(epochs.starts, count) - 1])
