"""Counts and labels as text, for the commands and the report alike."""

import re

_NUMBER = re.compile(r"((?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def natural_key(label: str) -> tuple[list[str | float], str]:
    """Order labels by the values of their numbers.

    >>> sorted(["f(k=10)", "f(k=2)", "f(k=-1e-09)"], key=natural_key)
    ['f(k=-1e-09)', 'f(k=2)', 'f(k=10)']
    """
    return [float(part) if i % 2 else part for i, part in enumerate(_NUMBER.split(label))], label
