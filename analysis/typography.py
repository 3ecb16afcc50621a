"""Numbers and lists as the figures and the report write them."""

import math
from collections.abc import Sequence

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def number(value: float, digits: int = 3) -> str:
    """Return so many significant digits, with a power of ten for a large or small value.

    >>> [number(value) for value in (1e12, 31623, 2500, -0.25, 9.996e-5, 0, math.nan, -math.inf)]
    ['10¹²', '31,600', '2,500', '−0.25', '10⁻⁴', '0', '', '−∞']
    """
    if not math.isfinite(value):
        return "" if math.isnan(value) else "∞" if value > 0 else "−∞"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if -4 < int(exponent) < 5:
        return f"{float(f'{mantissa}e{exponent}') + 0.0:,.15g}".replace("-", "−")
    factor = f"{float(mantissa):.15g}×".replace("-", "−")
    return f"{'' if factor == '1×' else factor}10{str(int(exponent)).translate(_SUPERSCRIPTS)}"


def span(low: float, high: float) -> str:
    """Return an interval with so many digits that rounding moves its ends by a small share of its width.

    >>> span(1234.5, 5678.9), span(123_456.7, 123_480.2)
    ('1,230 to 5,680', '1.23457×10⁵ to 1.2348×10⁵')
    """
    digits = max(3, 2 + math.ceil(-math.log10(max(1 - low / high, 1e-13))))
    return f"{number(low, digits)} to {number(high, digits)}"


def pulls(n: float) -> str:
    """Return a checkpoint in full, or as a power of ten where that loses nothing.

    >>> pulls(10**9), pulls(31623)
    ('10⁹', '31,623')
    """
    return number(n) if float(f"{n:.2e}") == n else f"{int(n):,}"


def listed(names: Sequence[str], most: int = 4) -> str:
    """Return names as a phrase.

    >>> listed("ab"), listed("abcdefg", most=3)
    ('a and b', 'a, b, c and 4 more')
    """
    shown = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most + 1 else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
