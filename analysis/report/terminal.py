"""The answer as lines for a terminal."""

import textwrap
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import zip_longest

from analysis.report.answer import Answer
from analysis.report.answer_table import Entry
from analysis.typography import for_terminal, unbroken

WIDTH = 120
_LONGEST_WORD, _BETWEEN = 20, "  "

# What stands in one place of the table: paragraphs, each of which starts a line.
Box = tuple[str, ...]


def _plain(text: str) -> str:
    """Return text that holds no control character, which a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in for_terminal(text))


@lru_cache(maxsize=4096)
def _lines(box: Box, width: int) -> list[str]:
    lines = (line for text in box for line in textwrap.wrap(unbroken(text), width, break_on_hyphens=False))
    return [line.replace("\u00a0", " ") for line in lines]


def _widths(table: Sequence[Sequence[Box]]) -> list[int]:
    """Narrow the columns until they fit, each time the one that adds the fewest lines."""
    columns = list(zip(*table, strict=True))
    widths = [min(WIDTH // 2, max(1, *(len(text) for box in column for text in box))) for column in columns]
    # Neither a value nor a word is broken, unless the word is very long.
    words = (
        [word for box in column for text in box for word in unbroken(text).split(" ")] for column in columns
    )
    floors = [min(max(1, *map(len, its_words)), _LONGEST_WORD) for its_words in words]
    for row in table[1:]:
        floors[1:] = map(max, floors[1:], (len(box[0]) for box in row[1:]))

    def height_if_narrowed(at: int) -> tuple[int, int]:
        narrowed = [width - (column == at) for column, width in enumerate(widths)]
        return sum(max(map(len, map(_lines, row, narrowed))) for row in table), -widths[at]

    while sum(widths) + len(_BETWEEN) * (len(widths) - 1) > WIDTH:
        if not (wide := [at for at, floor in enumerate(floors) if widths[at] > floor]):
            break
        widths[min(wide, key=height_if_narrowed)] -= 1
    return widths


def _box(entry: Entry) -> Box:
    return _plain(f"{entry.text} *" if entry.is_best else entry.text), _plain(entry.note)


def _table(answer: Answer) -> Iterator[str]:
    headings: list[Box] = [(_plain(name),) for name in ("", *answer.columns.values())]
    body: list[list[Box]] = [[(_plain(name),), *map(_box, row)] for name, row in answer.rows]
    widths = _widths([headings, *(row for row in body if row[1:])])
    rule: list[Box] = [("-" * width,) for width in widths]
    for row in (headings, rule, *body):
        if not row[1:]:
            yield f"{row[0][0]}:"
            continue
        for line in zip_longest(*map(_lines, row, widths), fillvalue=""):
            yield _BETWEEN.join(map(str.ljust, line, widths)).rstrip()


def as_text(answer: Answer) -> str:
    caption = (
        f"{answer.caption}. * marks the best on each prior, and its ties."
        if answer.has_best
        else f"{answer.caption}."
    )
    above = _lines(tuple(map(_plain, [answer.question, *answer.warnings, " ".join(answer.sentences)])), WIDTH)
    return "\n".join([*above, "", *_lines((_plain(caption),), WIDTH), *_table(answer)])
