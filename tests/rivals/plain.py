"""Each rival's rule, transcribed pull by pull. It shares no code with the kernels.

`run` plays the arms `thetas` in the order in which it opens them. Pull t succeeds if its coin is below θ.
"""

import math

import numba
import numpy as np

from pipeline import policies
from pipeline.kernels.jit import kernel
from tests.simulation.plain_loop import draw_thetas

K_FAILURE, ALPHA_RATE, SUCCESS_RUN, TWO_TARGET, CBT, EMPIRICAL_CBT, GREEDY, THOMPSON, UCB_AIR, FORCED = range(
    10
)


@numba.njit
def lower_bound(s, f, n):
    b = max(1.0, math.log(math.log(n))) if n > 2 else 1.0
    x = f / (s + f)
    return max(x / b, x - b * math.sqrt(x * (1 - x) / (s + f)))


@numba.njit
def is_left(rule, s, f, n, p):
    """Say whether the arm is left after a failure."""
    if rule == K_FAILURE:
        return f == p[0]
    if rule == ALPHA_RATE:
        return f / (s + f) > p[0]
    if rule == SUCCESS_RUN:
        return f == 1 and s < p[0]
    if rule == TWO_TARGET:
        return (f == 1 and s < p[1]) or (f == p[0] and s < p[2])
    return lower_bound(s, f, n) > p[0]


@numba.njit
def best(rule, s, f, t, n, rng):
    """Return the earliest arm with the highest score, and that score."""
    winner, top = 0, -np.inf
    e = 2 * math.log(10 * math.log(t)) if rule == UCB_AIR else 0.0
    for i in range(len(s)):
        if rule == THOMPSON:
            score = rng.beta(1 + s[i], 1 + f[i])
        elif rule == EMPIRICAL_CBT:
            score = -lower_bound(s[i], f[i], n)
        else:
            pulls = s[i] + f[i]
            mean = s[i] / pulls
            score = mean + math.sqrt(2 * mean * (1 - mean) * e / pulls) + 3 * e / pulls
        if score > top:
            winner, top = i, score
    return winner, top


@numba.njit
def forced_arm(t):
    """Return the arm of a square-numbered pull: term √t of 0; 0, 1; 0, 1, 2; …."""
    term, length = round(math.sqrt(t)) - 1, 1
    while term >= length:
        term, length = term - length, length + 1
    return term


@kernel
def run(rule, n, p, c, thetas, coins, checkpoints, rng):
    out = np.empty((4, len(checkpoints)))
    s, f = np.zeros(len(thetas)), np.zeros(len(thetas))
    arm = opened = column = successes = 0
    regret, failed, kept = 0.0, False, False
    for t in range(1, checkpoints[-1] + 1):
        if rule <= CBT:
            if failed and not kept and is_left(rule, s[arm], f[arm], n, p):
                kept = rule == SUCCESS_RUN and p[1] > 0 and opened == p[0]
                arm = np.argmax(s[:opened] / (s[:opened] + f[:opened])) if kept else opened
        elif rule == EMPIRICAL_CBT:
            arm, top = best(rule, s[:opened], f[:opened], t, n, rng)
            arm = arm if -top <= (t - 1 - successes) / n else opened
        elif rule == THOMPSON:
            arm, _ = best(rule, s[: int(p[0])], f[: int(p[0])], t, n, rng)
        elif rule == FORCED and round(math.sqrt(t)) ** 2 == t:
            arm = forced_arm(t)
        elif (rule == GREEDY and opened < p[0]) or (rule == UCB_AIR and opened ** (p[0] + 1) < t ** p[0]):
            arm = opened
        else:
            arm, _ = best(rule, s[:opened], f[:opened], t, n, rng)
        opened += s[arm] + f[arm] == 0
        failed = coins[t - 1] >= thetas[arm]
        s[arm], f[arm] = s[arm] + (not failed), f[arm] + failed
        successes, regret = successes + (not failed), regret + c - thetas[arm]
        if t == checkpoints[column]:
            out[0, column], out[1, column], out[2, column] = successes, opened, regret
            out[3, column] = c - thetas[arm]
            column += 1
    return out


def rule_of(prior, policy, n):
    """Return the rule's number and its parameters, tuned to n."""
    match policy:
        case policies.KFailure():
            return K_FAILURE, [policy.k]
        case policies.AlphaRate():
            return ALPHA_RATE, [policy.alpha]
        case policies.SuccessRun():
            return SUCCESS_RUN, [policy.m or math.isqrt(n), policy.recall]
        case policies.TwoTarget():
            alpha, beta, _ = prior.power_tail
            x = alpha * n / (beta + 1)
            targets = x ** (1 / (beta + 2)), policy.m * x ** (1 / (beta + 1))
            return TWO_TARGET, [policy.m, *(math.floor(round(target, 9)) for target in targets)]
        case policies.CBT():
            alpha, beta, _ = prior.power_tail
            return CBT, [((beta + 1) / (alpha * n)) ** (1 / (beta + 1))]
        case policies.EmpiricalCBT():
            return EMPIRICAL_CBT, [0]
        case policies.Greedy():
            return GREEDY, [policy.arms or math.isqrt(n)]
        case policies.Thompson():
            return THOMPSON, [policy.arms or math.isqrt(n)]
        case policies.UCBAir():
            return UCB_AIR, [policy.beta]
        case policies.ForcedSampling():
            return FORCED, [0]


def play(prior, policy, thetas, coins, checkpoints, rng):
    """Return (successes, arms, pseudo_regret, arm_gap) by checkpoint, tuned to `tuned_for` or the last."""
    n = getattr(policy, "tuned_for", None) or int(checkpoints[-1])
    rule, parameters = rule_of(prior, policy, n)
    return run(
        rule, float(n), np.array(parameters, float), prior.c, thetas, coins, np.array(checkpoints), rng
    )


def pull_by_pull(prior, policy, checkpoints, replicates):
    """Return an array shaped (variable, replicate, checkpoint)."""
    rng, pulls = np.random.default_rng(0), checkpoints[-1]
    runs = [
        play(prior, policy, draw_thetas(prior, pulls, rng), rng.random(pulls), checkpoints, rng)
        for _ in range(replicates)
    ]
    return np.stack(runs, axis=1)
