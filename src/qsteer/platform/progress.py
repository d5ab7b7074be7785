"""Progress bars with an estimate of the time left. They appear on a terminal only."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

log = logging.getLogger(__name__)

# Epochs can be minutes apart, and the estimate needs two of them in view.
_SECONDS_IN_ESTIMATE = 3600.0


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Yields a function to call after each of `total` pieces of work."""
    console, began = Console(stderr=True), time.perf_counter()
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("left"),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        speed_estimate_period=_SECONDS_IN_ESTIMATE,
    ) as bar:
        task = bar.add_task(label, total=total)
        bar.advance(task, 0)  # lets the first finished piece give an estimate
        yield lambda: bar.advance(task)
    log.info("%s: %d in %.1f s", label, total, time.perf_counter() - began)
