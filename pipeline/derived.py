"""The variables that follow from `successes`. Every result has them, and no store keeps them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr


def with_derived(ds: "xr.Dataset") -> "xr.Dataset":
    """Add `regret`, `gap` and `average_reward`, lazily if `successes` is lazy."""
    regret = -(ds["successes"] - ds["c"] * ds["n"])
    derived = {"regret": regret, "gap": regret / ds["n"], "average_reward": ds["successes"] / ds["n"]}
    for name, values in derived.items():
        values.attrs = {"long_name": name.replace("_", " ")}
    return ds.assign(derived)
