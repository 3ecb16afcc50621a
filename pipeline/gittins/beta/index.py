"""Certified Gittins indices of Bernoulli arms with Beta(a, b) beliefs, on the per-pull scale.

`beta.kernels` has the method. Its passes add only positive terms, so rounding acts like a change of under
10 ulps in the discount and in the sure reward. That moves an index by less than `_margin`, and the bounds
are widened by as much.
"""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipeline.checks import InputError, real_number, whole_number
from pipeline.gittins.accuracy import ROUNDING, Floats, checked_discount, checked_tolerance, entry, real_array
from pipeline.gittins.beta.kernels import BRACKET, Slab, Worths, refine

if TYPE_CHECKING:
    import xarray as xr

MAX_DISCOUNT = 0.999999
MAX_PULLS = 5_000
MAX_SECONDS = 3_600
PARAMETER_RANGE = (1e-100, 1e15)
# Sharing passes pays once this share of a triangle of states is wanted.
_DENSE = 0.02


def _margin(discount: float) -> float:
    return 48 * ROUNDING / (1 - discount)


def _checked_settings(discount: object, tol: object) -> tuple[float, float]:
    number = checked_discount(discount, MAX_DISCOUNT)
    return number, min(checked_tolerance(tol, _margin(number), number), 1.0)


def _checked_parameter(name: str, values: ArrayLike) -> Floats:
    array, (low, high) = real_array(name, values), PARAMETER_RANGE
    if (outside := (array < low) | (array > high)).any():
        raise InputError(
            f"{entry(name, array, outside)} is not allowed. Use a number in [{low:g}, {high:g}]."
        )
    return array


def _most_depth(discount: float, tol: float) -> int:
    """Bound the levels that a pass needs past its slab, whose error is at least tol·(1 − γ)/20."""
    return math.ceil(math.log(20 / (tol * (1 - discount))) / (1 - discount)) + 2


def _check_work(states: int, passes: float, discount: float, tol: float) -> None:
    levels = _most_depth(discount, tol) / 2
    seconds = passes * levels * (2e-8 + 4e-10 * math.sqrt(levels))
    if seconds > MAX_SECONDS:
        raise InputError(
            f"{states:,} states at discount={discount!r} and tol={tol:g} would take about "
            f"{seconds / 3600:.2g} hours, and the limit is {MAX_SECONDS // 3600}. "
            "Use fewer states, a smaller discount or a larger tol."
        )


def _first_brackets(a: NDArray[np.floating], b: NDArray[np.floating], discount: float) -> NDArray[np.void]:
    """Scarf's bound on E(λ − μ)⁺, after a geometric number of pulls, limits an index's lead on the mean."""
    brackets = np.zeros(np.shape(a), BRACKET)
    mean = a / (a + b)
    deviation = np.sqrt(mean * b / (a + b) / (a + b + 1) / (1 + (a + b) * (1 - discount)))
    brackets["lower"] = mean
    brackets["upper"] = np.minimum(mean + discount * deviation / (2 * math.sqrt(1 - discount)), 1)
    brackets["slope"], brackets["left"], brackets["right"] = math.sqrt(1 - discount), -1, 2
    return brackets


def _new_band(levels: int, discount: float, tol: float) -> Worths:
    size = levels + _most_depth(discount, tol) + 2
    return Worths(np.zeros(size), np.zeros(size), np.arange(float(size)))


def _narrow(slab: Slab, band: Worths, tol: float) -> None:
    position = 0
    while position < slab.brackets.size:
        position = refine(slab, band, tol - 3 * _margin(slab.discount), position)


def _widened(brackets: NDArray[np.void], discount: float) -> Floats:
    margin = _margin(discount)
    return np.clip([brackets["lower"] - margin, brackets["upper"] + margin], 0, 1)


def _lattice_bounds(
    a: float, b: float, successes: NDArray[np.int64], pulls: NDArray[np.int64], discount: float, tol: float
) -> Floats:
    """Bound states that descend from Beta(a, b), in slabs of levels about as thick as a pass is deep."""
    most = int(pulls.max())
    thickness = min(max(_most_depth(discount, tol) // 4, 16), 512)
    shared = (most // thickness + 1) * (1 + math.sqrt(most)) / math.sqrt(tol)
    _check_work(len(pulls), 10 + min(2 * len(pulls), shared), discount, tol)
    bounds, band = np.empty((2, len(pulls))), _new_band(most, discount, tol)
    for first in range(int(pulls.min()), most + 1, thickness):
        inside = np.flatnonzero((pulls >= first) & (pulls < first + thickness))
        if len(inside):
            rows, wins = pulls[inside] - first, successes[inside]
            brackets = np.zeros((rows.max() + 1, first + rows.max() + 1), BRACKET)
            brackets["lower"] = np.inf  # a state that is not wanted never looks too wide
            brackets[rows, wins] = _first_brackets(a + wins, b + (pulls[inside] - wins), discount)
            _narrow(Slab(a, b, discount, first, brackets), band, tol)
            bounds[:, inside] = _widened(brackets[rows, wins], discount)
    return bounds


def _separate_bounds(a: Floats, b: Floats, discount: float, tol: float) -> Floats:
    brackets, band = _first_brackets(a, b, discount), _new_band(0, discount, tol)
    wide = np.flatnonzero(brackets["upper"] - brackets["lower"] > tol - 3 * _margin(discount))
    _check_work(len(a), 5 * len(wide), discount, tol)
    for i in wide:
        _narrow(Slab(a[i], b[i], discount, 0, brackets[None, i : i + 1]), band, tol)
    return _widened(brackets, discount)


def _bounds(a: Floats, b: Floats, discount: float, tol: float) -> Floats:
    if len(a) > 1:
        successes, failures = np.rint(a - a.min()), np.rint(b - b.min())
        pulls = successes + failures
        drift = np.maximum(abs(a.min() + successes - a) / a, abs(b.min() + failures - b) / b)
        if drift.max() <= 2 * ROUNDING and len(a) >= _DENSE * pulls.max() ** 2 / 2:
            return _lattice_bounds(a.min(), b.min(), successes.astype(int), pulls.astype(int), discount, tol)
    return _separate_bounds(a, b, discount, tol)


def bernoulli_bounds(a: ArrayLike, b: ArrayLike, discount: float, tol: float = 1e-6) -> tuple[Any, Any]:
    """Return (lower, upper), within `tol`, that hold the index of Beta(a, b). Broadcasts over a and b."""
    discount, tol = _checked_settings(discount, tol)
    a, b = _checked_parameter("a", a), _checked_parameter("b", b)
    try:
        a, b = np.broadcast_arrays(a, b)
    except ValueError:
        raise InputError(f"a has shape {a.shape} and b has {b.shape}. Use shapes that broadcast.") from None
    lower, upper = _bounds(a.ravel(), b.ravel(), discount, tol).reshape(2, *a.shape)
    return (lower, upper) if a.ndim else (float(lower), float(upper))


def bernoulli_index(a: ArrayLike, b: ArrayLike, discount: float, tol: float = 1e-6) -> Any:
    """Return the index of Beta(a, b) to within `tol`. Broadcasts over a and b.

    >>> round(bernoulli_index(1, 1, 0.9), 4)
    0.7029
    """
    lower, upper = bernoulli_bounds(a, b, discount, tol)
    return (lower + upper) / 2


def bernoulli_table(
    discount: float, max_pulls: int, a: float = 1, b: float = 1, tol: float = 1e-6
) -> "xr.Dataset":
    """Return `index`, `lower` and `upper` over (successes, failures), from the prior Beta(a, b).

    They are NaN where successes + failures is above `max_pulls`.
    """
    import xarray as xr

    discount, tol = _checked_settings(discount, tol)
    counts = np.arange(whole_number("max_pulls", max_pulls, 0, MAX_PULLS) + 1)
    a, b = real_number("a", a, *PARAMETER_RANGE), real_number("b", b, *PARAMETER_RANGE)
    pulls, successes = np.tril_indices(len(counts))
    bounds = _lattice_bounds(a, b, successes, pulls, discount, tol)
    lower, upper = table = np.full((2, len(counts), len(counts)), np.nan)
    table[:, successes, pulls - successes] = bounds
    columns = {"index": (lower + upper) / 2, "lower": lower, "upper": upper}
    return xr.Dataset(
        {name: (("successes", "failures"), values) for name, values in columns.items()},
        {"successes": counts, "failures": counts},
        {"discount": discount, "a": a, "b": b, "tol": tol},
    )
