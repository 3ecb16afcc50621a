"""Parts of the report's sentences. Whatever a user wrote goes in through `say`, which escapes it."""

from collections.abc import Iterable

from markupsafe import Markup

from analysis.typography import listed
from pipeline.formatting import counted

LAWS = {
    "power": "falls as a power of n",
    "log": "falls only logarithmically",
    "plateau": "levels off above 0",
    "zero": "is 0",
}


def say(template: str, *values: object) -> Markup:
    return Markup(template).format(*values)


def code(label: str) -> Markup:
    return say("<code>{}</code>", label)


def names(labels: Iterable[str], most: int = 4) -> Markup:
    return Markup(listed([code(label) for label in labels], most))


def together(sentences: Iterable[Markup]) -> Markup:
    return Markup(" ").join(sentences)


def is_or_are(count: int) -> str:
    return "is" if count == 1 else "are"


def out_of(count: int, total: int, noun: str) -> str:
    """Return a count as a part of its total.

    >>> out_of(2, 6, "prior"), out_of(2, 2, "prior")
    ('2 of the 6 priors', 'both priors')
    """
    if count < total:
        return f"{count:,} of the {counted(total, noun)}"
    return {1: f"the one {noun}", 2: f"both {noun}s"}.get(total, f"all {counted(total, noun)}")
