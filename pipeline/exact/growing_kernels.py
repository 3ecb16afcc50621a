"""The generating functions of growing_run.

Bᵢ = Π_{j<i} (1 − (1 − z) E[Sⱼ]) is the generating function of the pulls before the i-th arm. Regret and poor
pulls have Σ E[amount·Sᵢ] Bᵢ / (1 − z), and the count of arms has Σ Bᵢ / (1 − z).
"""

import math

import numpy as np

from pipeline.exact.batches import (
    BATCH,
    ONE_MINUS_POWER,
    ONE_MINUS_Z,
    SIZES,
    TOO_SMALL,
    WORK,
    Batch,
    Complexes,
    add_arm,
    add_run,
    add_waves,
    clear_sums,
    count_ever_left,
    count_left,
    count_size,
    count_up_to,
    read,
    read_sum,
    scaled,
    set_run,
    start_batch,
    write,
)
from pipeline.exact.gauss import ORDER, SumRules
from pipeline.exact.nodes import ALL, STRIDE, Nodes
from pipeline.jit import helper, kernel
from pipeline.priors.base import Floats

# The most by which log B may move across a panel of arms, at the pace of the arm before it.
_PACE = 1.5


@helper
def _evaluate(batch: Batch, nodes: Nodes, run: float, arm: Complexes) -> None:
    """Fill `arm`, shaped (total, point), with E[amount·S], but its last row with (1 − z) E[S]."""
    left = count_left(batch, nodes, run)
    clear_sums(batch)
    count_size(batch, scaled(nodes.from_here, left, 1.0), -1 / math.expm1(-batch.damping))
    add_arm(batch, 1.0, 0.0, 0.0, scaled(nodes.from_here, left, 1.0))
    add_run(batch, nodes, 0, left, run, 1.0)
    for j in range(BATCH):
        for total in range(3):
            arm[total, j] = read_sum(batch, total, j)
        arm[ALL, j] *= read(batch, ONE_MINUS_Z + j)


@helper
def _add_reached(values: Complexes, point: int, arm: Complexes, reached: complex) -> None:
    for total in range(ALL):
        values[total, point] += reached * arm[total, point]
    values[ALL, point] += reached


@helper
def _pass_arm(
    batch: Batch, nodes: Nodes, run: float, arm: Complexes, before: Complexes, values: Complexes
) -> None:
    _evaluate(batch, nodes, run, arm)
    for j in range(BATCH):
        _add_reached(values, j, arm, before[j])
        before[j] *= 1 - arm[ALL, j]


@helper
def _log_one_minus(x: complex) -> complex:
    return complex(math.log1p(x.real * (x.real - 2) + x.imag**2) / 2, math.atan2(-x.imag, 1 - x.real))


@helper
def _pass_panel(
    rules: SumRules, rule: int, arms: Complexes, logs: Complexes, before: Complexes, values: Complexes
) -> None:
    """Pass a panel of many arms, given those at its Gauss nodes. log B is the running sum of a polynomial."""
    for j in range(BATCH):
        whole = 0j
        for k in range(ORDER):
            logs[k] = _log_one_minus(arms[k, ALL, j])
            whole += rules.weight[rule, k] * logs[k]
        for k in range(ORDER):
            so_far = 0j
            for other in range(ORDER):
                so_far += rules.running[rule, k, other] * logs[other]
            _add_reached(values, j, arms[k], before[j] * rules.weight[rule, k] * np.exp(so_far))
        before[j] *= np.exp(whole)


@helper
def _widest_rule(batch: Batch, nodes: Nodes, rules: SumRules, run: float, last_arm: Complexes) -> int:
    """Return the widest panel from this run on across which the arms are smooth, or −1 if there is none."""
    pace, left = 0.0, count_left(batch, nodes, run)
    for j in range(BATCH):
        pace = max(pace, abs(last_arm[ALL, j].real) + abs(last_arm[ALL, j].imag))
    widest = min(run / 2, _PACE / pace, STRIDE / nodes.rate[left - 1] if left else 0.0)
    return count_up_to(rules.width, widest) - 1


@helper
def _count_rest(batch: Batch, nodes: Nodes, sizes: Floats, reached: float, width: float) -> bool:
    """Count the arms just passed, at the real point, and say whether later ones can still matter."""
    matters = False
    for total in range(3):
        sizes[total] += reached * width * batch.work[SIZES + total]
        matters |= reached * nodes.from_here[0, total] > TOO_SMALL * batch.damping * sizes[total]
    return matters


@kernel
def growing_transform(nodes: Nodes, rules: SumRules, damping: float, frequencies: Floats) -> Complexes:
    """Return the three generating functions, shaped (total, point)."""
    values, work = np.zeros((3, len(frequencies)), np.complex128), np.zeros(WORK)
    arms, logs = np.zeros((ORDER, 3, BATCH), np.complex128), np.empty(ORDER, np.complex128)
    before = np.empty(BATCH, np.complex128)
    for first in range(0, len(frequencies), BATCH):
        batch = Batch(work, damping, frequencies[first : first + BATCH])
        these = values[:, first : first + BATCH]
        start_batch(batch)
        for j in range(BATCH):
            before[j] = 1 / read(batch, ONE_MINUS_Z + j)
        run, reached, sizes, more = 1.0, 1.0, np.zeros(3), True
        while more:
            rule = _widest_rule(batch, nodes, rules, run, arms[-1])
            if rule < 0:
                _pass_arm(batch, nodes, run, arms[-1], before, these)
            else:
                for k in range(ORDER):
                    _evaluate(batch, nodes, run + rules.offset[rule, k], arms[k])
                _pass_panel(rules, rule, arms, logs, before, these)
            width = 1.0 if rule < 0 else rules.width[rule]
            reached = 0.0
            for j in range(BATCH):
                left_over = before[j] * read(batch, ONE_MINUS_Z + j)
                reached = max(reached, abs(left_over.real) + abs(left_over.imag))
            more = _count_rest(batch, nodes, sizes, reached, width) and count_left(batch, nodes, run) > 0
            run += width
    return values


@helper
def _add_excess(batch: Batch, nodes: Nodes, run: float) -> None:
    """Sum amount × E[z^(T − N)] = vᴺ (θ + v·(1 − z)) / (1 − z + θ·z·(vz)ᴺ) over the nodes."""
    set_run(batch, run)
    clear_sums(batch)
    for j in range(BATCH):
        write(batch, ONE_MINUS_POWER + j, read(batch, ONE_MINUS_Z + j))
    for node in range(count_ever_left(batch, nodes, run)):
        fails = math.exp(-run * nodes.rate[node])
        exits = nodes.theta[node] * fails
        add_arm(batch, exits, fails - exits, exits, scaled(nodes.amounts, node, 1.0))


@kernel
def delayed_sums(
    nodes: Nodes, times: Floats, span: tuple[int, int], damping: float, frequencies: Floats, fades: Floats
) -> Complexes:
    """Return the faded Fourier sums of the arms' own terms, shaped (fade and total, time).

    The i-th arm starts after i(i − 1)/2 pulls at the earliest. Its term is taken without that delay, at each
    of the rising `times` less the delay, wherever the difference lies in `span`, which ends at the band.
    """
    sums, work = np.zeros((6, len(times)), np.complex128), np.zeros(WORK)
    terms, arm = np.empty((6, BATCH), np.complex128), np.empty((3, BATCH), np.complex128)
    for first in range(0, len(frequencies), BATCH):
        batch = Batch(work, damping, frequencies[first : first + BATCH])
        start_batch(batch)
        for j in range(BATCH):
            arm[ALL, j] = 1 / read(batch, ONE_MINUS_Z + j)
            for total in range(ALL):
                arm[total, j] = nodes.from_here[0, total] * arm[ALL, j] * arm[ALL, j]
        run, delay = 1.0, 0.0
        while delay + span[0] <= times[-1]:
            start, end = count_up_to(times, delay + span[0] - 1), count_up_to(times, delay + span[1] - 1)
            if run > 1:
                _add_excess(batch, nodes, run - 1)
                _next_term(batch, nodes, arm, start < end)
            for row in range(6 if start < end else 0):
                for j in range(BATCH):
                    terms[row, j] = fades[row // 3, first + j] * arm[row % 3, j]
            for at in range(start, end):
                time = times[at] - delay
                add_waves(sums, at, terms, first, time / (2 * span[1]), math.exp(damping * time) / span[1])
            run, delay = run + 1, delay + run
    return sums


@helper
def _next_term(batch: Batch, nodes: Nodes, arm: Complexes, is_read: bool) -> None:
    """Move on to the next arm's term: its own amounts begin, and those of the arm that was left end.

    Few terms are read, and only the count of arms carries over to the next.
    """
    for j in range(BATCH if is_read else 0):
        goes_on, each_pull = read_sum(batch, ALL, j), arm[ALL, j] / read(batch, ONE_MINUS_Z + j)
        for total in range(ALL):
            arm[total, j] = (nodes.from_here[0, total] * goes_on - read_sum(batch, total, j)) * each_pull
    for j in range(BATCH):
        arm[ALL, j] *= read_sum(batch, ALL, j)
