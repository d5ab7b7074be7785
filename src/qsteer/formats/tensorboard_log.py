"""Curves for TensorBoard, from training and searches that do not run under Tune."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from qsteer.formats.atomic import write_bytes
from qsteer.formats.locations import Location


def log_scalars(folder: Location, rows: Mapping[int, Mapping[str, float]]) -> None:
    """Adds named values, by step, to the run `folder`. Logging a step again replaces it."""
    from tensorboardX import SummaryWriter  # late, since it takes a second to load

    with tempfile.TemporaryDirectory() as scratch:
        with SummaryWriter(scratch) as writer:
            for step, row in rows.items():
                for name, value in row.items():
                    writer.add_scalar(name, value, step)
        (events,) = Path(scratch).iterdir()
        # TensorBoard reads a folder's files in the order of their names.
        write_bytes(folder / f"events.out.tfevents.{min(rows):010d}", events.read_bytes())
