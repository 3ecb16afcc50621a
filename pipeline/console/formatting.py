"""Numbers, counts and labels as plain text, for the commands and the report alike."""

import math
import re

MOST_DIGITS = 15
_NUMBER = re.compile(r"((?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")
_STARTS_A_FORMULA = re.compile(r"^(?!-\d+$)(?=\s*[-=+@])")


def significant(value: float, digits: int, keep_zeros: bool = False) -> str:
    """Return so many significant digits, in few letters, or "" for NaN.

    >>> [significant(value, 3) for value in (1234567.0, 2e-7, 0.5, 31623, -0.0)], significant(0.5, 3, True)
    (['1.23e6', '2e-7', '0.5', '31600', '0'], '0.500')
    """
    if not math.isfinite(value) or value == 0:
        return "" if math.isnan(value) else f"{value + 0.0:g}"
    rounded = f"{value:.{digits - 1}e}"
    shown, _, power = rounded.partition("e")
    exponent = int(power)
    if is_in_full := -4 < exponent < 5:
        shown = f"{float(rounded):.{max(0, digits - 1 - exponent)}f}"
    if "." in shown and not keep_zeros:
        shown = shown.rstrip("0").rstrip(".")
    return shown if is_in_full else f"{shown}e{exponent}"


def digits_down_to(value: float, last: float) -> int:
    """Return the significant digits of `value` whose last is in the same place as the first of `last`."""
    if not (0 < abs(value) < math.inf and 0 < last < math.inf):
        return MOST_DIGITS
    return min(max(1, 1 + math.floor(math.log10(abs(value))) - math.floor(math.log10(last))), MOST_DIGITS)


def within_error(value: float, error: float, digits: int, is_exact: bool = True) -> str:
    """Return at most so many digits of an exact value, or else a simulated one and its standard error.

    >>> within_error(1234.5, 20, 4), within_error(2.5e5, 8.5e5, 4), within_error(1.4321, 0.02, 4, False)
    ('1230', '< 1.1e6', '1.432 ± 0.020')
    """
    if math.isnan(value):
        return ""
    if is_exact and abs(value) < error:
        return f"< {significant(abs(value) + error, 2)}"
    if is_exact:
        return significant(value, min(digits, digits_down_to(value, error)), keep_zeros=True)
    if not error > 0:
        return f"{significant(value, digits)} ± {'0' if error == 0 else '?'}"
    shown = significant(value, digits_down_to(value, error / 10), keep_zeros=True)
    return f"{shown} ± {significant(error, 2, keep_zeros=True)}"


def digits_to_tell(value: float, other: float, fewest: int) -> int:
    """Return enough digits of `value` to show two of its distance from `other`."""
    return max(fewest, digits_down_to(value, abs(value - other) / 10)) if value != other else fewest


def without_formula(text: str) -> str:
    """Return text that a spreadsheet will not run.

    >>> without_formula("=A1"), without_formula(" -x"), without_formula("-3")
    ("'=A1", "' -x", '-3')
    """
    return _STARTS_A_FORMULA.sub("'", text)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def in_short(count: int) -> str:
    """Return a count in full, or as a power of ten where that is exact.

    >>> in_short(5000), in_short(3 * 10**12), in_short(10**9 + 1)
    ('5,000', '3e12', '1,000,000,001')
    """
    short = significant(count, 3)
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
