"""roa-cnn: the paper's experiment, in which each search tunes a CNN on real training."""

from qsteer.experiments.roa_cnn.analysis import report
from qsteer.experiments.roa_cnn.settings import CnnSettings
from qsteer.experiments.roa_cnn.stages import check, run
from qsteer.platform.experiment import Experiment

EXPERIMENT = Experiment("roa-cnn", CnnSettings, check, run, report)
