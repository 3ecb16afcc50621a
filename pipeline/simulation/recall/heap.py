"""A binary heap of arms. The leader, at place 0, has the least key, and is the earliest arm on a tie."""

import numpy as np

from pipeline.kernels.jit import inline
from pipeline.simulation.recorder import Record

ENTRY = np.dtype([("key", "f8"), ("arm", "i8")])


@inline
def _before(key: float, arm: int, entry: Record) -> bool:
    return (key < entry.key) | ((key == entry.key) & (arm < entry.arm))


@inline
def push(heap: np.ndarray, size: int, key: float, arm: int) -> None:
    place = size
    while place and _before(key, arm, heap[(place - 1) // 2]):
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place].key, heap[place].arm = key, arm


@inline
def replace_leader(heap: np.ndarray, size: int, key: float, arm: int) -> None:
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            child += _before(heap[child + 1].key, heap[child + 1].arm, heap[child])
        if _before(key, arm, heap[child]):
            break
        heap[place] = heap[child]
        place = child
    heap[place].key, heap[place].arm = key, arm
