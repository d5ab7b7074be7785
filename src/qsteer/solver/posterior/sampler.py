"""Incremental mixture importance sampling (Raftery and Bao, 2010) of one curve after another.

It starts from the uniform distribution and a component at each mode. Every further round centres a
new component on the draw with the highest weight, which is where the proposal falls shortest.
"""

from typing import NamedTuple

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.models.compiling import inner, outer, step
from qsteer.models.kernel_call import Kernel
from qsteer.models.lanes import WIDTH, LaneArray, at, by_lane, lane_array, repeated, where
from qsteer.models.vector_math import exp
from qsteer.solver.batch import Batch
from qsteer.solver.linear_algebra import lane_maximum, lane_sum
from qsteer.solver.posterior.bench import Bench, empty_bench, factorise, gain, noise_level, prepare
from qsteer.solver.posterior.completion import complete, in_order
from qsteer.solver.posterior.mixture import (
    Mixture,
    add_component,
    component_density,
    draw_component,
    draw_uniform,
    empty_mixture,
    is_covered,
)
from qsteer.solver.posterior.plan import Plan
from qsteer.solver.posterior.prior import Prior
from qsteer.solver.posterior.summary import Summaries, summarise

# With this many independent draws, the mean's own error adds at most 0.4% to the RMSE.
ENOUGH = 128.0
_BLOCKS_PER_ROUND, _MOST_BLOCKS = 6, 4096
_FEWEST_ROUNDS, _MOST_COMPONENTS = 3, 192


class _Draws(NamedTuple):
    """A row for each block of eight."""

    unit: LaneArray  # (blocks, 2k + 1): see draw_component
    theta: LaneArray  # (blocks, k)
    logarithm: LaneArray  # of the posterior's density over that of the inner proposal
    proposed: LaneArray  # the density of the whole mixture, times its number of draws
    weight: LaneArray


@step
def _empty_draws(k: int) -> _Draws:
    unit, theta = lane_array((_MOST_BLOCKS, 2 * k + 1)), lane_array((_MOST_BLOCKS, k))
    single = lane_array((3, _MOST_BLOCKS))
    return _Draws(unit, theta, single[0], single[1], single[2])


@outer
def sample_all(
    kernels: tuple[Kernel, Kernel],
    batch: Batch,
    plan: Plan,
    prior: Prior,
    modes: FloatArray,
    variances: FloatArray,
    places: FloatArray,
    summaries: Summaries,
) -> None:
    """Samples with the Jacobian and values kernels.

    `modes` (n, r, k) are in unit coordinates, and `variances` are those of the weighted noise.
    `places` (n,), from 0 to 1, say where in the plan's random numbers each curve begins.
    """
    k = modes.shape[2]
    bench, draws = empty_bench(kernels[0], kernels[1], batch), _empty_draws(k)
    mixture = empty_mixture(_MOST_COMPONENTS, k)
    for index in range(len(modes)):
        known = modes[index]
        if not (
            places[index] >= 0 and prepare(bench, batch, index, prior, known[0], variances[index])
        ):
            continue
        used, sigma = int(places[index] * len(plan.draws)), noise_level(bench)
        blocks = uniform = components = rounds = heaviest = mode = 0
        ordered, effective = True, 0.0
        while components < _MOST_COMPONENTS and blocks < _MOST_BLOCKS:
            at_mode = mode < len(known) and known[mode, 0] >= 0.0
            if not at_mode and rounds >= _FEWEST_ROUNDS and effective >= ENOUGH:
                break
            for j in range(k):
                found = by_lane(draws.unit)[heaviest // WIDTH, j, heaviest % WIDTH]
                bench.unit[j] = known[mode * at_mode, j] if at_mode or not effective else found
            mode, rounds = mode + at_mode, rounds + (not at_mode)
            if at_mode and is_covered(mixture, components, plan, bench.unit):
                continue
            if not components:
                # With next to no prior, the gain is the score test's of the bounds.
                factorise(bench, plan, prior, len(plan.order), repeated(1e-9 * sigma * sigma))
                summaries.beyond[index] = at(gain(bench, len(plan.order)), 0) / sigma**2
            factorise(bench, plan, prior, len(plan.order), repeated(sigma * sigma))
            add_component(mixture, components, bench, plan, sigma)
            if not components:
                ordered = at(in_order(plan, bench.theta), 0)
                uniform = draw_uniform(plan, used, bench.unit, draws.unit[:_BLOCKS_PER_ROUND])
            first = blocks if components else uniform // WIDTH
            end = min(first + max(_BLOCKS_PER_ROUND, blocks // 24), _MOST_BLOCKS)
            room, used = draws.unit[first:end], used + first * (not components)
            tried, kept = draw_component(mixture, components, plan, used, bench.moved, room)
            used, components = used + (tried + WIDTH - 1) // WIDTH, components + 1
            _update_proposed(mixture, components, uniform, plan, draws, blocks, end)
            _complete_blocks(bench, plan, prior, ordered, draws, blocks, end)
            for missing in range(first * WIDTH + kept, end * WIDTH):
                by_lane(draws.logarithm)[missing // WIDTH, missing % WIDTH] = -np.inf
            blocks = end
            effective, heaviest = _weigh(draws, blocks)
        summaries.effective[index] = effective
        summarise(draws.theta[:blocks], draws.weight[:blocks], summaries, index)


@inner
def _update_proposed(
    mixture: Mixture, count: int, uniform: int, plan: Plan, draws: _Draws, new: int, end: int
) -> None:
    """Adds the latest component's density to the old blocks, and gives the new ones all of them."""
    for block in range(end):
        total = draws.proposed[block] if block < new else repeated(uniform)
        for c in range(count - 1 if block < new else 0, count):
            total += mixture.counts[c] * component_density(mixture, c, plan, draws.unit[block])
        draws.proposed[block] = total


@inner
def _complete_blocks(
    bench: Bench, plan: Plan, prior: Prior, ordered: bool, draws: _Draws, first: int, end: int
) -> None:
    k = len(bench.unit)
    for block in range(first, end):
        for j in range(k):
            bench.unit[j] = draws.unit[block, j]
        logarithm = complete(bench, plan, prior, draws.unit[block, k:])
        allowed = in_order(plan, bench.theta) | (not ordered)
        draws.logarithm[block] = where(allowed, logarithm, -np.inf)
        for j in range(k):
            draws.unit[block, j], draws.theta[block, j] = bench.unit[j], bench.theta[j]


@inner
def _weigh(draws: _Draws, blocks: int) -> tuple[float, int]:
    """Sets the weights. Returns how many independent draws they are worth, and the heaviest."""
    highest, total, squares = repeated(-np.inf), repeated(0.0), repeated(0.0)
    for block in range(blocks):
        highest = max(highest, draws.logarithm[block])
    top, heaviest, which = lane_maximum(highest), repeated(0.0), repeated(0.0)
    for block in range(blocks):
        weight = exp(draws.logarithm[block] - top) / draws.proposed[block]
        weight = draws.weight[block] = where(weight > 0.0, weight, 0.0)
        total, squares = total + weight, squares + weight * weight
        which, heaviest = where(weight > heaviest, block, which), max(heaviest, weight)
    lane = 0
    for other in range(WIDTH):
        lane = other if at(heaviest, other) > at(heaviest, lane) else lane
    effective = lane_sum(total) ** 2 / lane_sum(squares)
    return effective if effective > 0.0 else 0.0, int(at(which, lane)) * WIDTH + lane
