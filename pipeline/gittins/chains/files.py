"""Reads a Markov chain from a table: a row for each state, with its chances of moving and its reward."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pipeline.checks import InputError, probabilities
from pipeline.gittins.accuracy import Floats
from pipeline.gittins.chains.index import ROW_SUM_SLACK
from pipeline.tables import Row, plain_name, read_sheet, to_number


class ChainFile(NamedTuple):
    states: list[str]
    transitions: Floats
    rewards: Floats


def _is_number(cell: str) -> bool:
    with suppress(InputError):
        return to_number(cell, "") is not None
    return False


def _key(name: str) -> str:
    return plain_name(name).casefold()


def _split_header(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """Return the header, which has a `reward` column or is empty, and the rows of states below it."""
    for position, (_, cells) in enumerate(rows[:20]):
        if len(cells) > 1 and {"reward", "rewards"} & set(map(_key, cells)):
            return cells, rows[position + 1 :]
    first = next((i for i, (_, cells) in enumerate(rows) if sum(map(_is_number, cells)) > 1), len(rows))
    return [], rows[first:]


def _layout(path: object, header: list[str], rows: list[Row]) -> tuple[list[str], list[int]]:
    """Return the states' names, and the columns of their chances, in the same order, and of the reward."""
    keys = list(map(_key, header)) or [""] * (max(len(cells) for _, cells in rows) - 1) + ["reward"]
    reward = keys.index("reward" if "reward" in keys else "rewards")
    others = [i for i in range(len(keys)) if i != reward]
    label = keys.index("state") if "state" in keys else others[0]
    if "state" not in keys and len(others) == len(rows):
        return [header[i] if header else str(i) for i in others], [*others, reward]
    others.remove(label)
    names = [cells[label] if label < len(cells) else "" for _, cells in rows]
    columns = {keys[i]: i for i in others}
    if len(set(map(_key, names))) == len(names) and all(_key(name) in columns for name in names):
        return names, [*(columns[_key(name)] for name in names), reward]
    unmatched = [
        (line, name) for (line, _), name in zip(rows, names, strict=True) if _key(name) not in columns
    ]
    if 0 < len(unmatched) < len(rows):
        line, name = unmatched[0]
        raise InputError(
            f"{path}, row {line}: no column is named {name!r}, though other states have theirs. "
            "Match the names, or delete the row if it is a total or a note."
        )
    if len(others) != len(rows) or (not header and any(map(_is_number, names))):
        raise InputError(
            f"{path} has {len(rows)} rows of states and {len(keys)} columns. Give each state one row: "
            "its name if you like, its chance of moving to each state, and its reward."
        )
    if not unmatched:
        raise InputError(f"{path} has two rows for one state. Give each state one row.")
    return names if any(names) or not header else [header[i] for i in others], [*others, reward]


def _numbers(path: object, row: Row, columns: list[int], thousands: str | None) -> Floats:
    line, cells = row
    texts = [cells[i] if i < len(cells) else "" for i in columns]
    with suppress(ValueError):
        if np.isfinite(plain := np.array(texts, float)).all():
            return plain
    texts[:-1] = [text or "0" for text in texts[:-1]]
    return np.array(
        [
            to_number(text, f"{path}, row {line}, column {i + 1}", thousands=thousands)
            for i, text in zip(columns, texts, strict=True)
        ]
    )


def _thousands_mark(rows: list[Row], columns: list[int]) -> str | None:
    """Beside chances with decimal points, a reward of 1,250 means 1250."""
    if not any("," in cell for _, cells in rows for cell in cells[columns[-1] : columns[-1] + 1]):
        return None
    chances = "".join(cells[i] for _, cells in rows for i in columns[:-1] if i < len(cells))
    return "," if "." in chances and "," not in chances else None


def _check_marks(path: object, rows: list[Row], columns: list[int]) -> None:
    """Beside decimal commas, a reward of 1.250 may mean 1250. A chance so misread fails its row's sum."""
    unsure = [row for row in rows if re.fullmatch(r"[-+−]?[1-9]\d{0,2}\.\d{3}", row[1][columns[-1]])]
    if unsure and any("," in cells[i] for _, cells in rows for i in columns if i < len(cells)):
        line, cells = unsure[0]
        raise InputError(
            f"{path}, row {line}: {cells[columns[-1]]} has a point where other numbers have a comma. "
            "Use one decimal mark throughout, and no thousands mark."
        )


def read_chain(path: str | os.PathLike[str]) -> ChainFile:
    """Return the chain in a CSV or .xlsx file. An empty chance is 0; others may be rounded to six places."""
    header, rows = _split_header(read_sheet(path).rows)
    if not rows:
        raise InputError(
            f"{path} has no states. Give each a row: its chance of moving to each, and its reward."
        )
    if header and (wide := [line for line, cells in rows if len(cells) > len(header)]):
        raise InputError(f"{path}, row {wide[0]} has more cells than the header. Give each column a name.")
    names, columns = _layout(path, header, rows)
    thousands = _thousands_mark(rows, columns)
    table = np.array([_numbers(path, row, columns, thousands) for row in rows])
    _check_marks(path, rows, columns)
    chances = table[:, :-1]
    for i in np.flatnonzero((chances < 0).any(axis=1) | (abs(chances.sum(axis=1) - 1) > ROW_SUM_SLACK)):
        probabilities(f"{path}, row {rows[i][0]}: the chances", chances[i].tolist())
    return ChainFile(names, chances, table[:, -1])


def read_restless_arm(
    passive: str | os.PathLike[str], active: str | os.PathLike[str]
) -> tuple[ChainFile, ChainFile]:
    """Return the chains of both actions, with the states of the second in the order of the first."""
    first, second = read_chain(passive), read_chain(active)
    wanted, found = ([_key(name) for name in chain.states] for chain in (first, second))
    if wanted == found:
        return first, second
    place = {key: i for i, key in enumerate(found)}
    if sorted(wanted) != sorted(found) or len(place) < len(found):
        unshared = set(wanted) ^ set(found)
        odd = [name for name in (*first.states, *second.states) if _key(name) in unshared]
        cause = f"only one has the state {odd[0]!r}" if odd else "a name is repeated"
        raise InputError(
            f"{passive} and {active} differ: {cause}. Give both the same states, by the same names."
        )
    order = [place[key] for key in wanted]
    return first, ChainFile(first.states, second.transitions[np.ix_(order, order)], second.rewards[order])
