"""qsteer fit"""

import json
import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from qsteer.errors import InputError
from qsteer.fitting.methods import LOSSES, METHODS, NOISES, PRIORS
from qsteer.platform.toml_values import parse_overrides

Value = TypeVar("Value")
Words = list[str] | None

_SOURCE = "VALUE|COLUMN|FILE"
_TAKE_SEVERAL = ("--bounds", "--start", "--fix", "--predictor", "--prior", "--where", "--walk")


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


def command(
    context: typer.Context,
    data: Annotated[
        Path,
        typer.Argument(
            metavar="DATA", help="A table or workbook, a .npy array, a NIfTI series or JPK curves."
        ),
    ],
    model: Annotated[str, _option("NAME|FORMULA", "See qsteer list, or write a formula in x.")],
    out: Annotated[str, _option("DIR", "Where params.csv or the maps go, with report.html.")],
    x: Annotated[
        str | None,
        _option("FILE|COLUMN", "By default a table's first numbers, or the .bval beside a scan."),
    ] = None,
    y: Annotated[Words, _option("COLUMN", "A curve to fit; by default all.")] = None,
    curve: Annotated[Words, _option("COLUMN", "What names the curves of a long table.")] = None,
    pool: Annotated[bool, _flag("--pool", "Do not split a table's rows into curves.")] = False,
    where: Annotated[Words, _option("COLUMN=VALUE", "Keep only these rows.")] = None,
    sheet: Annotated[str | None, _option("NAME", "A workbook's sheet.")] = None,
    mask: Annotated[Path | None, _option("FILE", "Fit only where this is not zero.")] = None,
    segment: Annotated[
        str | None, _option("NAME", "Of JPK curves: baseline, approach, hold, retract or all.")
    ] = None,
    x_range: Annotated[str | None, _option("LOW:HIGH", "Keep only these x.")] = None,
    x_from_zero: Annotated[
        bool, _flag("--x-from-zero", "Count x from each curve's smallest that is kept.")
    ] = False,
    predictor: Annotated[
        Words, _option(f"NAME={_SOURCE}", "A predictor besides x, such as ca or TR.")
    ] = None,
    sigma: Annotated[
        Words, _option(_SOURCE, "The noise's standard deviation: once, or once for each --y.")
    ] = None,
    bounds: Annotated[Words, _option("p=LOW:HIGH", "Either end may be empty.")] = None,
    start: Annotated[Words, _option(f"p={_SOURCE}", "By default the search is global.")] = None,
    fix: Annotated[Words, _option(f"p={_SOURCE}", "A parameter that is known.")] = None,
    method: Annotated[str, _option("|".join(METHODS), "See qsteer list.")] = "lsq",
    loss: Annotated[str, _option("|".join(LOSSES), "How residuals are scored.")] = "squares",
    noise: Annotated[str, _option("|".join(NOISES), "The noise's distribution.")] = "gaussian",
    prior: Annotated[
        Words, _option("NAME|p=NAME", f"For all parameters or for one: {', '.join(PRIORS)}.")
    ] = None,
    walk: Annotated[Words, _option("KEY=VALUE", "A setting of ql or dqmp.")] = None,
    seed: Annotated[int, _option("N", "For the methods that draw random numbers.")] = 0,
    workers: Annotated[int, _option("N", "How many cores to use; 0 is all.")] = 0,
    address: Annotated[str | None, _option("ADDRESS", "A Ray cluster to fit on.")] = None,
) -> None:
    """Fit a model to every curve of a table, or every voxel of an image."""
    from qsteer.fitting.fit_file import fit_file
    from qsteer.fitting.inputs import Inputs
    from qsteer.formats.locations import location

    inputs = Inputs(
        data,
        x=x,
        y=y or (),
        where=_named(where, "--where COLUMN=VALUE", str),
        x_range=_parsed(x_range, "--x-range LOW:HIGH", _range) if x_range else None,
        x_from_zero=x_from_zero,
        curve=curve or (),
        pool=pool,
        sheet=sheet,
        segment=segment,
        mask=mask,
        predictors=_named(predictor, f"--predictor NAME={_SOURCE}", str),
        sigma=sigma or (),
        start=_named(start, f"--start p={_SOURCE}", str),
        fixed=_named(fix, f"--fix p={_SOURCE}", str),
    )
    settings = {
        "bounds": _named(bounds, "--bounds p=LOW:HIGH", _range),
        "method": method,
        "loss": loss,
        "noise": noise,
        "prior": _prior(prior or ["uniform"]),
        "seed": seed,
        "walk": parse_overrides(walk or ()),
        "workers": workers,
        "address": address or os.environ.get("RAY_ADDRESS"),
    }
    options = json.loads(json.dumps(context.params, default=str))
    finding = fit_file(inputs, model, settings, folder := location(out), options)
    typer.echo(f"{finding}\nReport: {folder / 'report.html'}")


def with_repeated_options(words: list[str]) -> list[str]:
    """Spells `--bounds a=0:1 b=0:2` as `--bounds a=0:1 --bounds b=0:2`, which Typer reads."""
    spelled: list[str] = []
    for word in words:
        option = spelled[-2] if len(spelled) > 1 else ""
        if option in _TAKE_SEVERAL and re.match(r"\w+=", word):
            spelled.append(option)
        spelled.append(word)
    return spelled


def _prior(words: list[str]) -> str | dict[str, str]:
    if len(words) == 1 and "=" not in words[0]:
        return words[0]
    return _named(words, "--prior p=NAME, which several priors need", str)


def _range(text: str) -> tuple[float, float]:
    low, high = text.split(":")
    return float(low or -math.inf), float(high or math.inf)


def _parsed(text: str, form: str, convert: Callable[[str], Value]) -> Value:
    try:
        return convert(text)
    except ValueError:
        raise InputError(f"{text!r} does not fit the form {form}.") from None


def _named(words: Words, form: str, convert: Callable[[str], Value]) -> dict[str, Value]:
    def pair(word: str) -> tuple[str, Value]:
        name, value = word.split("=", 1)
        return name.strip(), convert(value.strip())

    named: dict[str, Value] = {}
    for name, value in (_parsed(word, form, pair) for word in words or ()):
        if named.setdefault(name, value) is not value:
            raise InputError(f"{form.split()[0]} names {name} twice. Give it once.")
    return named
