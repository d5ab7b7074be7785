"""The policies by name, and the files in a run's models/ folder from which they are built."""

from qsteer.agents.dqn.network import QNetwork
from qsteer.agents.probe.path_rules import DqnPolicy
from qsteer.agents.probe.search import Policy
from qsteer.formats.grids import Grids
from qsteer.formats.locations import Location
from qsteer.formats.network_file import read_header

POLICIES = ("memory", "dqn", "gp", "hill-climb", "raster")


def population_path(run: Location) -> Location:
    """The training subjects. Its header has the run's `seeds`, `rules`, `noise` and `doubt`."""
    return run / "models/population.safetensors"


def network_path(run: Location, seed: int) -> Location:
    """A trained DQN. Its header has its `start`."""
    return run / f"models/dqn-{seed}.safetensors"


def dqn_policy(path: Location, rules: str) -> DqnPolicy:
    x, y = read_header(path)["start"]
    return DqnPolicy(QNetwork.load(path), (x, y), rules)


def fitted_policy(
    name: str, subjects: Grids, seed: int = 0, noise: float = 0.0, doubt: float = 0.0
) -> Policy:
    """Any policy but dqn. They need only the training subjects."""
    from qsteer.agents.probe import baselines, memory  # late, since they load SciPy

    if name == "memory":
        return memory.MemoryPolicy(subjects, seed, doubt)
    if name == "gp":
        return baselines.GaussianProcess(subjects, noise)
    return baselines.HillClimb(subjects) if name == "hill-climb" else baselines.Raster(subjects)
