"""Where tasks run: on a pool of Ray actors, or in this process."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

from qsteer.errors import InputError
from qsteer.platform.cluster import ray_session
from qsteer.platform.progress import progress

_RESTARTS = 3


# A step returns its result or leaves it in a file, and must be safe to run again after a fault.
Step = Callable[[], Any]
# A task's steps run one after another, as a network's epochs do. Tasks run side by side.
Task = Sequence[Step]


class Workers:
    """Runs tasks one by one in this process."""

    size = 0  # how many may work at once; 0 is one per CPU

    @contextmanager
    def released(self) -> Iterator[None]:
        """Ray is up within the block and no worker holds a CPU, so that Tune can have them all."""
        with ray_session():
            yield

    def run(
        self,
        label: str,
        tasks: Sequence[Task],
        gpu: bool = False,
        finish: Callable[[Any], None] = lambda answer: None,
    ) -> None:
        """Runs all the tasks under a progress bar; on GPUs, if `gpu` and there are any.

        `finish` gets what each step returned, in any order.
        """

        def note(answer: Any) -> None:
            finish(answer)
            advance()

        if queue := deque(task for task in tasks if task):
            with progress(label, sum(map(len, queue))) as advance:
                self._work_off(queue, note, gpu)

    def _work_off(self, queue: deque[Task], finish: Callable[[Any], None], gpu: bool) -> None:
        for step in itertools.chain(*queue):
            finish(step())


class Worker:
    """The Ray actor. It keeps compiled kernels and imports warm from one task to the next."""

    def sees(self, path: Path | None) -> bool:
        return path is None or path.exists()

    def run(self, step: Step) -> Any:
        return step()


class ActorPool(Workers):
    """Runs tasks on `size` actors, or one per CPU for 0. Ray starts when the first task comes.

    Every actor must see the file `shared`, or its results would be written where nobody looks.
    """

    def __init__(
        self, size: int, address: str | None, dashboard: bool, shared: Path | None = None
    ) -> None:
        self.size, self._shared = size, shared
        self._session = ray_session(address, size, dashboard)
        self._cleanup = ExitStack()
        self._started = False
        self._actors: dict[str, list[Any]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @contextmanager
    def released(self) -> Iterator[None]:
        self._start()
        self._dismiss()
        yield

    def _start(self) -> None:
        if not self._started:
            self._cleanup.enter_context(self._session)
            self._cleanup.callback(self._dismiss)
            self._started = True

    def _dismiss(self) -> None:
        import ray

        for handle in itertools.chain(*self._actors.values()):
            ray.kill(handle)
        self._actors = {}

    def _pool(self, gpu: bool) -> list[Any]:
        import ray

        self._start()
        resources = ray.cluster_resources()
        kind = "GPU" if gpu and resources.get("GPU", 0) >= 1 else "CPU"
        if kind not in self._actors:
            available = max(1, int(resources.get(kind, 0)))
            # The CPU actors may hold every CPU, so a GPU actor must not wait for one.
            actor = ray.remote(
                num_cpus=int(kind == "CPU"),
                num_gpus=int(kind == "GPU"),
                max_restarts=_RESTARTS,
                max_task_retries=-1,
            )(Worker)
            self._actors[kind] = [actor.remote() for _ in range(self.size or available)]
        return self._actors[kind]

    def _work_off(self, queue: deque[Task], finish: Callable[[Any], None], gpu: bool) -> None:
        import ray

        # An actor gets work once it has answered, so one that waits for a CPU holds up nothing.
        greeting = {actor.sees.remote(self._shared): actor for actor in self._pool(gpu)}
        running: dict[Any, tuple[Any, Task]] = {}
        idle = []
        while queue or running:
            finished = ray.wait([*running, *greeting])[0][0]
            try:
                answer = ray.get(finished)
            except ray.exceptions.RayTaskError as error:
                raise error.cause from error
            if finished in greeting:
                if self._shared and not answer:
                    raise InputError(
                        f"A worker cannot see {self._shared.parent}. "
                        "Give --out a folder that every node mounts at the same path."
                    )
                idle.append(greeting.pop(finished))
            else:
                actor, task = running.pop(finished)
                idle.append(actor)
                finish(answer)
                if task[1:]:
                    queue.append(task[1:])
            while idle and queue:
                actor, task = idle.pop(), queue.popleft()
                running[actor.run.remote(task[0])] = actor, task
