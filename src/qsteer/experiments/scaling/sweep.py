"""Times each workload on each layout of workers, with fixed work and with work in proportion."""

import json
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated, Any

import pandas as pd
from pydantic import Field

from qsteer.allotment import usable_cores
from qsteer.experiments.scaling.layouts import Layout, layouts, node_cpus, only
from qsteer.experiments.scaling.workloads import WORKLOADS
from qsteer.formats.atomic import is_whole_json, write_json
from qsteer.platform.actor_pool import ActorPool
from qsteer.platform.cluster import ray_session
from qsteer.platform.experiment import RepeatedSettings
from qsteer.platform.local_cluster import local_cluster
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.workers import Workers
from qsteer.settings import choices

log = logging.getLogger(__name__)


class ScalingSettings(RepeatedSettings):
    workers: int = Field(0, ge=0, le=10_000)
    """The most workers to time; 0 is one per CPU. Counts double from 1 up to it."""
    workloads: Annotated[tuple[str, ...], choices("workload", WORKLOADS)] = tuple(WORKLOADS)
    """Which kinds of work to time."""
    nodes: int = Field(2, ge=1, le=64)
    """How many nodes to start on this machine. A cluster's own are used instead."""
    size: float = Field(1.0, gt=0, le=1000)
    """Scales the work, of which each worker has about two seconds."""
    seeds: int = Field(3, ge=1, le=1000)
    """Repeats of each timing."""


def check(settings: ScalingSettings) -> int:
    return 0


@contextmanager
def _cluster(settings: ScalingSettings, workers: Workers) -> Iterator[int]:
    """Ray, on the given cluster or on local nodes. Yields the most workers to time."""
    import ray

    with ExitStack() as stack:
        cores = 0
        if not (workers.address or ray.is_initialized()):
            # Each node may use all the cores, since no layout uses more than that in all.
            cores = settings.workers or usable_cores()
            nodes = stack.enter_context(local_cluster([cores] * settings.nodes, workers.dashboard))
            stack.enter_context(ray_session(nodes.address, dashboard=workers.dashboard))
        stack.enter_context(workers.released())
        stack.callback(workers.close)
        cpus = sum(node_cpus().values())
        yield min(cores or settings.workers or cpus, cpus)


def run(settings: ScalingSettings, folder: RunFolder, workers: Workers) -> pd.DataFrame:
    with _cluster(settings, workers) as most:
        sweeps = layouts(list(node_cpus().values()), most)
        timings = {
            (name, layout): _timings(settings, folder, name, layout, most)
            for name in settings.workloads
            for layout in {layout: 0 for sweep in sweeps.values() for layout in sweep}
        }
    return pd.DataFrame(
        {"workload": name, "against": against, "scaling": scaling}
        | {"nodes": len(layout), "workers": sum(layout)}
        | row
        for name in settings.workloads
        for against, sweep in sweeps.items()
        for scaling in ("strong", "weak")
        for layout in sweep
        for row in timings[name, layout][str(most if scaling == "strong" else sum(layout))]
    )


def _timings(
    settings: ScalingSettings, folder: RunFolder, name: str, layout: Layout, most: int
) -> dict[str, list[dict[str, Any]]]:
    """A row for each repeat, by the number of workers whose share of work was done."""
    count, workload = sum(layout), WORKLOADS[name]
    path = folder / f"timings/{name}-{count}-of-{most}-on-{len(layout)}.json"
    if not is_whole_json(path):
        share = max(1, round(workload.per_worker * settings.size))
        rows: dict[int, list[dict[str, Any]]] = {count: [], most: []}
        with (
            only(layout, node_cpus()),
            ActorPool(count, None, False) as pool,
            workload.start(pool, folder, settings.seed) as job,
        ):
            if workload.warms_up:
                job(share * count)
            for shares in rows:
                for seed in settings.repeats():
                    items, clock = job(share * shares)
                    rows[shares].append({"seed": seed, "items": items} | clock._asdict())
        write_json(path, rows)
        log.info("Timed %s with workers=%d, nodes=%d", name, count, len(layout))
    return json.loads(path.read_bytes())
