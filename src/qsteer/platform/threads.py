"""Runs tasks on the threads of this process, for compiled steps that let go of Python's lock."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from qsteer.platform.workers import Task, Workers


def usable_cores() -> int:
    """Those that this process may run on, which in a container can be far fewer than there are."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


class Threads(Workers):
    def __init__(self, size: int) -> None:
        self.size = size or usable_cores()

    def _work_off(self, queue: deque[Task], finish: Callable[[Any], None], gpu: bool) -> None:
        pool = ThreadPoolExecutor(self.size, "qsteer")
        try:
            for answers in pool.map(lambda task: [step() for step in task], queue):
                for answer in answers:
                    finish(answer)
        finally:
            pool.shutdown(cancel_futures=True)
