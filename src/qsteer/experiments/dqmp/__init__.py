"""dqmp: the paper's curve experiment, and the same with each truth drawn from the bounds."""

from qsteer.experiments.dqmp.analysis import report
from qsteer.experiments.dqmp.protocols import DqmpSettings, check, run
from qsteer.platform.experiment import Experiment

EXPERIMENT = Experiment("dqmp", DqmpSettings, check, run, report)
