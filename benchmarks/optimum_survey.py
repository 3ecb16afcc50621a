"""Prints how far `horizon_index` and its clocks get from the least regret, and what beats it.

Run it as `python -m benchmarks.optimum_survey`.
"""

import numpy as np

from tests.exact.survey import CLOCKS, INDEX, RIVALS, below_the_bound, survey


def ratios_to_the_bound(policy, findings):
    rated = [found for found in findings if policy in found.regrets and found.least > 0]
    ratios = np.array([found.regrets[policy] / found.least for found in rated])
    worst = rated[ratios.argmax()]
    yield f"{policy.label}, in {len(rated)} of {len(findings)} cases: median {np.median(ratios):.3f}"
    yield f"  worst {ratios.max():.3f}, on {worst.prior.label} at n={worst.n:,}"


def summary(findings):
    values = sum(len(found.regrets) for found in findings)
    yield f"{values:,} exact values; below the bound: {below_the_bound(findings) or 'none'}"
    for policy in (*CLOCKS, INDEX):
        yield from ratios_to_the_bound(policy, findings)
    rated = [found for found in findings if INDEX in found.regrets and found.least > 0]
    for rival in RIVALS:
        savings = [
            (1 - found.regrets[rival] / found.regrets[INDEX], found.prior.label, found.n)
            for found in rated
            if rival in found.regrets
            and found.regrets[rival] + found.errors[rival] + found.errors[INDEX] < found.regrets[INDEX]
        ]
        if savings:
            most, label, n = max(savings)
            yield f"{rival.label} beats it in {len(savings)}, by at most {most:.2%}, on {label} at n={n:,}"


if __name__ == "__main__":
    print(*summary(list(survey(200, [*CLOCKS, *RIVALS]))), sep="\n")
