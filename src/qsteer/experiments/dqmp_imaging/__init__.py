"""dqmp-imaging: the paper's maps of tissue parameters, fitted pixel by pixel."""

from qsteer.experiments.dqmp_imaging.analysis import report
from qsteer.experiments.dqmp_imaging.phantom import ImagingSettings, check, run
from qsteer.platform.experiment import Experiment

EXPERIMENT = Experiment("dqmp-imaging", ImagingSettings, check, run, report)
