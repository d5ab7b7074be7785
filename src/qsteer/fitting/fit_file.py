"""`qsteer fit` from end to end: reads the files, fits, and writes the folder."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from qsteer.errors import InputError
from qsteer.fitting.fit import fit
from qsteer.fitting.inputs import Inputs, read_inputs
from qsteer.fitting.output import write_estimates
from qsteer.fitting.output_folder import CHECKPOINTS, check_output, whole_output
from qsteer.fitting.result import FitResult
from qsteer.fitting.summary import summarise
from qsteer.formats.curves import Curves
from qsteer.formats.folder_lock import locked
from qsteer.formats.locations import Location
from qsteer.solver.status import Status

log = logging.getLogger(__name__)

# Single precision halves a large image's memory, but it can round away part of a fit, as it does
# the 1 - f of a share near 1. So it is used only where the memory counts.
MOST_DOUBLE_VOXELS = 500_000


def fit_file(
    inputs: Inputs,
    model: str,
    settings: Mapping[str, Any],
    out: Location,
    options: Mapping[str, Any],
) -> str:
    """Returns the report's finding. `settings` go to fit(), and `options` into the record."""
    check_output(out, inputs.data, inputs.paths)
    record: dict[str, Any] = {"options": options}
    with locked(out), whole_output(out, inputs.data, record) as folder:
        curves, result = _fitted(inputs, model, {**settings, "checkpoints": out / CHECKPOINTS})
        maps, summary = write_estimates(folder, curves, result), summarise(result, curves)
        del curves, result
        if maps:
            record |= {"maps": maps, "status": {status.name: int(status) for status in Status}}

        # Late, so that these libraries take the memory that the image has given back.
        from qsteer.fitting.report import fit_report
        from qsteer.platform.report import write_report

        report = fit_report(summary, inputs.data.name, maps)
        write_report(report, folder / "report.html")
    for name, file in maps.items():
        if file.split(".")[0] != name:
            log.info("The map of %s is %s, a name that is safe on every disk.", name, file)
    return report.finding


def _fitted(inputs: Inputs, model: str, settings: Mapping[str, Any]) -> tuple[Curves, FitResult]:
    curves, arguments = read_inputs(inputs, model)
    is_image = curves.voxels is not None and len(curves.voxels.shape) > 1
    is_large = is_image and len(curves.y) > MOST_DOUBLE_VOXELS
    dtype = np.float32 if is_large and curves.y.dtype != np.float64 else np.float64
    try:
        result = fit(model, y=curves.y, dtype=dtype, **arguments, **settings)
    except InputError as error:
        raise InputError(f"Cannot fit {inputs.data}: {error}") from None
    for note in curves.notes:
        log.info("%s", note)
    return curves, result
