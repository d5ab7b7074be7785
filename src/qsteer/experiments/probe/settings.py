"""The settings of the probe experiment."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from qsteer.agents.dqn.settings import DqnSettings
from qsteer.agents.probe.path_rules import RULES, checked_rules
from qsteer.agents.probe.policies import POLICIES
from qsteer.errors import InputError, unknown
from qsteer.platform.experiment import RepeatedSettings
from qsteer.settings import File, Settings, choices
from qsteer.tune_configs.searches import SEARCHES


def _known_search(method: str) -> str:
    if method not in SEARCHES:
        raise unknown("search", method, SEARCHES)
    return method


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise InputError(f"{list(ends)} is not [low, high]. Swap them.")
    return ends


Budget = Annotated[int, Field(ge=1, le=1000)]
Layers = Annotated[int, Field(ge=1, le=32)]
Penalty = Annotated[float, Field(gt=0)]


class TuningSettings(Settings):
    method: Annotated[str, AfterValidator(_known_search)] = "random"
    """Any search of qsteer list. With random and grid, the result is the same for any workers."""
    trials: int = Field(24, ge=0, le=100_000)
    """The budget, in full trainings. 0 takes dqn.layers, the middle m_L and the best mean cell."""
    layers: Annotated[tuple[Layers, Layers], AfterValidator(_rising)] = (1, 4)
    """The range of D, the DQN's hidden layers."""
    stop_penalty: Annotated[tuple[Penalty, Penalty], AfterValidator(_rising)] = (50, 300)
    """The range of m_L, the cost of stopping for each unit of confidence short of the best."""
    validation_share: float = Field(0.33, gt=0, lt=1)
    """The share of the training subjects on which trials are scored, and not trained."""


class ProbeSettings(RepeatedSettings):
    data: File = ""
    """A CSV or Parquet table of subject, x, y (mm) and confidence. By default, simulated ones."""
    test_data: File = ""
    """A table of other subjects to test on. Without it, test_share of data's are held out."""
    test_share: float = Field(0.25, gt=0, lt=1)
    """The share of the subjects to hold out, where there is no test_data."""
    simulated: int = Field(400, ge=2, le=10_000)
    """How many subjects to simulate, where there is no data."""
    train_subjects: int = Field(0, ge=0)
    """Train on only so many subjects, drawn at random. 0 is all."""
    seeds: int = Field(3, ge=1, le=1000)
    """Repeats of the training and the test. They share the subjects and the tuned values."""
    methods: Annotated[tuple[str, ...], choices("method", POLICIES)] = POLICIES
    """Which of memory, dqn, gp, hill-climb and raster to compare."""
    max_moves: Annotated[
        tuple[Budget, ...],
        BeforeValidator(_listed),
        Field(min_length=1),
        AfterValidator(lambda budgets: tuple(sorted(set(budgets)))),
    ] = (10, 20, 30, 40, 60)
    """The limits on a search's moves at which to compare them."""
    rules: Annotated[str, BeforeValidator(checked_rules)] = RULES
    """Which of dqn's path rules apply, as in rules=AC or rules=none."""
    noise: float = Field(0, ge=0, le=1)
    """The standard deviation of fresh noise on each reading. gp and dqn are told; memory is not."""
    doubt: float = Field(0, ge=0, lt=1)
    """memory stops early once it puts the chance of a clearly better cell at no more than this."""
    speed: float = Field(10, gt=0)
    """The probe's speed in mm/s, for the seconds of a search."""
    dwell: float = Field(1, ge=0)
    """The seconds that a reading takes."""
    attempts: int = Field(4, ge=1, le=100)
    """Trainings of the DQN for each seed. The best on the training subjects is kept."""
    tuning: TuningSettings = TuningSettings()
    dqn: DqnSettings = DqnSettings()

    @property
    def headline_moves(self) -> int:
        """The limit that the report leads with. Tuning scores it and those below it."""
        return min(self.max_moves, key=lambda moves: abs(moves - 20))
