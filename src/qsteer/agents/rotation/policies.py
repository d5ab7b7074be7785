"""The policies by name, and the files in a run's models/ folder from which they are built."""

from dataclasses import dataclass

from qsteer.agents.dqn.network import QNetwork
from qsteer.agents.rotation.combining import Rule, Weighted
from qsteer.agents.rotation.history import History, Policy
from qsteer.arrays import IntArray
from qsteer.envs.object_rotation import Scale, state
from qsteer.formats.locations import Location
from qsteer.formats.network_file import read_header
from qsteer.formats.tracks import load_tracks

LEARNT, FIXED = ("planner", "dqn"), ("largest", "random", "sequential")
POLICIES = (*LEARNT, *FIXED, "oracle")


@dataclass(frozen=True)
class DqnPolicy:
    network: QNetwork
    scale: Scale

    def __call__(self, history: History) -> IntArray:
        return self.network.values(state(history.views.sum(axis=1), self.scale)).argmax(axis=1)


def objects_path(run: Location) -> Location:
    """Only a header: the objects' `names`, the `arms`, the tested ones and the run's `seeds`."""
    return run / "models/objects.safetensors"


def classifier_path(run: Location, seed: int) -> Location:
    """The CNN. Once it is calibrated, its header has its `temperature`."""
    return run / f"models/classifier-{seed}.safetensors"


@dataclass(frozen=True)
class Models:
    """What was learnt with one seed for one arm, which is an index into the run's arms."""

    run: Location
    seed: int
    arm: int

    def path(self, kind: str) -> Location:
        """Of `dqn`, each `dqn-SCALE` tried, the planner's `memory` and `outlook`, or the `rule`."""
        return self.run / f"models/{kind}-{self.seed}-{self.arm}.safetensors"

    def rule(self) -> Rule:
        return Weighted(**read_header(self.path("rule"))["rule"])

    def policy(self, name: str) -> Policy:
        if name.startswith("dqn"):
            path = self.path(name)
            return DqnPolicy(QNetwork.load(path), read_header(path)["scale"])
        from qsteer.agents.rotation.planner import Planner

        return Planner(load_tracks(self.path("memory")), QNetwork.load(self.path("outlook")))
