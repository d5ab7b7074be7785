"""probe: trains the probe's policies, and compares them on subjects that none has seen."""

from qsteer.experiments.probe.analysis import report
from qsteer.experiments.probe.comparison import check, run
from qsteer.experiments.probe.settings import ProbeSettings
from qsteer.platform.experiment import Experiment

EXPERIMENT = Experiment("probe", ProbeSettings, check, run, report)
