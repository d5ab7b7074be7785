"""qsteer report"""

from pathlib import Path
from typing import Annotated

import typer


def command(
    folders: Annotated[list[str], typer.Argument(metavar="DIR [DIR ...]", help="Run folders.")],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="Where a comparison of several runs goes.")
    ] = Path("comparison.html"),
) -> None:
    """Rebuild a run's report, or compare several runs."""
    from qsteer.experiments.launch import rebuild_report

    typer.echo(f"Report: {rebuild_report(folders, out)}")
