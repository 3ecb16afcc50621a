"""An arm's next 64 pulls as the bits of a word, with the first pull lowest.

Each pull has a coin: the leading 16 bits of a uniform, kept in the stream. One vector comparison with θ reads
64 of them. Only the pulls that are played spend their coins, so a short stay wastes none.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import int64, uint64
from numba.core.cgutils import false_bit
from numba.extending import intrinsic

from pipeline.kernels.jit import helper, inline
from pipeline.simulation.draws.stream import COINS_LEFT, END_OF_COINS, Stream, toss_coins, uniform

WORD = 64
_SIDES = 2**16
_ONE, _ALL = np.uint64(1), np.uint64(2**64 - 1)


def _bit_count(instruction: Callable[[Any, Any], Any]) -> Callable[[np.uint64], int]:
    def typer(context: Any, word: Any) -> Any:
        return int64(uint64), lambda context, builder, signature, words: instruction(builder, words[0])

    return intrinsic(typer)


ones = _bit_count(lambda builder, word: builder.ctpop(word))
trailing_zeros = _bit_count(lambda builder, word: builder.cttz(word, false_bit))
leading_zeros = _bit_count(lambda builder, word: builder.ctlz(word, false_bit))


def _comparison(relation: str) -> Callable[..., np.uint64]:
    """Return a function that compares 64 of an array's 16-bit numbers, from `first` on, with a value."""
    coin = ir.IntType(16)
    coins = ir.VectorType(coin, WORD)

    def compare(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, first, value = arguments
        data = context.make_array(signature.args[0])(context, builder, array).data
        start = builder.gep(builder.bitcast(data, coin.as_pointer()), [first])
        loaded = builder.load(builder.bitcast(start, coins.as_pointer()), align=2)
        values = builder.insert_element(coins(None), builder.trunc(value, coin), ir.IntType(32)(0))
        values = builder.shuffle_vector(values, values, ir.VectorType(ir.IntType(32), WORD)(None))
        return builder.bitcast(builder.icmp_unsigned(relation, loaded, values), ir.IntType(WORD))

    def typer(context: Any, array: Any, first: Any, value: Any) -> Any:
        return uint64(array, int64, int64), compare

    return intrinsic(typer)


_below, _equal = _comparison("<"), _comparison("==")


@inline
def low_bits(count: int) -> np.uint64:
    """Return the word of the first `count` pulls, from 1 to 64."""
    return _ALL >> np.uint64(WORD - count)


@inline
def without_first(word: np.uint64) -> np.uint64:
    return word & (word - _ONE)


@helper
def _won_ties(rng: Stream, ties: np.uint64, chance: float) -> np.uint64:
    won = ties
    while ties:
        rest = without_first(ties)
        if uniform(rng) >= chance:
            won ^= ties ^ rest
        ties = rest
    return won


@inline
def next_successes(rng: Stream, theta: float) -> np.uint64:
    """Return the next 64 pulls. `spend` those that are played, and let no other affect anything."""
    if np.int64(rng[COINS_LEFT]) < WORD:
        toss_coins(rng)
    first, digits = END_OF_COINS - np.int64(rng[COINS_LEFT]), min(int(theta * _SIDES), _SIDES - 1)
    successes, ties = _below(rng, first, digits), _equal(rng, first, digits)
    return successes | _won_ties(rng, ties, theta * _SIDES - digits) if ties else successes


@inline
def spend(rng: Stream, pulls: int) -> None:
    rng[COINS_LEFT] -= np.uint64(pulls)
