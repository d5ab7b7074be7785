"""Completes draws of the outer parameters with the inner ones, and weighs them exactly.

Given the outer parameters, the model is linear or nearly so in the inner ones, so a Gauss–Newton
step finds their conditional posterior. That takes out the ridges along which a size trades against
a shape.
"""

import math

import numpy as np

from qsteer.models.compiling import inner
from qsteer.models.lanes import LaneArray, Lanes, Mask, any_lane, repeated, where
from qsteer.models.vector_math import exp, log
from qsteer.solver.linearisation import cost_of
from qsteer.solver.losses import SQUARES
from qsteer.solver.posterior.bench import (
    FLOOR,
    GUESS,
    POINTS,
    Bench,
    evaluate,
    factorise,
    gain,
    noise_level,
)
from qsteer.solver.posterior.plan import Plan
from qsteer.solver.posterior.prior import Prior, density

_MOST_STEPS = 5
# The logistic distribution of this scale covers a standard normal with little waste, has heavier
# tails, and can be cut off at the bounds in closed form.
_LOGISTIC = 0.6


@inner
def _conditional_move(bench: Bench, a: int, count: int) -> Lanes:
    total = bench.factor[count, a]
    for later in range(a + 1, count):
        total -= bench.factor[later, a] * bench.moved[later]
    return total * bench.factor[a, a]


@inner
def _settle(bench: Bench, plan: Plan, sigma: Lanes) -> bool:
    """Steps towards the conditional best, unless the linearisation already holds that far."""
    longest = error = repeated(0.0)
    for a in range(plan.inner - 1, -1, -1):
        unit = bench.unit[plan.order[a]]
        bench.moved[a] = min(max(_conditional_move(bench, a, plan.inner), -unit), 1.0 - unit)
        longest = max(longest, abs(bench.moved[a]))
    for a in range(plan.inner):
        if plan.curved[plan.order[a]]:
            error = max(error, abs(bench.moved[a]) * longest / bench.factor[a, a])
    if not any_lane(error > 6.0 * sigma):
        return True
    for a in range(plan.inner):
        bench.unit[plan.order[a]] += bench.moved[a]
    return False


@inner
def logistic_between(middle: Lanes, scale: Lanes, share: Lanes) -> tuple[Lanes, Lanes]:
    """The quantile `share` of a logistic distribution cut off at 0 and 1, and its density there."""
    per_scale = 1.0 / scale
    middle = min(max(middle, -12.0 * scale), 1.0 + 12.0 * scale)
    first = 1.0 / (1.0 + exp(middle * per_scale))
    mass = 1.0 / (1.0 + exp((middle - 1.0) * per_scale)) - first
    below = first + share * mass
    value = min(max(middle + scale * log(below / (1.0 - below)), 0.0), 1.0)
    return value, below * (1.0 - below) * per_scale / mass


@inner
def complete(bench: Bench, plan: Plan, prior: Prior, shares: LaneArray) -> Lanes:
    """Draws the inner parameters. Returns the log of the posterior over their proposal's density.

    `shares` are uniform numbers. An unknown level of noise has Jeffreys' prior.
    """
    points, floor, guess = bench.facts[POINTS], bench.facts[FLOOR], bench.facts[GUESS]
    count, curves, logarithm = plan.inner, bench.curves, repeated(0.0)
    # Under Gaussian noise the level integrates out. Under Rician noise it must be drawn.
    integrated = guess > 0.0 and curves.loss == SQUARES
    sigma = repeated(noise_level(bench))
    if guess > 0.0 and not integrated:
        share, spread = shares[len(plan.order)], 0.5 / math.sqrt(max(points - len(plan.order), 1))
        level = spread * log(share / (1.0 - share))
        logarithm, sigma = -2.0 * points * level - log(share * (1.0 - share)), sigma * exp(level)
    for turn in range(_MOST_STEPS if count else 0):
        cost = factorise(bench, plan, prior, count, sigma * sigma)
        if integrated:
            left = max(cost - gain(bench, count), 0.01 * guess)
            sigma = math.sqrt(left / max(points - count - 1, 1))
        if turn == _MOST_STEPS - 1 or _settle(bench, plan, sigma):
            break
    ratio = repeated(1.0)
    for a in range(count - 1, -1, -1):
        j, scale = plan.order[a], _LOGISTIC * sigma * bench.factor[a, a]
        middle = bench.unit[j] + _conditional_move(bench, a, count)
        value, proposed = logistic_between(middle, scale, shares[a])
        bench.moved[a], bench.unit[j], ratio = value - bench.unit[j], value, ratio / proposed
    evaluate(bench, prior)
    cost = cost_of(curves, bench.rows[0], 1.0 / sigma)
    logarithm += log(ratio * density(prior, bench.unit))
    logarithm -= 0.5 * points * log(cost + floor) if integrated else 0.5 * cost
    return where(logarithm < np.inf, logarithm, -np.inf)


@inner
def in_order(plan: Plan, theta: LaneArray) -> Mask:
    rising = repeated(0.0) == 0.0
    for a in range(1, len(plan.rising)):
        rising &= theta[plan.rising[a - 1]] <= theta[plan.rising[a]]
    return rising
