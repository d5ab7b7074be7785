"""qsteer fit"""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from qsteer.errors import InputError
from qsteer.fitting.methods import METHODS
from qsteer.platform.toml_values import parse_overrides

Value = TypeVar("Value")


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def command(
    context: typer.Context,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A table with a column per curve.")],
    model: Annotated[str, _option("NAME|FORMULA", "See qsteer list, or write a formula in x.")],
    out: Annotated[Path, _option("DIR", "Where params.csv and report.html go.")],
    x: Annotated[
        str | None, _option("FILE|COLUMN", "By default the first column of numbers.")
    ] = None,
    y: Annotated[list[str] | None, _option("COLUMN", "A curve to fit; by default all.")] = None,
    where: Annotated[list[str] | None, _option("COLUMN=VALUE", "Keep only these rows.")] = None,
    x_range: Annotated[str | None, _option("LOW:HIGH", "Keep only these x.")] = None,
    x_from_zero: Annotated[
        bool, typer.Option("--x-from-zero", help="Count x from the smallest that is kept.")
    ] = False,
    method: Annotated[str, _option("|".join(METHODS), "See qsteer list.")] = "lsq",
    bounds: Annotated[list[str] | None, _option("p=LOW:HIGH", "Either end may be empty.")] = None,
    start: Annotated[
        list[str] | None, _option("p=VALUE", "By default the search is global.")
    ] = None,
    fix: Annotated[list[str] | None, _option("p=VALUE", "A parameter that is known.")] = None,
    walk: Annotated[list[str] | None, _option("KEY=VALUE", "A setting of ql or dqmp.")] = None,
    seed: Annotated[int, _option("N", "For the training of dqmp's network.")] = 0,
) -> None:
    """Fit a model to every curve of a table."""
    from qsteer.fitting.fit import fit
    from qsteer.fitting.output import check_output, write_output
    from qsteer.formats.curves import read_curves

    check_output(out, data)
    curves = read_curves(
        data,
        x=x,
        y=y or (),
        where=_named(where, "--where COLUMN=VALUE", str),
        x_range=_parsed(x_range, "--x-range LOW:HIGH", _range) if x_range else None,
    )
    result = fit(
        model,
        curves.x - curves.x.min() if x_from_zero else curves.x,
        curves.y,
        bounds=_named(bounds, "--bounds p=LOW:HIGH", _range),
        start=_named(start, "--start p=VALUE", float),
        fixed=_named(fix, "--fix p=VALUE", float),
        method=method,
        seed=seed,
        walk=parse_overrides(walk or ()),
    )
    finding = write_output(out, data, curves, result, context.params)
    typer.echo(f"{finding}\nReport: {out / 'report.html'}")


def with_repeated_options(words: list[str]) -> list[str]:
    """Spells `--bounds a=0:1 b=0:2` as `--bounds a=0:1 --bounds b=0:2`, which Typer reads."""
    spelled: list[str] = []
    for word in words:
        option = spelled[-2] if len(spelled) > 1 else ""
        if option in ("--bounds", "--start", "--fix", "--walk") and re.match(r"\w+=", word):
            spelled.append(option)
        spelled.append(word)
    return spelled


def _range(text: str) -> tuple[float, float]:
    low, high = text.split(":")
    return float(low or -math.inf), float(high or math.inf)


def _parsed(text: str, form: str, convert: Callable[[str], Value]) -> Value:
    try:
        return convert(text)
    except ValueError:
        raise InputError(f"{text!r} does not fit the form {form}.") from None


def _named(words: list[str] | None, form: str, convert: Callable[[str], Value]) -> dict[str, Value]:
    def pair(word: str) -> tuple[str, Value]:
        name, value = word.split("=", 1)
        return name.strip(), convert(value.strip())

    return dict(_parsed(word, form, pair) for word in words or ())
