"""Sets plain numbers in print: for the figures, the report's page and LaTeX."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from pipeline.console.formatting import digits_to_tell, significant

RAISED = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹ᵐ"
_RAISE = str.maketrans("-0123456789", RAISED[:-1])
_PLAIN_NUMBER = re.compile(r"(\d+)(\.\d+)?(?:e(-?\d+))?")


def _in_print(found: re.Match[str]) -> str:
    whole, fraction, exponent = found.groups("")
    if not exponent:
        return f"{int(whole):,}{fraction}"
    factor = "" if whole + fraction == "1" else f"{whole}{fraction}×"
    return f"{factor}10{exponent.translate(_RAISE)}"


def typeset(plain: str) -> str:
    """Return the numbers of `pipeline.console.formatting` with raised powers, commas and true minus signs.

    >>> typeset("-1.20e6 ± 31000"), typeset("< 1e-13")
    ('−1.20×10⁶ ± 31,000', '< 10⁻¹³')
    """
    return _PLAIN_NUMBER.sub(_in_print, plain).replace("-", "−").replace("inf", "∞")


def for_terminal(text: str) -> str:
    """Return text without raised letters, which a terminal may lack.

    >>> for_terminal("1.2×10⁻³ at 10¹² pulls; αᵐ/Eξᵐ⁻¹")
    '1.2e-3 at 1e12 pulls; α^m/Eξ^(m-1)'
    """

    def lowered(found: re.Match[str]) -> str:
        mark = {"×10": "e", "10": "1e", None: "^"}[found[1]]
        power = unicodedata.normalize("NFKC", found[2]).replace("−", "-")
        return f"{mark}({power})" if "-" in power[1:] else mark + power

    return re.sub(f"(×10|\\b10)?([{RAISED}]+)", lowered, text)


def unbroken(text: str) -> str:
    """Return text in which no line can break around a sign or within a pair of numbers.

    >>> unbroken("Beta(1, 3), c = 1").split(" ")
    ['Beta(1,\\xa03),', 'c\\xa0=\\xa01']
    """
    return re.sub(r"(?<=[=>]) | (?=[=>] )|(?<=\d,) (?=[\d.]+[)\]])", "\u00a0", text)


@lru_cache(maxsize=4096)
def number(value: float, digits: int = 3) -> str:
    """Return so many significant digits, with a power of ten for a large or small value.

    >>> [number(value) for value in (1e12, 31623, 2500, -0.25, 9.996e-5, 0, float("nan"), -float("inf"))]
    ['10¹²', '31,600', '2,500', '−0.25', '10⁻⁴', '0', '', '−∞']
    """
    return typeset(significant(value, digits))


def span(low: float, high: float, fewest: int = 3) -> str:
    """Return an interval with so many digits that rounding moves its ends by a small share of its width.

    >>> span(1234.5, 5678.9), span(123_456.7, 123_480.2)
    ('1,230 to 5,680', '1.23457×10⁵ to 1.2348×10⁵')
    """
    digits = digits_to_tell(high, low, fewest)
    return f"{number(low, digits)} to {number(high, digits)}"


def pulls(n: float) -> str:
    """Return a checkpoint in full, or as a power of ten where that loses nothing.

    >>> pulls(10**9), pulls(31623)
    ('10⁹', '31,623')
    """
    return number(n) if float(f"{n:.2e}") == n else f"{int(n):,}"


def listed(names: Sequence[str], most: int = 4) -> str:
    """Return names, which may hold commas, as a phrase.

    >>> listed("ab"), listed("abcdefg", most=3)
    ('a; b', 'a; b; c; and 4 more')
    """
    return "; ".join([*names[:most], f"and {len(names) - most:,} more"] if len(names) > most else names)
