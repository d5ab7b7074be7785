"""The four kinds of work whose scaling is measured, each through the code that real runs use."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from qsteer.envs.board_samples import Noise, draw_truths, noisy
from qsteer.envs.board_settings import BoardSettings
from qsteer.fitting.chunks import fit_in_chunks
from qsteer.fitting.estimates import by_least_squares
from qsteer.fitting.problem import checked_problem
from qsteer.fitting.reward_pipeline import SampleSet, generate_samples
from qsteer.formats.locations import remove_tree
from qsteer.platform.actor_pool import ActorPool
from qsteer.platform.run_folder import RunFolder
from qsteer.solver.losses import SQUARES

MODEL = "exp-decay"
_STEPS_PER_FRAGMENT, _EPISODES_AT_ONCE = 100, 256
_EPOCHS = 2


class Clock(NamedTuple):
    seconds: float
    driver_seconds: float  # of this process's CPU

    @staticmethod
    def now() -> "Clock":
        return Clock(time.perf_counter(), time.process_time())

    def since(self, earlier: "Clock") -> "Clock":
        return Clock(self.seconds - earlier.seconds, self.driver_seconds - earlier.driver_seconds)


# Does about so many items of work. Returns how many it timed, and their time.
Job = Callable[[int], tuple[int, Clock]]


class Workload(NamedTuple):
    items: str
    per_worker: int  # about two seconds' work
    start: Callable[[ActorPool, RunFolder, int], AbstractContextManager[Job]]
    warms_up: bool = True  # A first job, not timed, starts the workers and compiles.


def _timed(call: Callable[[], object]) -> Clock:
    began = Clock.now()
    call()
    return Clock.now().since(began)


@contextmanager
def _generation(pool: ActorPool, folder: RunFolder, seed: int) -> Iterator[Job]:
    board, place = BoardSettings(model=MODEL).board(), folder / "samples"

    def job(count: int) -> tuple[int, Clock]:
        remove_tree(place)
        samples = SampleSet(board, Noise(0.01, 0.01), count, seed, place)
        return count, _timed(partial(generate_samples, [samples], pool))

    yield job
    remove_tree(place)


@contextmanager
def _fitting(pool: ActorPool, folder: RunFolder, seed: int) -> Iterator[Job]:
    board, rng = BoardSettings(model=MODEL).board(), np.random.default_rng(seed)
    bounds = dict(zip(board.model.parameters, zip(board.low, board.high, strict=True), strict=True))
    curves = noisy(draw_truths(board, rng, 5000)[1], 0.01, rng)

    def job(count: int) -> tuple[int, Clock]:
        y = np.resize(curves, (count, board.points))
        problem = checked_problem(MODEL, board.x.ravel(), y, bounds, {}, {}, None, SQUARES)
        return count, _timed(partial(fit_in_chunks, problem, by_least_squares, pool, np.float64))

    yield job


@contextmanager
def _sampling(pool: ActorPool, folder: RunFolder, seed: int) -> Iterator[Job]:
    from qsteer.agents.dqn.configuration import dqn_config  # late, since it loads torch
    from qsteer.agents.dqn.settings import DqnSettings
    from qsteer.envs.probe_grid import ID

    config = dqn_config(ID, {}, DqnSettings(runners=pool.size, envs=_EPISODES_AT_ONCE), seed)
    config.env_runners(rollout_fragment_length=_STEPS_PER_FRAGMENT)
    config.fault_tolerance(restart_failed_env_runners=False)  # A restart would spoil the timing.
    logging.getLogger("ray.rllib.algorithms.algorithm_config").setLevel(logging.ERROR)

    def job(count: int) -> tuple[int, Clock]:
        began, steps = Clock.now(), 0
        while steps < count:
            steps += sum(taken for taken, _ in algorithm.collect(steps))
        return steps, Clock.now().since(began)

    with pool.released():
        algorithm: Any = config.build_algo()
        try:
            yield job
        finally:
            algorithm.stop()


def _regression(config: dict[str, Any]) -> None:
    """A trial: logistic regression by gradient descent, at about a tenth of a second an epoch."""
    from ray import tune

    from qsteer.allotment import keep_to_allotment

    keep_to_allotment()
    x = np.random.default_rng(0).normal(size=(2000, 20))
    y, weights = x.sum(axis=1) > 0, np.zeros(20)
    for _ in range(_EPOCHS):
        for _ in range(4000):
            errors = 1 / (1 + np.exp(-x @ weights)) - y
            weights -= config["rate"] * (errors @ x) / len(y)
        tune.report({"error": float(np.abs(errors).mean())})


@contextmanager
def _trials(pool: ActorPool, folder: RunFolder, seed: int) -> Iterator[Job]:
    from ray import tune

    from qsteer.platform.trials import run_trials

    def job(count: int) -> tuple[int, Clock]:
        """Tune starts new actors for each search, so the first trial of each is not timed."""
        ends: list[Clock] = []

        class Watch(tune.Callback):
            def on_trial_complete(self, *_: Any, **__: Any) -> None:
                ends.append(Clock.now())

        remove_tree(folder / "tune/trials")
        space = {"rate": tune.grid_search(np.geomspace(1e-3, 0.1, pool.size + count).tolist())}
        arguments = "trials", _regression, space, tune.TuneConfig(), folder, pool
        run_trials(*arguments, reports=_EPOCHS * (pool.size + count), callbacks=[Watch()])
        return count, ends[-1].since(ends[pool.size - 1])

    yield job


WORKLOADS = {
    "generation": Workload("samples", 120_000, _generation),
    "fitting": Workload("curves", 60_000, _fitting),
    "sampling": Workload("steps", 1_500_000, _sampling),
    "trials": Workload("trials", 8, _trials, warms_up=False),
}
