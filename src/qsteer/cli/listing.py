"""qsteer list"""

import typer

from qsteer.fitting.methods import METHODS
from qsteer.models.builtin import DESCRIPTIONS
from qsteer.tune_configs.catalogue import describe_presets
from qsteer.tune_configs.searches import SEARCHES


def command() -> None:
    """List the experiments, models and search methods."""
    groups = {
        "Experiments (qsteer run NAME)": describe_presets(),
        "Models (qsteer fit --model NAME)": DESCRIPTIONS,
        "Methods (qsteer fit --method NAME)": METHODS,
        "Searches (qsteer.tune_config)": {
            name: each.description for name, each in SEARCHES.items()
        },
    }
    blocks = [
        "\n".join([title, *(f"  {name:<20}{text}" for name, text in entries.items())])
        for title, entries in groups.items()
    ]
    typer.echo("\n\n".join(blocks))
