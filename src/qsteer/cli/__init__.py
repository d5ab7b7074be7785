"""The command line. Each verb parses its arguments, calls the library and prints.

The verbs import the library inside their functions, so that `--help` and `list` are quick.
"""

import errno
import gc
import logging
import sys

import typer

from qsteer.cli import fit, listing, report, run
from qsteer.errors import InputError, RunError

# Typer itself exits with 130 on Ctrl-C.
FAILED, WRONG_INPUT = 1, 2

app = typer.Typer(
    help="Experiments on Ray for searches in which every look costs something.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("list")(listing.command)
app.command("run", add_help_option=False)(run.command)
app.command("report")(report.command)
app.command("fit")(fit.command)


class _ToTerminal(logging.Handler):
    """Looks up the stream for each message, since a progress bar replaces it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        if not record.exc_info:
            sys.stderr.write(record.getMessage() + "\n")


def start() -> None:
    """The `qsteer` program. Collecting its libraries' objects would take half of a small fit."""
    gc.set_threshold(100_000, 50, 100)
    try:
        main()
    finally:
        gc.freeze()


def main() -> None:
    logger = logging.getLogger("qsteer")
    logger.setLevel(logging.INFO)
    logger.addHandler(_ToTerminal())
    try:
        app(fit.with_repeated_options(sys.argv[1:]), prog_name="qsteer")
    except (InputError, RunError, OSError) as error:
        message = " ".join(str(error).splitlines())
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            message = f"The disk is full ({message}). Make room, and the same command resumes."
        typer.echo(message, err=True)
        sys.exit(WRONG_INPUT if isinstance(error, InputError) else FAILED)
