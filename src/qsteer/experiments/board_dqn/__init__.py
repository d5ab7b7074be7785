"""board-dqn: a DQN learns to walk the parameter board, beside the QL walk and least squares."""

from qsteer.experiments.board_dqn.analysis import report
from qsteer.experiments.board_dqn.comparison import BoardDqnSettings, check, run
from qsteer.platform.experiment import Experiment

EXPERIMENT = Experiment("board-dqn", BoardDqnSettings, check, run, report)
