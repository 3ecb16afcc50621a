"""Refuses keys that would do nothing, and says what was probably meant."""

from collections.abc import Iterable, Sequence
from dataclasses import fields

from pipeline.checks import InputError
from pipeline.console.typos import suggestion
from pipeline.grid.axes import Axis
from pipeline.grid.composer import Composer
from pipeline.grid.folders import OPTION_GROUPS, option_files
from pipeline.grid.product import POLICY_PARTS, Product
from pipeline.grid.tree import ABSENT, leaves, lookup
from pipeline.store.request import Request

REQUEST_KEYS = {field.name for field in fields(Request)}
_TOP_LEVEL_KEYS = REQUEST_KEYS | {"dry_run", *OPTION_GROUPS}


def refuse_unused(composer: Composer, axes: Iterable[Axis], products: Sequence[Product]) -> None:
    """Raise InputError for the first axis that applies to none of these products."""
    used = {"priors", "policies", "hydra.mode"} | {axis.key for product in products for axis in product.axes}
    sections = {section for product in products for section in product.base}
    for axis in axes:
        if axis.section in POLICY_PARTS and axis.section not in sections:
            takers = _owners(composer, Axis(f"policy.{axis.section}", ()))
            raise InputError(
                f"No cell has {axis.key}{axis.where}: only {', '.join(takers)} "
                f"{'takes' if len(takers) == 1 else 'take'} one. Add policy={takers[-1]}."
            )
        if axis.key not in used and not composer.is_group(axis.key):
            raise InputError(f"No cell has {axis.key}{axis.where}.{_remedy(composer, axis, products)}")


def _remedy(composer: Composer, axis: Axis, products: Sequence[Product]) -> str:
    group = axis.section
    if group.partition("/")[0] == "hydra":
        return _instead_of_hydra_s(axis.key)
    if group in ("storage_options", "answer") or axis.key.startswith("cluster.scheduler_options."):
        return f" Add it with +{axis.key}=…"
    if owners := _owners(composer, axis):
        return f" Choose an option that has it: {group}={','.join(owners)}."
    keys = {key for product in products for key, _ in leaves(product.base) if not key.endswith("_target_")}
    same_name = [key for key in keys if key.endswith(f".{axis.key.rpartition('.')[2]}")]
    nearest = suggestion(min(same_name, default=axis.key), keys | _TOP_LEVEL_KEYS)
    if f"{group}.law" in keys:  # each of SciPy's laws has parameters of its own
        nearest = f" If it is a parameter of the law, add it with +{axis.key}=…"
    siblings = sorted(key for key in keys if key.startswith(f"{group}."))
    known = f" These cells have {', '.join(siblings)}." if siblings else " See --help for the settings."
    return nearest + known


def _instead_of_hydra_s(key: str) -> str:
    if key.startswith(("hydra/launcher", "hydra.launcher")):
        return " A sweep needs no launcher. Choose where it runs with cluster=local, slurm, pbs, sge or lsf."
    return " Of Hydra's own settings, only hydra.sweeper.params is used."


def _owners(composer: Composer, axis: Axis) -> list[str]:
    """Return the options of the key's group that have it."""
    options = option_files(composer.folders, axis.section) if axis.section in OPTION_GROUPS else {}
    return [
        name
        for name in options
        if lookup(composer.compose({axis.section: name}).config, axis.key) is not ABSENT
    ]


def refuse_unknown_settings(settings: Product, products: Sequence[Product]) -> None:
    """Raise InputError for a top-level key that is no setting, and that no interpolation uses."""
    for key in sorted(
        {*map(str, settings.base), *(axis.section for axis in settings.axes)} - _TOP_LEVEL_KEYS
    ):
        if key.startswith("hydra/"):
            raise InputError(f"{key} is no setting.{_instead_of_hydra_s(key)}")
        if not any(product.mentions(key) for product in products):
            nearest = suggestion(key, _TOP_LEVEL_KEYS) or " See --help for the settings."
            raise InputError(f"{key} is no setting, and no ${{{key}}} uses it.{nearest}")
