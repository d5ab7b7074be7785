"""The driver's CPU time for each task, and from it an estimate of its load with many workers.

The real tasks and answers travel, in calls as large as so many workers would get, but the two
actors here skip the work. The network and Ray's control store are not part of the estimate.
"""

import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from qsteer.envs.board_samples import Noise, draw_truths, noisy
from qsteer.envs.board_settings import BoardSettings
from qsteer.fitting import chunks
from qsteer.fitting.estimates import by_least_squares
from qsteer.fitting.posterior import at_level
from qsteer.fitting.problem import checked_problem
from qsteer.fitting.reward_pipeline import SampleSet, generate_samples
from qsteer.platform import dispatch
from qsteer.platform.actor_pool import ActorPool
from qsteer.platform.workers import Workers
from qsteer.solver.losses import SQUARES
from qsteer.solver.posterior.prior import Prior
from timing import best_time, cpu_timed

SHARDS, BUNDLES = 5000, 20


class Skipped(SampleSet):
    def write(self, index):
        pass


def generation(board, pool, folder):
    """The seconds of one task, how many there are, and a function that sends them all."""
    noise = Noise(0.01, 0.01)
    seconds = best_time(SampleSet(board, noise, 10_000, 0, folder / "one").write, 0)
    samples = Skipped(board, noise, SHARDS * 10_000, 0, folder)
    return seconds, SHARDS, partial(generate_samples, [samples], pool)


def fitting(board, pool, folder, method=by_least_squares, cost=1):
    rng = np.random.default_rng(0)
    size = chunks._MOST_BUNDLED * (chunks._VALUES_PER_CHUNK // (board.points * cost))
    curves = noisy(draw_truths(board, rng, 2000)[1], 0.01, rng)
    y = np.resize(curves, (BUNDLES * cost * size, board.points))
    bounds = dict(zip(board.model.parameters, zip(board.low, board.high, strict=True), strict=True))
    problem = checked_problem(board.model.name, board.x.ravel(), y, bounds, {}, {}, None, SQUARES)
    fit = partial(chunks.fit_in_chunks, dtype=np.float64, cost=cost)
    bundle = partial(fit, problem.part(slice(size)), method, Workers())
    empty = bundle().room_for(0, float)

    def send():
        # As a fit of so many curves that its bundles are full.
        with patch.object(chunks, "_FEWEST_BUNDLES", 1), patch.object(pool, "address", "local"):
            fit(problem, lambda part: empty.room_for(len(part.y), float), pool)

    return best_time(bundle, repeats=2), BUNDLES * cost, send


def posterior(board, pool, folder):
    prior = Prior.even(np.zeros(len(board.low), bool))
    return at_level(partial(fitting, board, pool, folder), prior, 0, 0.95)


def row(work, model, pool, folder):
    seconds, tasks, send = work(BoardSettings(model=model).board(), pool, folder)
    send()
    cells = {"work": f"{work.__name__}, {model}", "task (ms)": 1e3 * seconds}
    for workers in (64, 1000):
        size = dispatch.steps_per_call(workers, seconds)
        with patch.object(dispatch, "steps_per_call", lambda *_, size=size: size):
            cost = min(cpu_timed(send)[0] for _ in range(3)) / tasks
        cells[f"driver (ms), {workers}"] = 1e3 * cost
        cells[f"load (%), {workers}"] = 100 * workers * cost / seconds
    return cells | {"full at (workers)": seconds / cost}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ActorPool(2, None, False) as pool:
        cases = [
            (work, model)
            for work in (generation, fitting, posterior)
            for model in ("harmonic", "exp-decay")
        ]
        print(
            pd.DataFrame(row(*case, pool, Path(scratch)) for case in cases)
            .round(3)
            .to_string(index=False)
        )
