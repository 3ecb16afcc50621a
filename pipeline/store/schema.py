"""The store's format, declared once. This declaration creates a store, checks it and documents it.

To store one more variable, add its line here. Stores that lack it read it as blank, and gain it when they are
next swept.
"""

import math
from dataclasses import dataclass
from typing import Any

FORMAT = "longrun-bandits sweep"
# Raise this only for a change that an older release would misread. A release reads every earlier format.
FORMAT_VERSION = 2
# Raise this whenever stored limits, verdicts or curves would come out otherwise, or exist for more cells.
THEORY_VERSION = 3
METADATA = "zarr.json"
# A subgroup, which xarray leaves out of the dataset.
BOOKKEEPING = "bookkeeping"
CHECKPOINTS_PER_CHUNK = 1024
MODEL_DIMS = ("prior", "policy")
DIMS = (*MODEL_DIMS, "replicate", "n")

DONE, PENDING, FAILED, UNDEFINED, NOT_REQUESTED = "done", "pending", "failed", "undefined", "not_requested"
MARKS, LAST_PULL = f"{BOOKKEEPING}/marks", "policy_last_pull"
# The last axis of the marks.
ROWS, REACH = range(2)
# In place of a version of the theory: none is stored, or it was stored before one of its variables existed.
UNSOLVED, INCOMPLETE = 0, -1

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

    @property
    def is_sample(self) -> bool:
        return self.dims == _SAMPLE

    @property
    def is_table(self) -> bool:
        """Whether it is small enough for the driver to hold."""
        return "n" not in self.dims and "replicate" not in self.dims

    @property
    def is_bookkeeping(self) -> bool:
        return self.name.startswith(f"{BOOKKEEPING}/")

    @property
    def is_result(self) -> bool:
        """Whether sweeps compute it, so that the record has no copy of it."""
        return "prior" in self.dims and not self.is_column

    @property
    def is_column(self) -> bool:
        """Whether it is a table that describes each prior, or each policy."""
        return self.dims in (_PRIOR, _POLICY) and not self.is_bookkeeping


@dataclass(frozen=True)
class TheoryPart:
    """Variables that are computed together. A table holds the version of the theory that gave them."""

    name: str
    variables: tuple[Variable, ...]

    @property
    def versions(self) -> str:
        return f"{BOOKKEEPING}/{self.name}_version"

    @property
    def dims(self) -> tuple[str, ...]:
        return tuple(dim for dim in self.variables[0].dims if dim != "n")


_PRIOR, _POLICY, _CELL = ("prior",), ("policy",), MODEL_DIMS
_SAMPLE, _CURVE, _PRIOR_CURVE = (*_CELL, "replicate", "n"), (*_CELL, "n"), ("prior", "n")

# Fields of `simulation.Paths`.
SAMPLES = (
    Variable("successes", _SAMPLE, "float64", "successes in the first n pulls"),
    Variable("arms", _SAMPLE, "float64", "arms pulled at least once in the first n pulls"),
    Variable(
        "pseudo_regret",
        _SAMPLE,
        "float64",
        "Σ(c − θ) over the first n pulls, or its conditional mean: regret's mean, without the rewards' noise",
    ),
    Variable("arm_gap", _SAMPLE, "float64", "c − θ of the arm that makes the n-th pull"),
)
# Fields of `exact.Curves`.
CURVES = (
    Variable("expected_regret", _CURVE, "float64", "exact c·n − E[successes]; NaN where no method applies"),
    Variable("expected_regret_error", _CURVE, "float64", "the estimated absolute error of expected_regret"),
    Variable("expected_arms", _CURVE, "float64", "exact E[arms]; NaN where no method applies"),
    Variable("expected_poor_share", _CURVE, "float64", "exact mean share of the pulls on arms with θ ≤ c/2"),
)
# Fields of a verdict, and of a predicted rate.
FACTS = (
    Variable("limit", _CELL, "float64", "almost-sure long-run average reward; NaN where unknown or random"),
    Variable("limit_kind", _CELL, "string", "constant (a number, even if not computed), random or unknown"),
    Variable("verdict", _CELL, "string", "optimal, not optimal or unknown"),
    Variable("verdict_reason", _CELL, "string", "the theorem or moment that decides the verdict"),
    Variable("proved_by", _CELL, "string", "who proved the verdict: paper, project or empty"),
    Variable("predicted_law", _CELL, "string", "the gap's law: plateau, power, log, subpower, zero or empty"),
    Variable("predicted_exponent", _CELL, "float64", "the predicted slope of log gap against log n"),
    Variable("predicted_log_factor", _CELL, "bool", "whether the predicted power carries a factor log n"),
)
# Each is the function of that name in `exact`.
PRIOR_CURVES = (
    Variable(
        "lower_bound", _PRIOR_CURVE, "float64", "n·ρ, unbeaten as n grows; NaN where unknown or too high"
    ),
    Variable(
        "least_regret", _PRIOR_CURVE, "float64", "no policy's expected regret is lower; NaN if not asked"
    ),
)
AXES = (
    Variable("replicate", ("replicate",), "int64", "the replicate's number, which picks its stream", True),
    Variable("n", ("n",), "int64", "the checkpoint, in pulls", True),
)
_COLUMNS = (
    Variable("prior", _PRIOR, "string", "the prior's label, which is its identity", True),
    Variable("prior_name", _PRIOR, "string", "the prior's family", True),
    Variable("prior_provenance", _PRIOR, "string", "JSON: a fitted prior's law and origin; else empty"),
    Variable("c", _PRIOR, "float64", "the essential supremum of θ"),
    Variable("prior_mean", _PRIOR, "float64", "E θ"),
    Variable("lightest_atom", _PRIOR, "float64", "the least weight of a finite prior; else NaN"),
    Variable("policy", _POLICY, "string", "the policy's label, which is its identity", True),
    Variable("policy_name", _POLICY, "string", "the policy's family", True),
    Variable("m_dist_name", _POLICY, "string", "the family of M's law; empty where there is none", True),
    Variable("assumed_name", _POLICY, "string", "the family of the prior it assumes; else empty", True),
    Variable("policy_single_path", _POLICY, "bool", "false if each checkpoint is a run tuned to it", True),
    Variable(LAST_PULL, _POLICY, "int64", "how far the replicates ran; at later n they can be NaN", True),
    Variable("rule_kind", _POLICY, "string", "run, boundary, function or recall"),
    Variable("rule_description", _POLICY, "string", "what the policy does, in one line"),
    Variable("rule_source", _POLICY, "string", "where the rule was published"),
    Variable("rule_fidelity", _POLICY, "string", "paper, published code, reconstructed, project or user"),
    Variable("told_horizon", _POLICY, "bool", "whether the rule contains the horizon"),
    Variable("told_prior", _POLICY, "bool", "whether the rule reads a prior"),
    Variable("stationary", _POLICY, "bool", "whether every arm meets the same rule"),
    Variable("remembers_discarded", _POLICY, "bool", "whether it keeps anything seen on a discarded arm"),
    Variable("returns_to_arms", _POLICY, "bool", "whether it can go back to an earlier arm"),
)

VERDICTS, CELL_CURVES = TheoryPart("verdict", FACTS), TheoryPart("curves", CURVES)
PRIOR_THEORIES = {curve.name: TheoryPart(curve.name, (curve,)) for curve in PRIOR_CURVES}
THEORIES = (VERDICTS, CELL_CURVES, *PRIOR_THEORIES.values())
THEORY_OF = {variable.name: theory for theory in THEORIES for variable in theory.variables}

# They say what work is done, and are saved after its results, in this order.
PROGRESS = (
    *(Variable(t.versions, t.dims, "int64", "the theory's version; 0 until computed") for t in THEORIES),
    Variable(
        MARKS,
        (*_CELL, "block", "mark"),
        "float64",
        "for each block: the replicates done, and the checkpoints that they reach",
    ),
    Variable("replicates_done", _CELL, "int64", "how many of the first replicates are complete"),
    Variable("status", _CELL, "string", "done, pending, failed, undefined or not_requested"),
)
_REASON = Variable("reason", _CELL, "string", "why the cell has its status")
VARIABLES = {
    variable.name: variable
    for variable in (*SAMPLES, *CURVES, *PRIOR_CURVES, *FACTS, *AXES, *_COLUMNS, *PROGRESS, _REASON)
}
PARAMETER_MEANING = "a parameter; NaN or empty where it does not apply"


def parameter(name: str, dim: str, dtype: str) -> Variable:
    """Declare the coordinate of a prior's or policy's parameter, such as `policy_k`."""
    return Variable(name, (dim,), dtype, PARAMETER_MEANING, True)
