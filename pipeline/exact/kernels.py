"""Kernels that evaluate a cell's generating functions at points z = exp(−s), and sum their inverse.

With v = 1 − θ, an arm that is left after N failures in a row has a stay T with

    S(z) = Σ P(T > t) zᵗ = (1 − (vz)ᴺ) / (1 − z + θ·z·(vz)ᴺ).

Points go in batches that share one real part of s. A batch's values lie in rows of one flat array, at offsets
that the compiler knows, so that the loop over points is vectorised.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pipeline.exact.gauss import ORDER
from pipeline.exact.nodes import ALL, STRIDE, Nodes
from pipeline.exact.run_rules import RunRules
from pipeline.jit import helper, inline, kernel
from pipeline.priors.base import Floats

Complexes = NDArray[np.complex128]

BATCH = 80
# Each complex quantity takes two rows: 1 − z, 1 − zᴺ, z^(N+1), and the three sums of amount × S.
_ONE_MINUS_Z, _ONE_MINUS_POWER, _NEXT_POWER, _SUMS = (2 * BATCH * row for row in range(4))
# The three sums at the real point, which say which terms are too small to matter.
_SIZES = _SUMS + 6 * BATCH
_WORK = _SIZES + 3
_TOO_SMALL = 1e-14
# An arm counts as kept for good if its chance of being left in time is below exp(−this).
_KEPT = 25.0
# So does one whose run is longer than this over the real part of s, which is well past the horizon.
_LONGEST_RUN = 22.0
# The most that zᴺ may turn, in radians, across one Gauss rule in N.
_TURN = 6.0


@inline
def _read(work: Floats, at: int) -> complex:
    return complex(work[at], work[at + BATCH])


@inline
def _write(work: Floats, at: int, value: complex) -> None:
    work[at], work[at + BATCH] = value.real, value.imag


@helper
def _power(run: float, decay: float, shrunk: float, frequency: float) -> tuple[complex, complex]:
    """Return zᴺ and 1 − zᴺ with no cancellation, given `decay` = |z|ᴺ and `shrunk` = 1 − |z|ᴺ."""
    sine, cosine = math.sin(run * frequency / 2), math.cos(run * frequency / 2)
    drop, turn = 2 * decay * sine * sine, 2 * decay * sine * cosine
    return complex(decay - drop, -turn), complex(shrunk + drop, turn)


@helper
def _start_batch(work: Floats, damping: float, frequencies: Floats) -> None:
    decay, shrunk = math.exp(-damping), -math.expm1(-damping)
    for j in range(BATCH):
        _write(work, _ONE_MINUS_Z + j, _power(1.0, decay, shrunk, frequencies[j])[1])


@helper
def _clear_sums(work: Floats) -> None:
    for at in range(_SUMS, _WORK):
        work[at] = 0.0


@helper
def _set_run(work: Floats, run: float, damping: float, frequencies: Floats) -> None:
    decay, shrunk = math.exp(-run * damping), -math.expm1(-run * damping)
    for j in range(BATCH):
        power, rest = _power(run, decay, shrunk, frequencies[j])
        _write(work, _ONE_MINUS_POWER + j, rest)
        _write(work, _NEXT_POWER + j, power * (1 - _read(work, _ONE_MINUS_Z + j)))


def _add_arm(work: Floats, fails: float, hits: float, exits: float, amounts: tuple[float, ...]) -> None:
    """Add amounts × S at every point. `fails` is vᴺ, `hits` is 1 − vᴺ and `exits` is θ·vᴺ."""
    for j in range(BATCH):
        top_re = hits + fails * work[_ONE_MINUS_POWER + j]
        top_im = fails * work[_ONE_MINUS_POWER + BATCH + j]
        bottom_re = work[_ONE_MINUS_Z + j] + exits * work[_NEXT_POWER + j]
        bottom_im = work[_ONE_MINUS_Z + BATCH + j] + exits * work[_NEXT_POWER + BATCH + j]
        scale = 1 / (bottom_re * bottom_re + bottom_im * bottom_im)
        stay_re = (top_re * bottom_re + top_im * bottom_im) * scale
        stay_im = (top_im * bottom_re - top_re * bottom_im) * scale
        for total in range(3):
            work[_SUMS + 2 * BATCH * total + j] += amounts[total] * stay_re
            work[_SUMS + 2 * BATCH * total + BATCH + j] += amounts[total] * stay_im


_add_arm = helper(_add_arm, fastmath={"contract"})


@helper
def _add_kept(work: Floats, amounts: tuple[float, ...]) -> None:
    """Add arms that are never left, whose S is 1/(1 − z)."""
    _add_arm(work, 0.0, 1.0, 0.0, amounts)


@inline
def _scaled(rows: Floats, row: int, factor: float) -> tuple[float, float, float]:
    return factor * rows[row, 0], factor * rows[row, 1], factor * rows[row, 2]


@inline
def _matters(work: Floats, amounts: tuple[float, ...], stay: float) -> bool:
    """Count a term's size at the real point, and say whether it adds anything to what is there."""
    matters = False
    for total in range(3):
        work[_SIZES + total] += amounts[total] * stay
        matters |= amounts[total] * stay > _TOO_SMALL * work[_SIZES + total]
    return matters


@helper
def _count_up_to(rates: Floats, rate: float) -> int:
    low, high = 0, len(rates)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rates[middle] <= rate else (low, middle)
    return low


@helper
def _count_left(nodes: Nodes, run: float, damping: float) -> int:
    """Return how many of the worst nodes can be left in time."""
    if run * damping > _LONGEST_RUN:
        return 0
    return _count_up_to(nodes.rate, (_KEPT + math.log(_LONGEST_RUN / damping)) / run)


@helper
def _add_run(
    work: Floats,
    nodes: Nodes,
    span: tuple[int, int],
    run: float,
    weight: float,
    damping: float,
    frequencies: Floats,
) -> None:
    """Add the nodes in `span`, with one run length of this weight."""
    shrunk, run_shrunk = -math.expm1(-damping), -math.expm1(-run * damping)
    next_power = (1 - shrunk) * (1 - run_shrunk)
    run_is_set = False
    for node in range(*span):
        exponent = run * nodes.rate[node]
        if exponent < 0.5:
            hits = -math.expm1(-exponent)
            fails = 1 - hits
        else:
            fails = math.exp(-exponent)
            hits = 1 - fails
        exits, amounts = nodes.theta[node] * fails, _scaled(nodes.amounts, node, weight)
        if _matters(work, amounts, (hits + fails * run_shrunk) / (shrunk + exits * next_power)):
            if not run_is_set:
                _set_run(work, run, damping, frequencies)
                run_is_set = True
            _add_arm(work, fails, hits, exits, amounts)


@helper
def _add_rule(
    work: Floats,
    kept: Floats,
    nodes: Nodes,
    span: tuple[int, int],
    rules: RunRules,
    rule: int,
    damping: float,
    frequencies: Floats,
) -> None:
    """Add the nodes in `span`, over one rule for N. The amounts of arms that are never left go to `kept`."""
    first, end = span
    for at in range(rules.starts[rule], rules.starts[rule + 1]):
        left = max(first, min(end, _count_left(nodes, rules.run[at], damping)))
        for node in range(left, end):
            amounts = _scaled(nodes.amounts, node, rules.longer[at])
            _matters(work, amounts, 1 / damping)
            for total in range(3):
                kept[total] += amounts[total]
        end = left
        if end == first:
            return
        _add_run(work, nodes, (first, end), rules.run[at], rules.weight[at], damping, frequencies)


@kernel
def stationary_transform(nodes: Nodes, rules: RunRules, damping: float, frequencies: Floats) -> Complexes:
    """Return E[amount·S] / ((1 − z)² E[S]) for regret and poor pulls, and 1 / ((1 − z)² E[S]) for arms."""
    values = np.empty((3, len(frequencies)), np.complex128)
    work, kept = np.empty(_WORK), np.empty(3)
    for start in range(0, len(frequencies), BATCH):
        batch = frequencies[start : start + BATCH]
        _start_batch(work, damping, batch)
        _clear_sums(work)
        kept[0] = kept[1] = kept[2] = 0.0
        # Each node takes the widest panels in N across which both vᴺ and zᴺ are smooth.
        end = len(nodes.rate)
        for rule in range(len(rules.starts) - 1):
            wider = ORDER * 2.0 ** (rule + 1)
            is_widest = rule == len(rules.starts) - 2 or wider * frequencies[-1] > _TURN
            first = 0 if is_widest else _count_up_to(nodes.rate, STRIDE / wider)
            if first < end:
                _add_rule(work, kept, nodes, (first, end), rules, rule, damping, batch)
                end = first
        _set_run(work, 0.0, damping, batch)
        _add_kept(work, (kept[0], kept[1], kept[2]))
        for j in range(BATCH):
            renewals = 1 / (_read(work, _ONE_MINUS_Z + j) ** 2 * _read(work, _SUMS + 2 * BATCH * ALL + j))
            for total in range(ALL):
                values[total, start + j] = renewals * _read(work, _SUMS + 2 * BATCH * total + j)
            values[ALL, start + j] = renewals
    return values


@kernel
def growing_transform(nodes: Nodes, damping: float, frequencies: Floats) -> Complexes:
    """Return Σ E[amount·Sᵢ] Bᵢ / (1 − z) for regret and poor pulls, and Σ Bᵢ / (1 − z) for arms.

    Bᵢ = Π_{j<i} (1 − (1 − z) E[Sⱼ]) is the generating function of the pulls before the i-th arm.
    """
    values = np.zeros((3, len(frequencies)), np.complex128)
    work, before, sizes = np.empty(_WORK), np.empty(BATCH, np.complex128), np.empty(3)
    shrunk = -math.expm1(-damping)
    for start in range(0, len(frequencies), BATCH):
        batch = frequencies[start : start + BATCH]
        _start_batch(work, damping, batch)
        _set_run(work, 0.0, damping, batch)
        for j in range(BATCH):
            before[j] = 1 / _read(work, _ONE_MINUS_Z + j)
        sizes[0] = sizes[1] = sizes[2] = 0.0
        run, reached, more = 0.0, 1.0, True
        while more:
            run += 1
            left = _count_left(nodes, run, damping)
            _clear_sums(work)
            _matters(work, _scaled(nodes.from_here, left, 1.0), 1 / shrunk)
            _add_kept(work, _scaled(nodes.from_here, left, 1.0))
            _add_run(work, nodes, (0, left), run, 1.0, damping, batch)
            for j in range(BATCH):
                for total in range(ALL):
                    values[total, start + j] += before[j] * _read(work, _SUMS + 2 * BATCH * total + j)
                values[ALL, start + j] += before[j]
                before[j] *= 1 - _read(work, _ONE_MINUS_Z + j) * _read(work, _SUMS + 2 * BATCH * ALL + j)
            more, goes_on = False, 1 - shrunk * work[_SIZES + ALL]
            for total in range(3):
                sizes[total] += reached * work[_SIZES + total]
                more |= (
                    left > 0
                    and reached * goes_on * nodes.from_here[0, total] > _TOO_SMALL * shrunk * sizes[total]
                )
            reached *= goes_on
    return values


@kernel
def fourier_sums(terms: Complexes, turns: Floats) -> Complexes:
    """Return Σⱼ terms[row, j]·exp(2πi·j·turn) for each row and turn."""
    sums = np.zeros((len(terms), len(turns)), np.complex128)
    for at in range(len(turns)):
        step = np.exp(2j * math.pi * turns[at])
        for start in range(0, terms.shape[1], BATCH):
            phase = np.exp(2j * math.pi * (start * turns[at] % 1))
            for j in range(start, start + BATCH):
                for row in range(len(terms)):
                    sums[row, at] += terms[row, j] * phase
                phase *= step
    return sums
