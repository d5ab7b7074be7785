"""qsteer run"""

import json
from typing import Annotated, Any

import typer

from qsteer.errors import InputError
from qsteer.platform.toml_values import parse_overrides


def command(
    context: typer.Context,
    name: Annotated[
        str, typer.Argument(metavar="NAME|FILE.toml", help="See qsteer list.", show_default=False)
    ] = "",
    settings: Annotated[
        list[str] | None,
        typer.Argument(metavar="[key=value ...]", help="Keys may be dotted, and values are TOML."),
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="The run's folder or s3:// address; by default in runs/."),
    ] = None,
    address: Annotated[str | None, typer.Option(help="A Ray cluster to join.")] = None,
    dashboard: Annotated[bool, typer.Option("--dashboard", help="Show Ray's dashboard.")] = False,
    show_help: Annotated[
        bool, typer.Option("--help", help="Show this, and after NAME its settings.")
    ] = False,
) -> None:
    """Run an experiment and write its report. The same command again resumes it."""
    if show_help:
        typer.echo(context.get_help() + (_settings_help(name) if name else ""))
        return
    if not name:
        raise InputError("Name an experiment, as in: qsteer run quickstart. See qsteer list.")
    from qsteer.experiments.launch import launch

    run = launch(name, parse_overrides(settings or ()), out, address, dashboard)
    typer.echo(f"{run.summary['finding']}\nReport: {run.path / 'report.html'}")


def _settings_help(name: str) -> str:
    from qsteer.experiments.launch import resolve

    settings = resolve(name, {})[1]
    lines = [f"\n\nSettings of {name}:"]
    for key, description in settings.help_lines():
        value = settings.model_dump(mode="json")
        for part in key.split("."):
            value = value[part]
        lines += [f"  {key}={_inline(value)}", f"      {description}"]
    return "\n".join(lines)


def _inline(value: Any) -> str:
    """A value as it would be typed."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}={_inline(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value, separators=(",", ":"))
