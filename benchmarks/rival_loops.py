"""Tight numba loops of the rules with recall and of a user's rule, with the simulator's own generator.

Each loop plays one path of n pulls and returns its successes. It caches every arm's score, and scans the
scores only when the leader may have been overtaken. The tests' transcriptions score every arm at every pull,
and would be too easy a baseline.
"""

import math

import numpy as np

from pipeline.kernels.jit import helper, inline, kernel
from pipeline.simulation.draws.arm_table import arm_table, draw_arm
from pipeline.simulation.draws.distributions import gamma
from pipeline.simulation.draws.stream import new_stream, restart, uniform
from tests.simulation.plain_loop import pull_by_pull


@inline
def _bound(s, f, width):
    share = f / (s + f)
    return (
        share if width == 1 else max(share / width, share - width * math.sqrt(share * (1 - share) / (s + f)))
    )


@helper
def _least_two(scores):
    leader, least, second = 0, np.inf, np.inf
    for arm, score in enumerate(scores):
        if score < second:
            leader, least, second = (arm, score, least) if score < least else (leader, least, score)
    return leader, second


@kernel
def _least_bound(table, rng, n, subsample, width):
    """`greedy` if there is a subsample, and otherwise `empirical_cbt`."""
    thetas, counts, scores = np.empty(n), np.empty((n, 2)), np.empty(n)
    opened, failed, t, arm, least_other = 0, 0, 0, 0, np.inf
    while t < n:
        least = min(scores[arm], least_other) if opened else np.inf
        if opened < subsample or (not subsample and least > failed / n):
            arm, opened, least_other = opened, opened + 1, least
            thetas[arm], counts[arm, 0], counts[arm, 1] = draw_arm(table, rng)[0], 0, 0
        elif scores[arm] >= least_other:
            arm, least_other = _least_two(scores[:opened])
        start, theta, is_first = t, thetas[arm], opened <= subsample and t < subsample
        while t < n:
            t += 1
            failure = uniform(rng) >= theta
            if failure or is_first:
                break
        counts[arm, 0] += t - start - failure
        counts[arm, 1] += failure
        failed, scores[arm] = failed + failure, _bound(counts[arm, 0], counts[arm, 1], width)
    return n - failed


@kernel
def _forced_sampling(table, rng, n):
    most = int(2 * n**0.25) + 2
    thetas, failures, pulls, scores = np.empty(most), np.zeros(most), np.zeros(most), np.empty(most)
    t, root, due, last, opened, leader, least_other = 0, 1, 0, 0, 0, 0, np.inf
    while t < n:
        start, is_forced = t, t + 1 == root * root
        arm, end = (due, t + 1) if is_forced else (leader, min(n, root * root - 1))
        if is_forced:
            if due == opened:
                thetas[arm], opened = draw_arm(table, rng)[0], opened + 1
            root, due, last = (root + 1, 0, last + 1) if due == last else (root + 1, due + 1, last)
        theta, failure = thetas[arm], False
        while t < end and not failure:
            t, failure = t + 1, uniform(rng) >= theta
        failures[arm] += failure
        pulls[arm] += t - start
        scores[arm] = failures[arm] / pulls[arm]
        least_other = least_other if arm == leader else min(least_other, scores[arm])
        if scores[leader] >= least_other:
            leader, least_other = _least_two(scores[:opened])
    return n - failures.sum()


@kernel
def _ucb_air(table, rng, n):
    """With β = 1. An index is mean + e·(linear + e·square)."""
    most, opened = int(math.sqrt(n)) + 1, 0
    thetas, s, pulls = np.empty(most), np.zeros(most), np.zeros(most)
    mean, linear, square = np.empty(most), np.empty(most), np.empty(most)
    for t in range(1, n + 1):
        arm, top = opened, 0.0
        if opened * opened < t:
            thetas[arm], opened = draw_arm(table, rng)[0], opened + 1
        else:
            e = math.sqrt(2 * math.log(10 * math.log(t)))
            for i in range(opened):
                index = mean[i] + e * (linear[i] + e * square[i])
                if index > top:
                    arm, top = i, index
        s[arm] += uniform(rng) < thetas[arm]
        pulls[arm] += 1
        mean[arm], square[arm] = s[arm] / pulls[arm], 3 / pulls[arm]
        linear[arm] = math.sqrt(2 * mean[arm] * (1 - mean[arm]) / pulls[arm])
    return s.sum()


@kernel
def _thompson(table, rng, n, subsample):
    thetas, counts = np.empty(subsample), np.ones((subsample, 2))
    for arm in range(subsample):
        thetas[arm] = draw_arm(table, rng)[0]
    for _ in range(n):
        arm, top = 0, 0.0
        for i in range(subsample):
            odds = gamma(rng, counts[i, 0]) / gamma(rng, counts[i, 1])
            if odds > top:
                arm, top = i, odds
        counts[arm, int(uniform(rng) >= thetas[arm])] += 1
    return counts[:, 0].sum() - subsample


def own_rule(successes, failures, run, arm, k=3):
    return run < k and failures * failures <= 4 + successes


@kernel
def _own_rule(table, rng, n):
    theta, s, f, run, total = draw_arm(table, rng)[0], 0, 0, 0, 0
    for _ in range(n):
        if uniform(rng) < theta:
            s, run = s + 1, 0
            continue
        f, run = f + 1, run + 1
        if run >= 3 or f * f > 4 + s:
            theta, total, s, f, run = draw_arm(table, rng)[0], total + s, 0, 0, 0
    return total + s


@kernel
def _stream():
    rng = new_stream()
    restart(rng, np.arange(4).astype(np.uint64), 0)
    return rng


def _loop_and_settings(policy, n):
    width = max(1.0, math.log(math.log(max(n, 3))))
    return {
        "greedy": (_least_bound, [math.isqrt(n), 1.0]),
        "empirical_cbt": (_least_bound, [0, width]),
        "forced_sampling": (_forced_sampling, []),
        "ucb_air": (_ucb_air, []),
        "thompson": (_thompson, [math.isqrt(n)]),
        "custom": (_own_rule, []),
    }[policy.name]


def looped_successes(prior, policy, n, replicates):
    """Return each replicate's successes on one path of n pulls, tuned to n."""
    if policy.kind == "boundary":
        return pull_by_pull(prior, policy, [n], replicates).successes[:, 0]
    (loop, settings), table, rng = _loop_and_settings(policy, n), arm_table(prior), _stream()
    return np.array([loop(table, rng, n, *settings) for _ in range(replicates)], float)
