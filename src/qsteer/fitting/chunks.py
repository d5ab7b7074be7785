"""Fits a large problem in chunks: on all the cores of this machine, or on a Ray cluster."""

import logging
from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from qsteer.errors import RunError
from qsteer.fitting.checkpoints import Checkpoints
from qsteer.fitting.estimates import Estimates
from qsteer.fitting.problem import Problem
from qsteer.formats.mapped import release, room_like
from qsteer.platform.threads import Threads
from qsteer.platform.workers import Shared, Workers

log = logging.getLogger(__name__)

Method = Callable[[Problem], Estimates]

# A chunk stays in the second-level cache, and takes some milliseconds.
_VALUES_PER_CHUNK, _FEWEST_CURVES = 2**17, 8
# Chunks go to a cluster in bundles, which spares the driver, if enough are left to share out.
_MOST_BUNDLED, _FEWEST_BUNDLES = 32, 4096


def fit_in_chunks(
    problem: Problem,
    method: Method,
    workers: Workers,
    dtype: Any,
    cost: int = 1,
    checkpoints: Checkpoints | None = None,
) -> Estimates:
    """`cost` says how many times slower than least squares the method is."""
    n, m = problem.y.shape
    size = max(_VALUES_PER_CHUNK // (m * cost) * problem.model.is_compiled, _FEWEST_CURVES)
    if n <= size and not workers.address:
        estimates = method(problem)
        if dtype == np.float64:
            return estimates
        return _stored(problem, estimates, slice(None), estimates.room_for(n, dtype))
    whole: list[Estimates] = []
    left = dict.fromkeys(range(0, n, size))

    def store(first: int, part: Estimates) -> Estimates:
        whole[:] = whole or [_room(problem, part.room_for(0, dtype))]
        rows = slice(first, first + len(part.theta))
        _stored(problem, part, rows, whole[0])
        for each in range(rows.start, rows.stop, size):
            left.pop(each, None)
        for array in (problem.y, *whole[0]):
            release(array)
        return Estimates._make(array[rows] for array in whole[0])

    def finish(answer: tuple[int, Estimates]) -> None:
        stored = store(*answer)
        if checkpoints:
            checkpoints.add(answer[0], stored)

    for first, part in checkpoints.finished() if checkpoints else ():
        if first % size == 0 and (len(part.theta) % size == 0 or first + len(part.theta) == n):
            store(first, part)
    if resumed := n - sum(min(size, n - first) for first in left):
        log.info("Resuming after %d of %d curves", resumed, n)
    bundled = min(max(n // (size * _FEWEST_BUNDLES), 1), _MOST_BUNDLED) if workers.address else 1
    bundles = (list(firsts) for _, firsts in groupby(left, lambda row: row // (size * bundled)))
    parts = ((each[0], problem.part(slice(each[0], each[-1] + size))) for each in bundles)
    step = partial(_fitted, workers.share(method), size)
    try:
        workers.run("Chunks of curves", [[partial(step, *each)] for each in parts], finish=finish)
    except (KeyboardInterrupt, SystemExit, RunError):
        if checkpoints:
            checkpoints.save()
        raise
    return whole[0]


def on_workers(
    problem: Problem, count: int, address: str | None, dtype: Any, method: Method, **options: Any
) -> Estimates:
    """`fit_in_chunks` on so many threads, or on so many actors of the cluster at `address`."""
    workers: Workers = Threads(count if problem.model.is_compiled else 1)
    if address:
        from qsteer.platform.actor_pool import ActorPool  # late, for the sake of a small fit

        workers = ActorPool(count, address, False)
    with workers:
        return fit_in_chunks(problem, method, workers, dtype, **options)


def _fitted(method: Shared[Method], chunk: int, first: int, part: Problem) -> tuple[int, Estimates]:
    chunks = (part.part(slice(row, row + chunk)) for row in range(0, len(part.y), chunk))
    fields = zip(*map(method.value, chunks), strict=True)
    return first, Estimates._make(map(np.concatenate, fields))


def _room(problem: Problem, empty: Estimates) -> Estimates:
    count = len(problem.y)
    return Estimates._make(
        room_like(problem.y, (count, *each.shape[1:]), each.dtype) for each in empty
    )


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
