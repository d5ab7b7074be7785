"""Hands steps to actors, and goes on when one of them dies or a step fails."""

import logging
import time
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from qsteer.allotment import keep_to_allotment
from qsteer.errors import InputError, RunError, one_line
from qsteer.platform.node_check import NodeCheck
from qsteer.platform.workers import Finish, Step, Task

# Quick steps go to an actor several at a time, so that the driver makes about so many calls a
# second. A call that is lost must not cost too much, though.
_CALLS_PER_SECOND, _SHORTEST_CALL_SECONDS, _LONGEST_CALL_SECONDS = 20, 0.25, 10
MOST_STEPS_PER_CALL = 1000
_TRIES = 3
# So many failures have a cause that the other tasks share.
_MOST_FAILURES = 10
_SECONDS_OF_SILENCE = 60
_SECONDS_BETWEEN_LOOKS = 2

log = logging.getLogger(__name__)


class Failure(NamedTuple):
    summary: str
    details: str = ""


class QsteerWorker:
    """The Ray actor. It keeps compiled kernels and imports warm from one task to the next."""

    def __init__(self, name: str) -> None:
        self._name = name
        keep_to_allotment()

    def __repr__(self) -> str:
        return self._name

    def greet(self, check: NodeCheck) -> tuple[list[Any], float]:
        if complaint := check.complaint():
            raise InputError(complaint)
        return [], 0.0

    def run(self, steps: Sequence[Step]) -> tuple[list[Any], float]:
        """Each step's answer or `Failure`, and the seconds that they took."""
        began = time.perf_counter()
        return [_answer(step) for step in steps], time.perf_counter() - began


def _answer(step: Step) -> Any:
    try:
        return step()
    except (InputError, OSError):
        raise  # Wrong input or a full disk would stop every other step too.
    except Exception as error:
        return Failure(one_line(error), traceback.format_exc())


def steps_per_call(actors: int, step_seconds: float) -> int:
    seconds = min(max(actors / _CALLS_PER_SECOND, _SHORTEST_CALL_SECONDS), _LONGEST_CALL_SECONDS)
    return max(1, min(int(seconds / max(step_seconds, 1e-9)), MOST_STEPS_PER_CALL))


class _Call(NamedTuple):
    slot: int
    tasks: list[Task]  # none in a greeting
    deaths: int  # of the actors that had these tasks before


class Dispatch:
    """One round of tasks on `actors`, in which `hire` fills the slot of one that has died."""

    def __init__(
        self, label: str, actors: list[Any], hire: Callable[[int], Any], check: NodeCheck
    ) -> None:
        self._label, self._actors, self._hire, self._check = label, actors, hire, check
        # Ray's own wait would look at every running call each time that one ends.
        self._ended: SimpleQueue[tuple[_Call, Future[Any]]] = SimpleQueue()
        self._idle: list[int] = []
        self._again: deque[tuple[Task, int]] = deque()
        self._failures: list[Failure] = []
        self._running, self._steps_per_call = 0, 1

    def work_off(self, queue: deque[Task], finish: Finish, can_go_on: Callable[[], bool]) -> None:
        """Raises a `RunError` for the tasks that failed, once the others have ended.

        If no actor is at work and `can_go_on` says no, it returns with the rest in the `queue`.
        """
        total = len(queue)
        # An actor gets work once it has answered, so one that waits for a CPU holds up nothing.
        for slot in range(len(self._actors)):
            self._greet(slot, 0)
        while (queue or self._again or self._running) and len(self._failures) < _MOST_FAILURES:
            if not (ended := self._next_ended(can_go_on)):
                queue.extend(task for task, _ in self._again)
                break
            call, answers = ended[0], self._answers(*ended)
            good = []
            for task, answer in zip(call.tasks, answers, strict=False):
                if isinstance(answer, Failure):
                    self._fail(answer)
                    continue
                good.append(answer)
                if task[1:]:
                    queue.append(task[1:])
            while self._idle and (queue or self._again):
                self._send(self._idle.pop(), queue)
            for answer in good:
                finish(answer)
        if self._failures:
            raise RunError(
                f"{self._label}: {len(self._failures)} of {total} failed, the first with "
                f"{self._failures[0].summary}. Finished work is kept for the same command."
            )

    def _greet(self, slot: int, deaths: int) -> None:
        self._watch(_Call(slot, [], deaths), self._actors[slot].greet.remote(self._check))

    def _send(self, slot: int, queue: deque[Task]) -> None:
        if self._again:  # Alone, so that a step that kills its actor takes no other with it.
            task, deaths = self._again.popleft()
            call = _Call(slot, [task], deaths)
        else:
            size = max(1, min(self._steps_per_call, len(queue) // len(self._actors)))
            call = _Call(slot, [queue.popleft() for _ in range(size)], 0)
        run = self._actors[slot].run.options(name=self._label)
        self._watch(call, run.remote([task[0] for task in call.tasks]))
        self._running += 1

    def _watch(self, call: _Call, reference: Any) -> None:
        reference.future().add_done_callback(lambda future: self._ended.put((call, future)))

    def _next_ended(self, can_go_on: Callable[[], bool]) -> tuple[_Call, Future[Any]] | None:
        for looks in count(1):
            with suppress(Empty):
                return self._ended.get(timeout=None if self._running else _SECONDS_BETWEEN_LOOKS)
            if not can_go_on():
                break
            if looks * _SECONDS_BETWEEN_LOOKS == _SECONDS_OF_SILENCE:
                log.info("%s: waiting for the cluster to have a processor free", self._label)
        return None

    def _answers(self, call: _Call, future: Future[Any]) -> list[Any]:
        """None of them, if the call's actor was lost."""
        from ray.exceptions import RayError, RayTaskError

        self._running -= bool(call.tasks)
        try:
            answers, seconds = future.result()
        except RayTaskError as error:
            raise error.cause from error
        except RayError as error:
            self._replace(call, error)
            return []
        self._idle.append(call.slot)
        if answers:
            wanted = steps_per_call(len(self._actors), seconds / len(answers))
            self._steps_per_call = min(wanted, 4 * len(answers))
        return answers

    def _replace(self, call: _Call, error: Exception) -> None:
        """Ray could restart the actor, but its call might then wait for a CPU for ever."""
        import ray

        log.info("%s: a worker was lost, and its work goes to another", self._label)
        lost, deaths = Failure(f"a worker that died {_TRIES} times", str(error)), call.deaths + 1
        if deaths < _TRIES:
            self._again.extend((task, deaths) for task in call.tasks)
        elif call.tasks:
            self._fail(lost)
        else:
            raise RunError(f"The workers cannot start. {one_line(error)}") from error
        ray.kill(self._actors[call.slot])
        self._actors[call.slot] = self._hire(call.slot)
        self._greet(call.slot, 0 if call.tasks else deaths)
        while self._idle:  # They may have been on the same node.
            self._greet(self._idle.pop(), 0)

    def _fail(self, failure: Failure) -> None:
        log.info("%s: one failed", self._label, exc_info=RunError(failure.details))
        self._failures.append(failure)
