"""The store's format, declared once. This declaration creates a store, checks it and documents it."""

import math
from dataclasses import dataclass
from typing import Any

FORMAT = "longrun-bandits sweep"
# Raise this only for a change that an older reader would misread. A release reads every earlier format.
FORMAT_VERSION = 1
ROOT = "zarr.json"
# A subgroup, which xarray leaves out of the dataset.
BOOKKEEPING = "bookkeeping"
CHECKPOINTS_PER_CHUNK = 1024

DONE, PENDING, FAILED, UNDEFINED, NOT_REQUESTED = "done", "pending", "failed", "undefined", "not_requested"
# The last axis of the marks.
ROWS, REACH, TOTAL = range(3)
# How much of a cell's theory is stored.
NO_THEORY, VERDICT_ONLY, WITH_CURVES = range(3)

_FILLS = {"float64": math.nan, "int64": 0, "bool": False, "string": ""}


@dataclass(frozen=True)
class Variable:
    name: str
    dims: tuple[str, ...]
    dtype: str
    meaning: str
    is_coordinate: bool = False

    @property
    def fill(self) -> Any:
        return _FILLS[self.dtype]


_PRIOR, _POLICY, _CELL = ("prior",), ("policy",), ("prior", "policy")
_SAMPLE, _CURVE = (*_CELL, "replicate", "n"), (*_CELL, "n")

SAMPLES = (
    Variable("successes", _SAMPLE, "float64", "successes in the first n pulls"),
    Variable("arms", _SAMPLE, "float64", "arms pulled at least once in the first n pulls"),
    Variable(
        "pseudo_regret",
        _SAMPLE,
        "float64",
        "Σ(c − θ) over the first n pulls, or its conditional mean: regret's mean, without the rewards' noise",
    ),
)
CURVES = (
    Variable("expected_regret", _CURVE, "float64", "exact c·n − E[successes]; NaN where no method applies"),
    Variable("expected_arms", _CURVE, "float64", "exact E[arms]; NaN where no method applies"),
    Variable("expected_poor_share", _CURVE, "float64", "exact mean share of the pulls on arms with θ ≤ c/2"),
)
FACTS = (
    Variable("limit", _CELL, "float64", "almost-sure long-run average reward; NaN where unknown or random"),
    Variable("verdict", _CELL, "string", "optimal, not optimal or unknown"),
    Variable("verdict_reason", _CELL, "string", "the theorem or moment that decides the verdict"),
    Variable("predicted_law", _CELL, "string", "how the gap should fall: plateau, power, log, zero or empty"),
    Variable("predicted_exponent", _CELL, "float64", "the predicted slope of log gap against log n"),
    Variable("predicted_log_factor", _CELL, "bool", "whether the predicted power carries a factor log n"),
)
LOWER_BOUND = Variable(
    "lower_bound", ("prior", "n"), "float64", "n·ρ, which no regret beats asymptotically; NaN where unknown"
)
AXES = (
    Variable("replicate", ("replicate",), "int64", "the replicate's number, which picks its stream", True),
    Variable("n", ("n",), "int64", "the checkpoint, in pulls", True),
)
# Small enough for the driver to hold.
TABLES = (
    *FACTS,
    Variable(f"{BOOKKEEPING}/theory", _CELL, "int64", "0; 1 once the verdict is stored; 2 with the curves"),
    Variable(
        f"{BOOKKEEPING}/marks",
        (*_CELL, "block", "mark"),
        "float64",
        "for each block: replicates done, checkpoints reached, and their total successes at the last",
    ),
    Variable("replicates_done", _CELL, "int64", "how many of the first replicates are complete"),
    Variable("reason", _CELL, "string", "why the cell has its status"),
    Variable("status", _CELL, "string", "done, pending, failed, undefined or not_requested"),
    Variable("c", _PRIOR, "float64", "the essential supremum of θ"),
    Variable("prior_provenance", _PRIOR, "string", "JSON: a fitted prior's law and origin; else empty"),
    Variable("prior", _PRIOR, "string", "the prior's label, which is its identity", True),
    Variable("policy", _POLICY, "string", "the policy's label, which is its identity", True),
    Variable("prior_name", _PRIOR, "string", "the prior's family", True),
    Variable("policy_name", _POLICY, "string", "the policy's family", True),
    Variable("m_dist_name", _POLICY, "string", "the family of M's law; empty where there is none", True),
    Variable("policy_single_path", _POLICY, "bool", "false if each checkpoint is a run tuned to it", True),
    Variable("policy_last_pull", _POLICY, "int64", "how far the policy ran; later n can be NaN", True),
)
THEORY, MARKS = f"{BOOKKEEPING}/theory", f"{BOOKKEEPING}/marks"
VARIABLES = {variable.name: variable for variable in (*SAMPLES, *CURVES, LOWER_BOUND, *AXES, *TABLES)}
PARAMETER_MEANING = "a parameter; NaN or empty where it does not apply"


def parameter(name: str, dim: str, dtype: str) -> Variable:
    """Declare the coordinate of a prior's or policy's parameter, such as `policy_k`."""
    return Variable(name, (dim,), dtype, PARAMETER_MEANING, True)


def documentation() -> str:
    """Return the table of docs/dataset.md."""
    rows = [f"| `{v.name}` | {', '.join(v.dims)} | {v.dtype} | {v.meaning} |" for v in VARIABLES.values()]
    return "\n".join(["| Name | Dimensions | Type | Meaning |", "|---|---|---|---|", *rows])
