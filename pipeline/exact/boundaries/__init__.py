"""Exact totals for any boundary policy, from its needed(f) alone. See docs/methods/exact-boundaries.md.

An arm is left at its f-th failure if it has fewer than needed(f) successes. So wherever needed rises, it has
a *corner*: the arm is left if it fails f times in its first f + needed(f) − 1 pulls. That pull is when the
corner is *due*. The corners are the whole rule. θ is an arm's chance of success, and v = 1 − θ.
"""

from pipeline.exact.boundaries.long_run import long_run_gap

__all__ = ["long_run_gap"]
