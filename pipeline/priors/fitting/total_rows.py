"""Finds the totals and subtotals among a file's rows. Each would pass for one very well measured arm.

A row is left out only if its label and its counts both say that it is a total. If just one of them does, the
row is in doubt. Means and the like go with the total that they stand beside, and are otherwise in doubt.
Counts can add up by chance, in a large file or where they are small, so a sum raises a doubt
only where chance would seldom give so many.

A table here has a row's successes and trials, and in a frequency table its number of arms.
"""

import re
from collections import Counter
from collections.abc import Iterable
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray
from scipy import special

from pipeline.priors.base import Floats
from pipeline.tables import Row

Mask = NDArray[np.bool_]

# Sums are put down to chance if it gives as many this often. Less evidence is needed against a row whose
# name hints at a total, or a large row in a short file, where round numbers would otherwise hide a subtotal.
_CHANCE, _CHANCE_IF_SUSPECT = 0.01, 0.15
_MARGIN = 2.5
_SHORT_FILE, _LARGE_ROW = 30, 100
# A longer cell is a sentence, such as a headline.
_MOST_WORDS_IN_LABEL = 6
# A grand total, and up to three levels of subtotals, each count every arm once more.
_MOST_LEVELS = 4
_MOST_STATISTICS = 6
_TOTAL = (
    r"(?:(?:grand|sub|sous)[- ]?)?(?:totals?|totale|totaal|totalt|totaux|totales)(?: général| general)?"
    r"|sum|summe|zwischensumme|gesamt(?:summe|ergebnis)?|insgesamt|итого|всего|合計|合计|总计|総計|小計|小计"
)
# "Total", "Total: Account" and "Team totals", but not "Total Recall".
_LABEL = re.compile(
    rf"\W*(?:{_TOTAL})(?:\W*|\s*[:(].*|\s+(?:[-–—]|for|of)\s.*)|.*\W(?:sub)?totals?\W*", re.IGNORECASE
)
_WORD = re.compile(rf"(?<![^\W_])(?:{_TOTAL}|overall|combined)(?![^\W_])|(?:^|\t)\W?all\b", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(?:mean|average|avg|median|std|stdev|std\.? dev|standard deviation)\W*", re.IGNORECASE
)
# These are also people's names, so they count only below a total.
_EXTREME = re.compile(r"(?:min|max|minimum|maximum|count)\W*", re.IGNORECASE)


class Hint(IntEnum):
    """What a row's text says for its being a total."""

    NONE = 0
    BLANK = 1  # it has no name, and most rows have one
    WORD = 2  # a word such as "total" or "all" is in it
    LABEL = 3
    STATISTIC = 4  # its name is "Mean" or the like
    BESIDE_TOTAL = 5  # the same, and it stands with a labelled total at an end of the file


def hints_of(rows: list[Row], count_places: Iterable[int], is_settled: Mask) -> NDArray[np.int64]:
    """Return each row's `Hint`. Text that every row has, such as a report's name, says nothing."""
    hints = np.full(len(rows), Hint.NONE.value)
    if len(rows) < 2:
        return hints
    for place in set(range(len(rows[0][1]))) - set(count_places):
        names = [cells[place] if place < len(cells) else "" for _, cells in rows]
        if 2 * len(set(names)) > len(rows):
            hints[[not name for name in names]] = Hint.BLANK
    worded = [
        (i, cell)
        for i, (_, cells) in enumerate(rows)
        if not "".join(cells).isdecimal() and _WORD.search("\t".join(cells))
        for cell in set(cells)
        if _WORD.search(cell)
    ]
    uses = Counter(cell for _, cell in worded)
    for i, cell in worded:
        if uses[cell] < len(rows):
            is_label = len(cell.split()) <= _MOST_WORDS_IN_LABEL and _LABEL.fullmatch(cell)
            hints[i] = max(hints[i], Hint.LABEL if is_label else Hint.WORD)
    hints[is_settled] = Hint.NONE
    _mark_statistics([next(filter(None, cells)) for _, cells in rows], hints, is_settled)
    return hints


def _mark_statistics(names: list[str], hints: NDArray[np.int64], is_settled: Mask) -> None:
    is_statistic = np.array([bool(_STATISTIC.fullmatch(name)) for name in names]) & ~is_settled
    hints[is_statistic] = Hint.STATISTIC
    (arms,) = np.nonzero(hints < Hint.LABEL)
    while len(arms) and _EXTREME.fullmatch(names[last := arms[-1]]) and not is_settled[last]:
        arms = arms[:-1]
    if not len(arms):
        return
    top, bottom = hints[: arms[0]], hints[arms[-1] + 1 :]
    for end in (top, bottom):
        if Hint.LABEL in end:
            end[end == Hint.STATISTIC] = Hint.BESIDE_TOTAL
    bottom[(np.cumsum(bottom == Hint.LABEL) > 0) & (bottom < Hint.LABEL)] = Hint.BESIDE_TOTAL


def find_totals(table: Floats, hints: NDArray[np.int64], is_settled: Mask) -> tuple[Mask, dict[int, str]]:
    """Return which rows are surely totals, and why each doubtful row may be one. Settled rows are arms."""
    labelled = hints == Hint.LABEL
    is_total = _labelled_sums(table[:, 2:] if table.shape[1] > 2 else table[:, ::-1], labelled)
    doubts = dict.fromkeys(
        np.flatnonzero(labelled & ~is_total).tolist(), "is marked as a total, but is no sum of the arms"
    )
    for found, reason in (
        (hints == Hint.STATISTIC, "is named like a statistic of the arms"),
        (_means_below(table, is_total) & ~is_settled, "is below the total, and is the mean of the arms"),
    ):
        doubts |= dict.fromkeys(np.flatnonzero(found).tolist(), reason)
    is_total |= hints == Hint.BESIDE_TOTAL
    (others,) = np.nonzero(~labelled & (table[:, 1] > 0))
    if len(others) > 2:
        table, hints, is_open = table[others], hints[others], ~is_settled[others]
        for found, reason in (
            (_outsized(table, hints), "looks like a total, by its name and its size"),
            (_closing_block(table), "is among rows that add up to all the others"),
            (_sums_of_neighbours(table, hints, is_open), "is the total of the rows next to it"),
            (_sums_of_all(table), "is the total of the other rows"),
        ):
            doubts |= dict.fromkeys(others[found & is_open].tolist(), reason)
    return is_total, doubts


def _labelled_sums(table: Floats, labelled: Mask) -> Mask:
    """Say which labelled rows add up. The table's first column is a row's size.

    A subtotal's arms reach from it to another labelled row, or to an end of the file. Subtotals that stand
    apart from their arms must together cover all the arms.
    """
    adds_up = np.zeros(len(table), dtype=bool)
    if not labelled.any():
        return adds_up
    running = np.cumsum(table * ~labelled[:, None], axis=0)
    whole, sums = running[-1], table[labelled]
    stops = {tuple(stop) for stop in (0 * whole, whole, *running[labelled])}
    # One arm can equal the next by chance, so some total must be larger than any arm.
    if sums[:, 0].max() > table[~labelled, 0].max(initial=0):
        adds_up[labelled] = [
            tuple(here - row) in stops or tuple(here + row) in stops
            for here, row in zip(running[labelled], sums, strict=True)
        ]
    is_whole = labelled & (table == whole).all(axis=1)
    for apart in (labelled & ~is_whole, labelled & ~is_whole & ~adds_up):
        if any((table[apart].sum(axis=0) == times * whole).all() for times in range(1, _MOST_LEVELS)):
            adds_up |= apart
    return adds_up | is_whole


def _means_below(table: Floats, is_total: Mask) -> Mask:
    """Find a rounded mean under any name, just below the last total."""
    found = np.zeros(len(table), dtype=bool)
    last = np.flatnonzero(is_total).max(initial=-1)
    above = table[: last + 1][~is_total[: last + 1]]
    if len(above) > 1 and len(table) - 1 - last <= _MOST_STATISTICS:
        found[last + 1 :] = (np.abs(table[last + 1 :] - above.mean(axis=0)) < 1).all(axis=1)
    return found


def _outsized(table: Floats, hints: NDArray[np.int64]) -> Mask:
    """Find totals that take in arms which the file leaves out, and so are no sum of its rows."""
    trials, plain = table[:, 1], table[hints == Hint.NONE, 1]
    if len(plain) < 2:
        return np.zeros(len(table), dtype=bool)
    return ((hints == Hint.WORD) & (trials > plain.max())) | ((hints == Hint.BLANK) & (trials >= plain.sum()))


def _chance_of_trials(sums: Floats, trials: Floats) -> Floats:
    """Return roughly how often a running total of trials like these, shaped (arm, sum), meets each sum's.

    That is once in a mean step, or more often if all are round numbers.
    """
    unit = np.gcd(np.gcd.reduce(trials.astype(np.int64)), sums[:, 1].astype(np.int64))
    return np.asarray(unit / trials.mean(axis=0))


def _chance_of_successes(sums: Floats, scatter: float = 1.0) -> Floats:
    """Return how often two binomial counts like each sum's agree, if their spread is times `scatter`."""
    return special.i0e(2 * scatter**2 * sums[:, 0] * (1 - sums[:, 0] / sums[:, 1]))


def _is_rare_sum(total: Floats, arms: Floats) -> bool:
    return bool(_chance_of_trials(total[None], arms[:, 1:2]) * _chance_of_successes(total[None]) < _CHANCE)


def _sums_of_all(table: Floats) -> Mask:
    """Find a grand total, wherever it stands, and even if subtotals count the arms again."""
    found, whole, largest = np.zeros(len(table), dtype=bool), table.sum(axis=0), table[:, 1].argmax()
    row, others = table[largest], np.delete(table, largest, axis=0)
    is_rare = _is_rare_sum(row, others)
    found[largest] = (2 * row == whole).all() and (len(others) > 2 or is_rare)
    for levels in range(2, _MOST_LEVELS + 1):
        found[largest] |= is_rare and len(others) > 2 * levels and ((levels + 1) * row == whole).all()
    if table.shape[1] > 2:  # a frequency table's total may weigh each row by its arms
        found[largest] |= len(others) > 2 and (row[:2] == others[:, 2] @ others[:, :2]).all()
    return found


def _closing_block(table: Floats) -> Mask:
    """Find subtotals that stand together above or below all the arms, which are at least twice as many."""
    running, place = np.cumsum(table, axis=0), np.arange(len(table))
    for half in np.flatnonzero((2 * running == running[-1]).all(axis=1)):
        block = min(place <= half, place > half, key=np.count_nonzero)
        if 3 * block.sum() <= len(table) and _is_rare_sum(running[half], table[~block]):
            return block
    return np.zeros(len(table), dtype=bool)


def _sums_of_neighbours(table: Floats, hints: NDArray[np.int64], is_open: Mask) -> Mask:
    """Find rows that are the sum of two or more rows just above them, or just below."""
    above, below = _sums_above(table), [column[::-1] for column in _sums_above(table[::-1])]
    is_sum, chance = np.array([above[0], below[0]], bool), np.array([above[1], below[1]], float)
    # Sums that between them cover every other row are subtotals, however small the counts.
    found = (
        is_sum & ((2 * (is_sum @ table) == table.sum(axis=0)).all(axis=1) & (is_sum.sum(axis=1) > 1))[:, None]
    )
    is_suspect = (hints != Hint.NONE) | ((table[:, 1] >= _LARGE_ROW) & (len(table) <= _SHORT_FILE))
    for tested, level in ((is_open, _CHANCE), (is_open & is_suspect, _CHANCE_IF_SUSPECT)):
        found[:, tested] |= _beyond_chance(is_sum[:, tested], chance[:, tested], level)
    return np.asarray(found.any(axis=0))


def _sums_above(table: Floats) -> tuple[Mask, Floats]:
    """Return whether each row is the sum of some rows just above it, and how often chance makes it so."""
    before, trials = np.cumsum(table, axis=0) - table, table[:, 1]
    first = np.searchsorted(before[:, 1], before[:, 1] - trials)
    neighbours = np.array([np.roll(trials, 1), np.roll(trials, 2)])
    is_possible = (trials >= neighbours.sum(axis=0)) & (trials <= before[:, 1])
    is_sum = is_possible & (before - before[first] == table).all(axis=1)
    # Where trials take few values, a row that is large enough can hardly miss.
    rising = np.sort(trials)
    alike = np.searchsorted(rising, trials, side="right") - np.searchsorted(rising, trials) - 1
    large_enough = len(trials) - np.searchsorted(rising, neighbours.sum(axis=0))
    chance = np.maximum(_chance_of_trials(table, neighbours), alike / large_enough.clip(1))
    return is_sum, is_possible * chance * _chance_of_successes(table, _scatter(table))


def _scatter(table: Floats) -> float:
    """Return how far neighbours' rates differ, as a share of binomial noise. Sorting by rate shrinks it."""
    rate = table[:, 0] / table[:, 1]
    noise = np.sqrt(rate * (1 - rate) / table[:, 1]).mean()
    return (
        min(1.0, float(np.abs(np.diff(rate)).mean() / noise)) if len(table) > _SHORT_FILE and noise else 1.0
    )


def _beyond_chance(is_sum: Mask, chance: Floats, level: float) -> Mask:
    """Keep the least likely sums, as far down as they are too many for a Poisson count of coincidences."""
    rising, of_sums = np.sort(chance, axis=None), np.sort(chance[is_sum])
    expected = np.cumsum(rising)[np.searchsorted(rising, of_sums, side="right") - 1]
    count = np.arange(1, len(of_sums) + 1)
    # The chances are rough, and among thousands of coincidences a small error would look like evidence.
    expected *= np.where(count > 2, _MARGIN, 1)
    # Each count is a test of its own, and gets a share of the level.
    too_many = special.gammainc(count, expected) < level / count**2
    beyond = count[too_many].max(initial=0)
    # If most sums are subtotals, so may the rest be.
    return is_sum if 2 * beyond > len(of_sums) else is_sum & (chance <= of_sums[:beyond].max(initial=-1))
