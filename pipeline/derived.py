"""The variables that follow from `successes`. Every result has them, and no store keeps them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr


def with_derived(ds: "xr.Dataset") -> "xr.Dataset":
    """Add `regret`, `gap` and `average_reward`, lazily if `successes` is lazy."""
    # Bare variables skip the comparing of coordinates, which takes longer than a small simulation.
    successes, c, n = (ds.variables[name].to_base_variable() for name in ("successes", "c", "n"))
    regret = -(successes - c * n)
    derived = {"regret": regret, "gap": regret / n, "average_reward": successes / n}
    for name, values in derived.items():
        values.attrs = {"long_name": name.replace("_", " ")}
    return ds.assign(derived)
