"""scaling: throughput against workers and nodes."""

from qsteer.experiments.scaling.analysis import report
from qsteer.experiments.scaling.sweep import ScalingSettings, check, run
from qsteer.platform.experiment import Experiment

EXPERIMENT = Experiment("scaling", ScalingSettings, check, run, report)
