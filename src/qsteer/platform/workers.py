"""What an experiment hands to its workers, and the plainest of them: this process."""

import itertools
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Generic, Self, TypeVar

# A step returns its result or leaves it in a file, and must be safe to run again after a fault.
Step = Callable[[], Any]
# A task's steps run one after another, as a network's epochs do. Tasks run side by side.
Task = Sequence[Step]
Finish = Callable[[Any], None]

T = TypeVar("T")


class Shared(Generic[T]):
    """A large `value` that many steps need. Once uploaded, it travels to each worker only once."""

    def __init__(self, value: T) -> None:
        self.value = value
        self._reference: Any = None

    def upload(self) -> None:
        import ray

        # As bytes, since Ray would make the value's arrays read-only.
        self._reference = self._reference or ray.put(ray.cloudpickle.dumps(self.value))

    def __reduce__(self) -> tuple[Any, ...]:
        return (_downloaded, (self._reference,)) if self._reference else (Shared, (self.value,))


@lru_cache(maxsize=4)
def _downloaded(reference: Any) -> Shared[Any]:
    import ray

    return Shared(pickle.loads(ray.get(reference)))


class Workers:
    """Runs tasks one by one in this process."""

    size = 0  # how many may work at once; 0 is one per CPU
    address: str | None = None  # of the cluster
    dashboard = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends what the workers started."""

    def share(self, value: T) -> Shared[T]:
        return Shared(value)

    @contextmanager
    def released(self) -> Iterator[None]:
        """Ray is up within the block and no worker holds a CPU, so that Tune can have them all."""
        from qsteer.platform.cluster import ray_session  # late, as in `run`

        with ray_session():
            yield

    def run(
        self,
        label: str,
        tasks: Sequence[Task],
        gpu: bool = False,
        finish: Finish = lambda answer: None,
    ) -> None:
        """Runs all the tasks under a progress bar; on GPUs, if `gpu` and there are any.

        `finish` gets what each step returned, in any order.
        """
        from qsteer.platform.progress import progress  # late, since a small fit needs none

        def note(answer: Any) -> None:
            finish(answer)
            advance()

        if queue := deque(task for task in tasks if task):
            with progress(label, sum(map(len, queue))) as advance:
                self._work_off(label, queue, note, gpu)

    def _work_off(self, label: str, queue: deque[Task], finish: Finish, gpu: bool) -> None:
        for step in itertools.chain(*queue):
            finish(step())
