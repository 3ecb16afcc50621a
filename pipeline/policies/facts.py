"""The typed facts about a prior and a policy that a dataset carries, from a store or from `simulate`."""

import math

from pipeline.policies.base import Policy
from pipeline.priors.base import Prior
from pipeline.priors.quadrature import mean_theta


def prior_facts(prior: Prior) -> dict[str, float]:
    lightest = math.nan if prior.atoms is None else float(prior.atoms.weight.min())
    return {"lightest_atom": lightest, "prior_mean": mean_theta(prior)}


def policy_facts(policy: Policy) -> dict[str, str | bool]:
    return {
        "rule_kind": policy.kind.value,
        "rule_description": policy.full_description,
        "rule_source": policy.source,
        "rule_fidelity": policy.fidelity.value,
        "told_horizon": policy.told_horizon,
        "told_prior": policy.told_prior,
        "stationary": policy.stationary,
        "remembers_discarded": policy.remembers_discarded,
        "returns_to_arms": policy.returns_to_arms,
    }
