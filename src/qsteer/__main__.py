"""`python -m qsteer` is the `qsteer` command."""

from qsteer.cli import start

start()
