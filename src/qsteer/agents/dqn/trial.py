"""A DQN's training as a Tune trial, which a task sets up and scores."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ray import tune

from qsteer.agents.dqn.algorithm import FastDQN
from qsteer.agents.dqn.configuration import dqn_config
from qsteer.agents.dqn.module import q_network
from qsteer.agents.dqn.network import QNetwork
from qsteer.agents.dqn.task import DqnTask
from qsteer.allotment import keep_to_allotment
from qsteer.formats.array_file import is_whole
from qsteer.formats.network_file import read_header


class DqnTrial(tune.Trainable):
    """A step is an epoch. The fast DQN gives the same result whether or not it was paused.

    Give it its task with `tune.with_parameters(DqnTrial, task=task)`.
    """

    def setup(self, config: dict[str, Any], task: DqnTask) -> None:  # type: ignore[override]
        keep_to_allotment()
        # Else it announces every checkpoint, and the last announcement reaches the terminal.
        logging.getLogger("ray.train._internal.storage").setLevel(logging.WARNING)
        self._task = task
        self._build(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self._build(new_config)
        return True

    def _build(self, config: Mapping[str, Any]) -> None:
        self._recipe = recipe = self._task.recipe(config)
        rllib = dqn_config(recipe.env, recipe.env_config, recipe.settings, recipe.seed)
        self._algorithm = rllib.build_algo()

    def step(self) -> dict[str, Any]:
        if isinstance(self._algorithm, FastDQN):
            self._algorithm.restart_episodes()
        result = self._algorithm.train()
        network = q_network(self._algorithm.get_module())
        done = self.iteration + 1 >= self._recipe.settings.epochs
        scores = self._task.score(self.config, network)
        self._keep(network, scores, done)
        return {
            "steps": int(result["num_env_steps_sampled_lifetime"]),
            "return": float(result["env_runners"].get("episode_return_mean", "nan")),
            **scores,
            "done": done,  # Tune puts its own keys after this one.
        }

    def _keep(self, network: QNetwork, scores: dict[str, float], done: bool) -> None:
        path, metric = self._recipe.save_to, self._recipe.keep_best
        if not path:
            return
        if metric and self.iteration and is_whole(path):
            wanted = scores[metric] > read_header(path)["scores"][metric]
        else:
            wanted = done or bool(metric)
        if wanted:
            network.save(
                path, {**self._recipe.header, "epoch": self.iteration + 1, "scores": scores}
            )

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        self._algorithm.save_to_path(Path(checkpoint_dir))

    def load_checkpoint(self, checkpoint: Any) -> None:
        self._algorithm.restore_from_path(checkpoint)

    def cleanup(self) -> None:
        self._algorithm.stop()
