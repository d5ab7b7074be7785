"""The proposal for the outer parameters: the uniform distribution, and Student's t components."""

from typing import NamedTuple

import numpy as np

from qsteer.arrays import FloatArray
from qsteer.models.compiling import inner, step
from qsteer.models.lanes import WIDTH, LaneArray, Lanes, at, by_lane, gathered, repeated
from qsteer.solver.posterior.bench import Bench
from qsteer.solver.posterior.plan import Plan


class Mixture(NamedTuple):
    """Its parameters are in the plan's order."""

    centres: FloatArray  # (c, k), in unit coordinates
    factors: FloatArray  # (c, k, k): Cholesky's of each precision, with reciprocals on the diagonal
    peaks: FloatArray  # (c,): the highest density
    counts: FloatArray  # (c,): of draws, with those that fell outside the bounds


@step
def empty_mixture(count: int, k: int) -> Mixture:
    return Mixture(np.zeros((count, k)), np.zeros((count, k, k)), np.zeros(count), np.zeros(count))


@inner
def add_component(mixture: Mixture, c: int, bench: Bench, plan: Plan, sigma: float) -> None:
    """Takes the bench's draw as a centre, and its last factorisation as the shape."""
    mixture.peaks[c] = plan.peak
    for a, j in enumerate(plan.order):
        mixture.centres[c, a] = at(bench.unit[j], 0)
        for b in range(a + 1):
            mixture.factors[c, a, b] = at(bench.factor[a, b], 0) * (sigma if a == b else 1 / sigma)
        mixture.peaks[c] /= mixture.factors[c, a, a] if a >= plan.inner else 1.0


@inner
def component_density(mixture: Mixture, c: int, plan: Plan, unit: LaneArray) -> Lanes:
    """Of the outer ones among the coordinates `unit`."""
    squares, size = repeated(0.0), len(plan.order)
    for a in range(plan.inner, size):
        standard = (unit[plan.order[a]] - mixture.centres[c, a]) * (1.0 / mixture.factors[c, a, a])
        for later in range(a + 1, size):
            offset = unit[plan.order[later]] - mixture.centres[c, later]
            standard += mixture.factors[c, later, a] * offset
        squares += standard * standard
    fall, found = plan.freedom / (plan.freedom + squares), repeated(mixture.peaks[c])
    for _ in range((int(plan.freedom) + size - plan.inner) // 2):
        found *= fall
    return found


@inner
def is_covered(mixture: Mixture, count: int, plan: Plan, unit: LaneArray) -> bool:
    """Whether a point lies near the centre of one of the components."""
    covered = False
    for c in range(count):
        covered |= at(component_density(mixture, c, plan, unit), 0) > 0.5 * mixture.peaks[c]
    return covered


@inner
def draw_component(
    mixture: Mixture, c: int, plan: Plan, first: int, moved: LaneArray, out: LaneArray
) -> tuple[int, int]:
    """Fills `out` (blocks, ·) with draws inside the bounds, from the plan's block `first` on.

    A row gets the unit coordinates, with the inner ones at their expected values, and after k of
    those the draw's random numbers. Returns how many were tried, and how many were kept.
    """
    size, k, kept, tried = len(plan.order), len(moved), 0, 0
    target, moves = by_lane(out), by_lane(moved)
    while kept < len(out) * WIDTH and tried < 64 * len(out) * WIDTH:
        numbers, inside = (
            plan.draws[(first + tried // WIDTH) % len(plan.draws)],
            repeated(0.0) == 0.0,
        )
        for a in range(size - 1, -1, -1):
            total = gathered(numbers[a]) if a >= plan.inner else repeated(0.0)
            for later in range(a + 1, size):
                total -= mixture.factors[c, later, a] * moved[later]
            moved[a] = total * mixture.factors[c, a, a]
            if a >= plan.inner:
                inside &= abs(mixture.centres[c, a] + moved[a] - 0.5) <= 0.5
        for lane in range(WIDTH):
            tried += kept < len(out) * WIDTH
            if at(inside, lane) and kept < len(out) * WIDTH:
                row, slot, kept = kept // WIDTH, kept % WIDTH, kept + 1
                for a in range(size):
                    unit = min(max(mixture.centres[c, a] + moves[a, lane], 0.0), 1.0)
                    target[row, plan.order[a], slot] = unit
                for a in range(size + 1):
                    target[row, k + a, slot] = numbers[a, lane]
    mixture.counts[c] = tried
    return tried, kept


@inner
def draw_uniform(plan: Plan, first: int, mode: LaneArray, out: LaneArray) -> int:
    """The same for an even cover of the outer parameters' whole range. Returns how many."""
    k, size = len(mode), len(plan.order)
    for block in range(len(out) if size > plan.inner else 0):
        numbers = plan.draws[(first + block) % len(plan.draws)]
        for j in range(k):
            out[block, j] = mode[j]
        for a in range(size + 1):
            out[block, k + a] = gathered(numbers[a])
        for a in range(plan.inner, size):
            out[block, plan.order[a]] = gathered(numbers[size + 1 + a - plan.inner])
    return len(out) * WIDTH if size > plan.inner else 0
