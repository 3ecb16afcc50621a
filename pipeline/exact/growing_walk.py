"""A walk past growing_run's arms, whose terms are each multiplied by the factors of all the arms before.

Where the terms and the factors' logarithms are smooth in the arm's number, a few samples serve a wide panel
of arms. The product may still turn fast, so a panel is summed in pieces, which need no further mean over θ.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from pipeline.exact.batches import BATCH, Batch, Complexes
from pipeline.exact.growing_terms import LOSS, LOSSES_AT, ROW, set_term, term, write_stay, write_switch
from pipeline.exact.nodes import ALL, Nodes
from pipeline.exact.panel_rules import NARROWEST, SAMPLES, PanelRules
from pipeline.exact.series import DAMPING
from pipeline.jit import helper, inline, macro
from pipeline.priors.base import Floats

# The relative size of the last terms of a panel's series, which is well above its error.
_ROUGH = 1e-9
# A panel this far within that is followed by a wider one.
_SMOOTH = 1e-2
# No panel is tried after an arm with a larger loss.
_MOST_LOSS = 0.6
# What the inversion multiplies an error by, at the band's end.
_GAIN = math.exp(DAMPING)
# Damped by more than this, a wave of zᴺ is lost in the rounding.
_SILENT = 35.0


class Walk(NamedTuple):
    batch: Batch
    by_switches: bool  # whether the terms are `write_switch`'s or `write_stay`'s
    sizes: Floats  # lower bounds on the sums for regret and poor pulls, at the real point
    before: Complexes  # the product of the factors before this step
    reached: Complexes  # (total, point): one arm's terms, times the product before that arm
    samples: Floats  # (sample, row)
    series: Floats  # (degree, row): of the terms, and of the running sum of the factors' logarithms
    row: Floats
    basis: Floats


@macro
def start_walk(batch: Batch, by_switches: bool, sizes: Floats) -> Walk:
    before, reached = np.ones(BATCH, np.complex128), np.empty((3, BATCH), np.complex128)
    rows = np.empty((SAMPLES, ROW)), np.empty((SAMPLES + 1, ROW)), np.empty(ROW)
    return Walk(batch, by_switches, sizes, before, reached, *rows, np.empty(SAMPLES + 1))


@inline
def _size(value: complex) -> float:
    return abs(value.real) + abs(value.imag)


@helper
def _largest(row: Floats, which: int) -> float:
    """Return the largest term's size, or infinity if one is NaN."""
    largest = 0.0
    for j in range(BATCH):
        size = _size(term(row, which, j))
        largest = max(largest, size if size < math.inf else math.inf)
    return largest


@helper
def largest_product(walk: Walk) -> float:
    largest = 0.0
    for j in range(BATCH):
        largest = max(largest, _size(walk.before[j]))
    return largest


@helper
def at_stake(walk: Walk, nodes: Nodes) -> float:
    """Return a bound on what the arms still to come can add to any sum, relative to its size."""
    most = 1.0
    for total in range(ALL):
        if walk.sizes[total] > 0:
            most = max(most, nodes.from_here[0, total] / (walk.batch.damping * walk.sizes[total]))
    return most * largest_product(walk)


@macro
def _write_terms(walk: Walk, nodes: Nodes, run: float, row: Floats) -> None:
    if walk.by_switches:
        write_switch(walk.batch, nodes, run, row)
    else:
        write_stay(walk.batch, nodes, run, row)


@partial(helper, fastmath={"contract"})
def _combine(weights: Floats, rows: Floats, first: int, into: Floats) -> None:
    """Write a weighted sum of the rows, from their `first` column on."""
    for at in range(len(into)):
        into[at] = 0.0
    for k in range(len(weights)):
        weight, row = weights[k], rows[k, first:]
        for at in range(len(into)):
            into[at] += weight * row[at]


@macro
def _fit_panel(walk: Walk, nodes: Nodes, rules: PanelRules, run: int, rule: int) -> float:
    """Sample a panel and fit its series. Return the largest logarithm of a factor."""
    pace = 0.0
    for k in range(SAMPLES):
        sample = walk.samples[k]
        _write_terms(walk, nodes, run + ((1 << rule) * (rules.sampled_at[k] + 1) - 1) / 2, sample)
        for j in range(BATCH):
            x = term(sample, LOSS, j)
            log = complex(math.log1p(x.real * (x.real - 2) + x.imag**2) / 2, math.atan2(-x.imag, 1 - x.real))
            set_term(sample, LOSS, j, log)
        pace = max(pace, _largest(sample, LOSS))
    for degree in range(SAMPLES + 1):
        _combine(rules.to_series[degree], walk.samples, 0, walk.series[degree, :LOSSES_AT])
        _combine(rules.to_running[rule, degree], walk.samples, LOSSES_AT, walk.series[degree, LOSSES_AT:])
    return pace


@macro
def _last_terms(walk: Walk, which: int, degree: int) -> float:
    return _largest(walk.series[degree], which) + _largest(walk.series[degree - 1], which)


@macro
def _roughness(walk: Walk, nodes: Nodes, run: int, rule: int) -> float:
    """Return the last terms of the fitted panel's running sums, relative to the whole sums."""
    rough = _last_terms(walk, LOSS, SAMPLES) * min(_GAIN * at_stake(walk, nodes), 1.0)
    share = min(_GAIN * largest_product(walk), 1.0) * (1 << rule) / (2 * SAMPLES)
    for total in range(ALL):
        if walk.sizes[total] > 0:
            rough = max(rough, _last_terms(walk, total, SAMPLES - 1) * share / walk.sizes[total])
    # The damping hides an error in zᴺ, and the inversion brings it back.
    hidden = walk.batch.damping * (run + (1 << rule))
    return rough * min(math.exp(hidden), _GAIN) if walk.batch.damping * run < _SILENT else rough


@helper
def fit_step(
    walk: Walk, nodes: Nodes, rules: PanelRules, run: int, widest: int, is_planned: bool
) -> tuple[int, float, int]:
    """Fit the widest smooth panel from this run on, or else take one arm, which is rule 0.

    Return the rule, the most that the product's logarithm moves with one arm, and the next rule to try.
    """
    for rule in range(widest, NARROWEST - 1, -1):
        if run % (1 << rule) == 0:
            pace = _fit_panel(walk, nodes, rules, run, rule)
            rough = 0.0 if is_planned else _roughness(walk, nodes, run, rule) / _ROUGH
            if rough <= 1:
                return rule, pace, rule + (rough < _SMOOTH)
    _write_terms(walk, nodes, float(run), walk.row)
    return 0, 0.0, NARROWEST if _largest(walk.row, LOSS) < _MOST_LOSS else 0


@helper
def _interpolate(walk: Walk, rule: int, offset: float) -> None:
    place = (2 * offset + 1) / (1 << rule) - 1
    walk.basis[0], walk.basis[1] = 1.0, place
    for n in range(1, SAMPLES):
        walk.basis[n + 1] = ((2 * n + 1) * place * walk.basis[n] - n * walk.basis[n - 1]) / (n + 1)
    _combine(walk.basis, walk.series, 0, walk.row)


@helper
def reach(walk: Walk, rule: int, offset: float, weight: float) -> None:
    """Fill `reached` for the arm at this offset in the step."""
    if rule:
        _interpolate(walk, rule, offset)
    for j in range(BATCH):
        product = walk.before[j] * weight * np.exp(term(walk.row, LOSS, j)) if rule else walk.before[j]
        for total in range(3):
            walk.reached[total, j] = product * term(walk.row, total, j)


@helper
def end_step(walk: Walk, rule: int) -> None:
    if rule:
        _interpolate(walk, rule, float(1 << rule))
    for j in range(BATCH):
        walk.before[j] *= np.exp(term(walk.row, LOSS, j)) if rule else 1 - term(walk.row, LOSS, j)
