"""The checks that every kind of arm shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.checks import InputError, real_number

# As in pipeline.priors, whose import would add SciPy to the start-up of a single index.
Floats = NDArray[np.float64]

# The relative error of one rounded operation.
ROUNDING = 2.0**-53
MAX_POLICY_DISCOUNT = 0.9999
# An index within this share of a fresh arm's is a tie, and the policy stays.
TIE = 1e-10


def checked_discount(discount: object, highest: float | None = None) -> float:
    """Return a discount in [0, 1), and no more than `highest`."""
    number = real_number("discount", discount, 0, 1, "[)")
    if highest is not None and number > highest:
        raise InputError(
            f"discount={number!r} is past the limit of {highest}: the work grows like (1 − discount)^−1.5. "
            "Use a smaller discount."
        )
    return number


def checked_tolerance(tol: object, margin: float, discount: float) -> float:
    """Return a tolerance that leaves room for a `margin` of rounding error on each side."""
    number = real_number("tol", tol, 0, ends="(]")
    if number < 8 * margin:
        raise InputError(
            f"tol={number:g} is too small to certify in double precision at discount={discount!r}. "
            f"Use tol={8.5 * margin:.2g} or more."
        )
    return number


def real_array(name: str, values: Any) -> Floats:
    """Return finite numbers, of any shape, as an array."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError
        array = array.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} is not an array of real numbers. Give rows of equal length.") from None
    if not np.isfinite(array).all():
        raise InputError(f"{entry(name, array, ~np.isfinite(array))} is not allowed. Use finite numbers.")
    return array


def entry(name: str, array: Floats, faulty: NDArray[np.bool_]) -> str:
    """Name the first faulty entry and its value.

    >>> entry("a", np.array([1.0, -2.0]), np.array([False, True]))
    'a[1]=-2'
    """
    place = np.argwhere(faulty)[0].tolist()
    return f"{name}{place or ''}={array[tuple(place)]:.15g}"
