"""Runs tasks on the threads of this process, for compiled steps that let go of Python's lock."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor

from qsteer.allotment import usable_cores
from qsteer.platform.workers import Finish, Task, Workers


class Threads(Workers):
    def __init__(self, size: int) -> None:
        self.size = size or usable_cores()

    def _work_off(self, label: str, queue: deque[Task], finish: Finish, gpu: bool) -> None:
        pool = ThreadPoolExecutor(self.size, "qsteer")
        try:
            for answers in pool.map(lambda task: [step() for step in task], queue):
                for answer in answers:
                    finish(answer)
        finally:
            pool.shutdown(cancel_futures=True)
