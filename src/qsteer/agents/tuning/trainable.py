"""Finds out where a user's trainable can be paused without starting again."""

from typing import Any

from pyarrow.fs import FileSelector
from ray.train._internal.session import _TrainSession, get_session
from ray.tune import Trainable, register_trainable
from ray.tune.trainable import FunctionTrainable

# In a function's results: whether it asked for a checkpoint before its first report.
_READS_CHECKPOINT = "reads_checkpoint"


class UsersTrainable:
    """The trainable of a Tuner's trials. Made before the first of them gets an actor."""

    def __init__(self, controller: Any, trial: Any) -> None:
        self._controller = controller
        self._class = trial.get_trainable_cls()  # Each such call unpickles it, data and all.
        self._is_function = issubclass(self._class, FunctionTrainable)
        self._saves: bool | None = None  # of a class, once it is known
        if self._is_function:
            register_trainable(trial.trainable_name, _watched(self._class))

    def accommodate(self, trial: Any) -> None:
        """Changes those of Tune's settings that would fail it."""
        if not self._overrides("reset_config"):
            self._controller._reuse_actors = False
        if not self._overrides("save_checkpoint"):
            trial.run_metadata.checkpoint_manager.checkpoint_config.checkpoint_at_end = False

    def can_pause(self, trial: Any, result: dict[str, Any]) -> bool:
        """Whether the trial would go on from this very result."""
        if self._is_function:
            return bool(result.get("should_checkpoint") and result.get(_READS_CHECKPOINT))
        if self._saves is None:
            self._saves = self._saves_something(trial, result)
        return bool(self._saves)

    def _overrides(self, method: str) -> bool:
        return getattr(self._class, method) is not getattr(Trainable, method)

    def _saves_something(self, trial: Any, result: dict[str, Any]) -> bool | None:
        """Tries it out, since a class may have an empty `save_checkpoint` only to satisfy Tune."""
        if not (self._overrides("save_checkpoint") and self._overrides("load_checkpoint")):
            return False
        checkpoint = trial.checkpoint
        if not checkpoint and trial.checkpoint_freq != 1:  # Else Tune is about to save one itself.
            saved = self._controller._schedule_trial_save(trial, result).resolve()
            checkpoint = saved and saved.checkpoint
        if not checkpoint:
            return None
        return bool(checkpoint.filesystem.get_file_info(FileSelector(checkpoint.path, True)))


def _watched(function: Any) -> Any:
    """Tune's class for a function, with results that say whether it called `get_checkpoint`.

    The classes are local so that they travel by value: a worker need not have qsteer.
    """

    class Session(_TrainSession):
        @property
        def loaded_checkpoint(self) -> Any:
            self.was_asked = True
            return vars(self)["loaded_checkpoint"]

        @loaded_checkpoint.setter
        def loaded_checkpoint(self, checkpoint: Any) -> None:
            vars(self)["loaded_checkpoint"] = checkpoint

    class Function(function):
        def step(self) -> Any:
            session: Any = get_session()
            if starting := not session.training_started:
                session.__class__, session.was_asked = Session, False
            metrics = super().step()
            if starting:
                self._reads_checkpoint = session.was_asked
                if not session.was_asked:  # After a fault, Tune would count on from a checkpoint.
                    self._iteration = 0
            return {**metrics, _READS_CHECKPOINT: self._reads_checkpoint}

    return Function
