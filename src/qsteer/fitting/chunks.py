"""Fits a large problem in chunks: on all the cores of this machine, or on a Ray cluster."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from qsteer.fitting.estimates import Estimates
from qsteer.fitting.problem import Problem

Method = Callable[[Problem], Estimates]

# A chunk stays in the second-level cache, and takes some milliseconds.
_VALUES_PER_CHUNK, _FEWEST_CURVES = 2**17, 8
# A chunk for a cluster must also be worth its journey.
_CLUSTER_FACTOR = 8


def fit_in_chunks(
    problem: Problem, method: Method, workers: int, address: str | None, dtype: Any, cost: int = 1
) -> Estimates:
    """`cost` says how many times slower than least squares the method is."""
    n, m = problem.y.shape
    size = _VALUES_PER_CHUNK * (_CLUSTER_FACTOR if address else 1) // (m * cost)
    size = max(size, _FEWEST_CURVES) if problem.model.is_compiled else _FEWEST_CURVES
    if n <= size and not address:
        estimates = method(problem)
        if dtype == np.float64:
            return estimates
        return _stored(problem, estimates, slice(None), estimates.room_for(n, dtype))
    # Imported late, so that a small fit does not wait for them.
    from qsteer.platform.threads import Threads
    from qsteer.platform.workers import ActorPool

    whole: list[Estimates] = []

    def store(answer: tuple[slice, Estimates]) -> None:
        whole[:] = whole or [answer[1].room_for(n, dtype)]
        _stored(problem, answer[1], answer[0], whole[0])

    chunks = [slice(first, first + size) for first in range(0, n, size)]
    tasks = [[partial(_labelled, rows, method, problem.part(rows))] for rows in chunks]
    threads = Threads(workers if problem.model.is_compiled else 1)
    with ActorPool(workers, address, False) if address else nullcontext(threads) as pool:
        pool.run("Chunks of curves", tasks, finish=store)
    return whole[0]


def _labelled(rows: slice, method: Method, part: Problem) -> tuple[slice, Estimates]:
    return rows, method(part)


def _stored(problem: Problem, part: Estimates, rows: slice, whole: Estimates) -> Estimates:
    with np.errstate(over="ignore"):
        for target, source in zip(whole, part, strict=True):
            target[rows] = source
    if whole.theta.dtype != np.float64:
        # Rounding to fewer digits must not carry a parameter across its bound.
        bounds, theta = problem.part(rows), whole.theta[rows]
        outside = ((theta < bounds.low) | (theta > bounds.high)) & (bounds.low < bounds.high)
        inward = np.where(theta < bounds.low, np.inf, -np.inf).astype(theta.dtype)
        np.nextafter(theta, inward, out=theta, where=outside)
    return whole
