"""What a kernel needs to call a user's function: its changing arguments, and its random numbers."""

import random
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic

from pipeline.kernels.jit import macro
from pipeline.policies.user_rules.user_function import MEMORY_SIZE, UserFunction
from pipeline.priors.base import Floats
from pipeline.simulation.draws.stream import Stream, random_bits

# The arguments that follow a function's counts, with a marker in the place of each that changes.
Arguments = tuple[Any, ...]
_TIME, _MEMORY = None, ()


def marked_arguments(function: UserFunction, horizon: float) -> Arguments:
    return function.arguments(horizon=int(horizon), time=_TIME, memory=_MEMORY)


@intrinsic
def filled(typing: Any, arguments: Any, time: Any, memory: Any) -> Any:
    """Return the arguments with the markers replaced. Types tell the markers, so this costs nothing."""
    sources = {numba.typeof(_TIME): 1, numba.typeof(_MEMORY): 2}
    given = (arguments, types.int64, memory)
    result = types.Tuple([given[sources[kind]] if kind in sources else kind for kind in arguments])

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items = zip(arguments, cgutils.unpack_tuple(builder, values[0]), strict=True)
        chosen = [values[sources[kind]] if kind in sources else item for kind, item in items]
        return impl_ret_borrowed(context, builder, result, context.make_tuple(builder, result, chosen))

    return result(*given), generate


@intrinsic
def _on_stack(typing: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(types.float64), MEMORY_SIZE)

    return types.CPointer(types.float64)(), generate


@macro
def new_memory() -> Floats:
    """Return an array on the caller's stack, which the compiler can then keep in registers."""
    return numba.carray(_on_stack(), MEMORY_SIZE)


@macro
def seed_generators(rng: Stream) -> None:
    """These are numba's generators for this thread, and not Python's or NumPy's own."""
    random.seed(int(np.uint32(random_bits(rng))))
    np.random.seed(np.uint32(random_bits(rng)))  # noqa: NPY002
