"""The variables that follow from `successes`. Every result has them, and no store keeps them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import xarray as xr


def derived_variables(successes: Any, c: Any, n: Any) -> dict[str, tuple[Any, dict[str, str]]]:
    """Return each one's values and attributes, from arrays that broadcast."""
    regret = -(successes - c * n)
    derived = {"regret": regret, "gap": regret / n, "average_reward": successes / n}
    return {name: (values, {"long_name": name.replace("_", " ")}) for name, values in derived.items()}


def with_derived(ds: "xr.Dataset") -> "xr.Dataset":
    """Add `regret`, `gap` and `average_reward`, lazily if `successes` is lazy."""
    # Bare variables skip the comparing of coordinates, which takes longer than a small analysis.
    derived = derived_variables(*(ds.variables[name].to_base_variable() for name in ("successes", "c", "n")))
    return ds.assign({name: (values.dims, values.data, attrs) for name, (values, attrs) in derived.items()})
