"""qsteer list"""

import typer

from qsteer.fitting.methods import METHODS
from qsteer.models.builtin import BUILTINS
from qsteer.tune_configs.catalogue import describe_presets


def command() -> None:
    """List the experiments, models and search methods."""
    groups = {
        "Experiments (qsteer run NAME)": describe_presets(),
        "Models (qsteer fit --model NAME)": {
            name: each.description for name, each in BUILTINS.items()
        },
        "Methods (qsteer fit --method NAME)": METHODS,
    }
    blocks = [
        "\n".join([title, *(f"  {name:<20}{text}" for name, text in entries.items())])
        for title, entries in groups.items()
    ]
    typer.echo("\n\n".join(blocks))
