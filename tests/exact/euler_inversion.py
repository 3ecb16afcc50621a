"""Exact regret as a careful hand-written numba script would get it: Abate and Whitt's Euler summation.

Each n takes 45 points of its own, and each point a sum over every node and run length. It is good to about
1e-7 once n is far above the runs, and checks nothing.
"""

import math

import numba
import numpy as np
from scipy.stats import binom

from pipeline.policies.step_function import StepFunction, first_above, value_at
from pipeline.priors.quadrature import quadrature

_POINTS, _AVERAGED, _DAMPING = 45, 16, 21.0
_WEIGHTS = (-1.0) ** np.arange(_POINTS) * binom.sf(np.arange(_POINTS) - _POINTS + _AVERAGED, _AVERAGED, 0.5)
_WEIGHTS[0] /= 2


@numba.njit(fastmath=True)
def _one_minus_exp(s):
    decay = np.exp(-s.real)
    return -np.expm1(-s.real) + 2 * decay * np.sin(s.imag / 2) ** 2 + 1j * decay * np.sin(s.imag)


@numba.njit(fastmath=True, error_model="numpy")
def _sums(theta, shortfall, rate, weight, run, s, u):
    """Return E[(c − θ)·S] and E[S] at each point, for one run length."""
    rest, hits = _one_minus_exp(run * s), -np.expm1(-run * rate)
    fails = np.exp(-run * rate)
    regret, stay = np.empty_like(s), np.empty_like(s)
    for j in range(len(s)):
        power = (1 - rest[j]) * (1 - u[j])
        regret_re = regret_im = stay_re = stay_im = 0.0
        for i in range(len(theta)):
            bottom_re = u[j].real + theta[i] * fails[i] * power.real
            bottom_im = u[j].imag + theta[i] * fails[i] * power.imag
            top_re, top_im = hits[i] + fails[i] * rest[j].real, fails[i] * rest[j].imag
            scale = weight[i] / (bottom_re**2 + bottom_im**2)
            real = (top_re * bottom_re + top_im * bottom_im) * scale
            imag = (top_im * bottom_re - top_re * bottom_im) * scale
            stay_re, stay_im = stay_re + real, stay_im + imag
            regret_re, regret_im = regret_re + shortfall[i] * real, regret_im + shortfall[i] * imag
        regret[j], stay[j] = complex(regret_re, regret_im), complex(stay_re, stay_im)
    return regret, stay


@numba.njit
def _stationary(theta, shortfall, rate, weight, first, pmf, longer, s, u):
    regret, stay = longer * np.sum(weight * shortfall) / u, longer / u
    for at in range(len(pmf)):
        more_regret, more_stay = _sums(theta, shortfall, rate, weight, float(first + at), s, u)
        regret += pmf[at] * more_regret
        stay += pmf[at] * more_stay
    return regret / (u * u * stay)


@numba.njit
def _growing(theta, shortfall, rate, weight, schedule, s, u):
    total, before, arm = np.zeros_like(s), np.ones_like(s), 1.0
    while abs(before[0]) > 1e-22:
        run = value_at(schedule, arm)
        arms = min(first_above(schedule, run, arm) - arm, 1e17)
        regret, stay = _sums(theta, shortfall, rate, weight, run, s, u)
        share = loss = u * stay
        if arms > 1:
            log_size = np.log1p(loss.real * (loss.real - 2) + loss.imag**2) / 2
            share = _one_minus_exp(-arms * (log_size + 1j * np.angle(1 - loss)))
        total += before * regret * share / loss
        before *= 1 - share
        arm += arms
    return total / u


def by_euler(prior, policy, counts, longest=None):
    """Return the expected regret. Past the table of a law of N, arms count as kept for good."""
    run_rule = policy.run_rule(prior)
    law = None if isinstance(run_rule, StepFunction) else run_rule
    knee = 40 / (longest or (law.last if law else 200 / prior.c))
    rule = quadrature(prior, lambda r: 20 * (np.minimum(r / knee, 1) + np.log(np.clip(r, knee, 50) / knee)))
    nodes = rule.theta.ravel(), rule.shortfall.ravel(), rule.failure_rate.ravel().clip(max=700)
    nodes = *nodes, rule.weight.ravel() / rule.weight.sum()
    values = []
    for n in counts:
        s = (_DAMPING / 2 + 1j * math.pi * np.arange(_POINTS)) / (n - 1)
        u = _one_minus_exp(s)
        terms = (
            _stationary(*nodes, law.first, law.pmf, law.tail_weight, s, u)
            if law
            else _growing(*nodes, run_rule, s, u)
        )
        values.append(math.exp(_DAMPING / 2) / (n - 1) * (_WEIGHTS @ terms.real))
    return np.array(values)
