"""Runs a kernel that calls the user's functions, and puts their errors in a line."""

from functools import partial

from pipeline.checks import InputError
from pipeline.console.interrupts import interruptibly
from pipeline.policies.user_rules.user_function import RULE_ERRORS
from pipeline.priors.base import Prior
from pipeline.simulation.paths import Batch, Sampler


def guarded(play: Sampler, rule: str, is_random: bool, prior: Prior) -> Sampler:
    def fill(batch: Batch) -> object:
        try:
            # A random rule's kernel seeds numba's generators, which belong to a thread, so it gets its own.
            return interruptibly(partial(play, batch)) if is_random else play(batch)
        except OverflowError as error:
            raise InputError(f"{rule} overflows on {prior.label}: {error}.") from error
        except RULE_ERRORS as error:
            raise InputError(
                f"{rule} raised {type(error).__name__} on {prior.label}: {error}. "
                "Make it answer for all the counts that an arm can reach."
            ) from error

    return fill
