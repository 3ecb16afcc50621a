"""Counts and labels as text, for the commands and the report alike."""

import re

_NUMBER = re.compile(r"((?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def in_short(count: int) -> str:
    """Return a count in full, or as a power of ten where that is exact.

    >>> in_short(5000), in_short(3 * 10**12), in_short(10**9 + 1)
    ('5,000', '3e12', '1,000,000,001')
    """
    short = f"{count:.3g}".replace("e+0", "e").replace("e+", "e")
    return short if count >= 10**6 and float(short) == count else f"{count:,}"


def roughly(amount: float) -> str:
    """Return three digits or so.

    >>> roughly(0.01234), roughly(1002.4), roughly(3.14e12)
    ('0.0123', '1,002', '3.14e+12')
    """
    return f"{amount:,.0f}" if 100 <= amount < 1e9 else f"{amount:.3g}"


def natural_key(label: str) -> tuple[list[str | float], str]:
    """Order labels by the values of their numbers.

    >>> sorted(["f(k=10)", "f(k=2)", "f(k=-1e-09)"], key=natural_key)
    ['f(k=-1e-09)', 'f(k=2)', 'f(k=10)']
    """
    return [float(part) if i % 2 else part for i, part in enumerate(_NUMBER.split(label))], label
