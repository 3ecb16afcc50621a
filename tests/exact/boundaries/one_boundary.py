"""The solver's methods, for a single boundary in place of epochs."""

from pipeline.exact.boundaries import boundary_totals as methods
from pipeline.exact.boundaries import staged_totals as staged
from pipeline.policies.epochs import Epochs
from pipeline.stays.nodes import REGRET


def boundary_totals(prior, needed, n, poor_up_to):
    """Return the totals, and the regret's error."""
    values, errors = methods.boundary_totals(prior, Epochs.one(needed), n, poor_up_to)
    return values, errors[REGRET]


def lattice_totals(prior, needed, n, poor_up_to):
    return methods.lattice_totals(prior, Epochs.one(needed), n, poor_up_to)


def staged_totals(prior, needed, n, poor_up_to, growth):
    return staged.staged_totals(prior, Epochs.one(needed), n, poor_up_to, growth)
