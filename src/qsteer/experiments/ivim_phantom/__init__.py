"""ivim-phantom: OSIPI's test of IVIM fitting, on its tissues or on made-up ones."""

from qsteer.experiments.ivim_phantom.analysis import report
from qsteer.experiments.ivim_phantom.protocol import PhantomSettings, check, run
from qsteer.platform.experiment import Experiment

EXPERIMENT = Experiment("ivim-phantom", PhantomSettings, check, run, report)
