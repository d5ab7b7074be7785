"""roa-tables: compares hyperparameter searches on recorded learning curves."""

from qsteer.experiments.roa_tables.analysis import report
from qsteer.experiments.roa_tables.races import TablesSettings, check, run
from qsteer.platform.experiment import Experiment

EXPERIMENT = Experiment("roa-tables", TablesSettings, check, run, report)
