"""The folder that `qsteer fit` writes."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qsteer.errors import InputError
from qsteer.fitting.report import fit_report
from qsteer.fitting.result import FitResult
from qsteer.formats.atomic import write_json
from qsteer.formats.curves import Curves
from qsteer.formats.output_folder import check_owned
from qsteer.formats.table_writer import write_table
from qsteer.platform.report import write_report

_RECORD = "fit.json"


def check_output(out: Path, data: Path) -> None:
    """Refuses a folder that holds anything but an earlier fit of the same file."""
    if not check_owned(out, _RECORD):
        return
    try:
        earlier = json.loads((out / _RECORD).read_bytes())["data"]
    except (ValueError, KeyError, TypeError):
        earlier = "something else"
    if earlier != str(data.resolve()):
        raise InputError(f"{out} already holds a fit of {earlier}. Choose another --out.")


def write_output(
    out: Path, data: Path, curves: Curves, result: FitResult, options: Mapping[str, Any]
) -> str:
    """Writes params.csv, report.html and a record of the options. Returns the report's finding."""
    write_json(out / _RECORD, {**options, "data": str(data.resolve()), "out": str(out)})
    write_table(result.to_frame().assign(curve=curves.names), out / "params.csv")
    report = fit_report(result, data.name, curves.names, curves.x_label)
    write_report(report, out / "report.html")
    return report.finding
