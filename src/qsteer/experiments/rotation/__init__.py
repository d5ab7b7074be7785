"""rotation: trains a classifier and policies that turn an object, and compares the policies."""

from qsteer.experiments.rotation.analysis import report
from qsteer.experiments.rotation.comparison import run
from qsteer.experiments.rotation.settings import RotationSettings
from qsteer.experiments.rotation.source import check
from qsteer.platform.experiment import Experiment

EXPERIMENT = Experiment("rotation", RotationSettings, check, run, report)
