"""Workers that are Ray actors, on an embedded Ray or a cluster."""

import itertools
import secrets
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import Any, TypeVar
from unittest.mock import patch
from weakref import WeakSet

from qsteer.formats.locations import Location
from qsteer.platform.cluster import processors, ray_session
from qsteer.platform.dispatch import Dispatch, QsteerWorker
from qsteer.platform.node_check import NodeCheck, node_check
from qsteer.platform.workers import Finish, Shared, Task, Workers

T = TypeVar("T")


class ActorPool(Workers):
    """Runs tasks on `size` actors, or one per CPU for 0. Ray starts when the first task comes.

    Every node must see the `folder`, or results would be written where nobody looks.
    """

    def __init__(
        self, size: int, address: str | None, dashboard: bool, folder: Location | None = None
    ) -> None:
        self.size, self.address, self.dashboard, self._folder = size, address, dashboard, folder
        self._cleanup = ExitStack()
        self._check: NodeCheck | None = None
        self._actors: dict[str, list[Any]] = {}
        self._shared: WeakSet[Shared[Any]] = WeakSet()

    def close(self) -> None:
        self._cleanup.close()

    def share(self, value: T) -> Shared[T]:
        self._shared.add(shared := Shared(value))
        return shared

    @contextmanager
    def released(self) -> Iterator[None]:
        self._started()
        self._dismiss()
        yield

    def _started(self) -> NodeCheck:
        if self._check:
            return self._check
        import ray
        from ray._private.ray_logging import global_worker_stdstream_dispatcher as echo

        self._cleanup.enter_context(ray_session(self.address, self.size, self.dashboard))
        # What workers print stays in Ray's own logs.
        self._cleanup.enter_context(patch.object(echo, "handlers", []))
        self._cleanup.callback(self._dismiss)
        check = self._cleanup.enter_context(node_check(self._folder))
        if self.address or len(ray.nodes()) > 1:
            check.ask_every_node()
        self._check = check
        return check

    def _dismiss(self) -> None:
        import ray

        for handle in itertools.chain(*self._actors.values()):
            ray.kill(handle)
        self._actors = {}

    @cached_property
    def _actor_class(self) -> Any:
        import ray

        return ray.remote(QsteerWorker)

    def _hire(self, kind: str, slot: int) -> Any:
        name = f"{kind} worker {slot + 1}"
        # The CPU actors may hold every CPU, so a GPU actor must not wait for one.
        needs = {"num_cpus": int(kind == "CPU"), "num_gpus": int(kind == "GPU")}
        unique = f"qsteer {name} ({secrets.token_hex(3)})"
        return self._actor_class.options(name=unique, **needs).remote(name)

    def _work_off(self, label: str, queue: deque[Task], finish: Finish, gpu: bool) -> None:
        check = self._started()
        for shared in self._shared:
            shared.upload()
        if gpu and (gpus := processors("GPU")):
            on_gpus = self._dispatch(label, "GPU", min(self.size or gpus, gpus, len(queue)), check)
            on_gpus.work_off(queue, finish, lambda: processors("GPU") > 0)
        if queue:
            wanted = min(self.size or max(1, processors("CPU")), len(queue))
            self._dispatch(label, "CPU", wanted, check).work_off(queue, finish, lambda: True)

    def _dispatch(self, label: str, kind: str, wanted: int, check: NodeCheck) -> Dispatch:
        actors, hire = self._actors.setdefault(kind, []), partial(self._hire, kind)
        actors += map(hire, range(len(actors), wanted))
        return Dispatch(label, actors, hire, check)
