"""Turns the files and options of `qsteer fit` into the arguments of fit()."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from qsteer.errors import InputError
from qsteer.formats import workbook
from qsteer.formats.curves import Curves, Range
from qsteer.formats.image_curves import is_image, read_image_curves
from qsteer.formats.jpk import is_jpk, read_jpk_curves
from qsteer.formats.side_values import read_per_curve, read_per_point
from qsteer.formats.table_curves import read_table_curves
from qsteer.models.builtin import BUILTINS
from qsteer.models.formula import names, parse

_TABLE_OPTIONS = ("y", "where", "curve", "pool")


@dataclass(frozen=True)
class Inputs:
    """The options that say what to read. Each text value is a number, a column or a file."""

    data: Path
    x: str | None = None
    y: Sequence[str] = ()
    where: Mapping[str, str] = field(default_factory=dict)
    x_range: Range | None = None
    x_from_zero: bool = False
    curve: Sequence[str] = ()
    pool: bool = False
    sheet: str | None = None
    segment: str | None = None
    mask: Path | None = None
    predictors: Mapping[str, str] = field(default_factory=dict)
    sigma: Sequence[str] = ()
    start: Mapping[str, str] = field(default_factory=dict)
    fixed: Mapping[str, str] = field(default_factory=dict)

    @property
    def sources(self) -> list[str]:
        """The values that name a column or a file."""
        texts = (*self.predictors.values(), *self.sigma, *self.start.values(), *self.fixed.values())
        return [text for text in texts if _number(text) is None]

    @property
    def paths(self) -> list[Path]:
        """Everything that may be a file to read."""
        return [Path(each) for each in (self.data, self.x, self.mask, *self.sources) if each]


def read_inputs(inputs: Inputs, model: str) -> tuple[Curves, dict[str, Any]]:
    """The curves, and fit()'s `x`, `sigma`, `start` and `fixed` for them."""
    for name in BUILTINS[model].predictors[1:] if model in BUILTINS else ():
        if name not in inputs.predictors:
            raise InputError(
                f"{model} needs {name} besides {inputs.data}. "
                f"Give --predictor {name}= with a number, a column or a file."
            )
    curves = _read_curves(inputs)
    predictors = {
        name: _per_point(inputs, curves, "--predictor", name, text)
        for name, text in inputs.predictors.items()
    }
    arguments = {
        "sigma": _sigma(inputs, curves),
        "start": _per_curve(inputs, curves, "--start", inputs.start),
        "fixed": _per_curve(inputs, curves, "--fix", inputs.fixed),
    }
    if inputs.x_from_zero:
        curves = replace(curves, x=curves.x - np.fmin.reduce(curves.x, axis=-1, keepdims=True))
    main = "x" if curves.x_label in predictors else _main_predictor(model, curves.x_label)
    if main in predictors:
        raise InputError(f"{main} is the main predictor. Give it with --x, not --predictor.")
    x = {main: curves.x, **predictors} if predictors or main != "x" else curves.x
    return curves, {"x": x, **arguments}


def _main_predictor(model: str, label: str) -> str:
    """A formula without x may call it by its column's title."""
    if model in BUILTINS or label not in model:
        return "x"
    variables = names(parse(model))
    return label if label in variables and "x" not in variables else "x"


def _read_curves(inputs: Inputs) -> Curves:
    path, x, x_range = inputs.data, inputs.x, inputs.x_range
    if inputs.curve and inputs.pool:
        raise InputError("--curve parts the rows and --pool joins them. Give only one.")
    if is_image(path):
        _allow_only(inputs, "an image or array", "mask")
        return read_image_curves(path, x=x, mask=inputs.mask, x_range=x_range)
    if is_jpk(path):
        _allow_only(inputs, "JPK curves", "y", "segment")
        return read_jpk_curves(
            path, x=x, y=inputs.y, segment=inputs.segment, x_range=x_range, extras=inputs.sources
        )
    if path.suffix.lower() in workbook.SUFFIXES:
        _allow_only(inputs, "a workbook", "sheet", *_TABLE_OPTIONS)
    else:
        _allow_only(inputs, "a text table", *_TABLE_OPTIONS)
    options = {name: getattr(inputs, name) for name in ("sheet", *_TABLE_OPTIONS)}
    return read_table_curves(path, x=x, x_range=x_range, extras=inputs.sources, **options)


def _allow_only(inputs: Inputs, kind: str, *allowed: str) -> None:
    for option in ("mask", "segment", "sheet", *_TABLE_OPTIONS):
        if option not in allowed and getattr(inputs, option):
            raise InputError(
                f"{inputs.data} is read as {kind}, where --{option} does not apply. Leave it out."
            )


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _finite(option: str, text: str) -> float | None:
    if (number := _number(text)) is not None and not np.isfinite(number):
        raise InputError(f"{option} got {text!r}. Give a finite number.")
    return number


def _file(inputs: Inputs, option: str, text: str) -> Path:
    if not Path(text).is_file():
        column = "" if is_image(inputs.data) else f", a column of {inputs.data}"
        raise InputError(f"{option} got {text!r}, which is not a number{column} or a file.")
    return Path(text)


def _per_point(inputs: Inputs, curves: Curves, option: str, name: str, text: str) -> Any:
    """A number, (m,), (n, 1) or (n, m)."""
    if (number := _finite(option, text)) is not None:
        return number
    if text in curves.columns:
        values = curves.columns[text]
    else:
        values = read_per_point(_file(inputs, option, text), name, curves)
    usable = np.isfinite(values) & (values > 0 if option == "--sigma" else True)
    if usable.all():
        return values
    bad = ~usable & np.isfinite(curves.y)
    spoilt = bad.any(axis=1, keepdims=True)
    # A table can be mended by hand. In an image, single voxels get a status.
    if spoilt.all() or (spoilt.any() and not (curves.voxels and values.ndim > 1)):
        curve, point = np.argwhere(bad)[0]
        value, x = (np.broadcast_to(each, bad.shape)[curve, point] for each in (values, curves.x))
        raise InputError(
            f"{inputs.data}: {name} from {text} is {value:g} for {curves.names[curve]} at "
            f"x = {x:g}. Make it {'positive' if option == '--sigma' else 'finite'}, or drop the y."
        )
    if option == "--sigma":
        values = np.where(usable, values, 1)  # Where there is no y, any weight does.
    return np.where(spoilt, np.nan, values) if spoilt.any() else values


def _sigma(inputs: Inputs, curves: Curves) -> Any:
    """One source for all curves, or one for each --y."""
    count = len(inputs.sigma)
    if count <= 1:
        return _per_point(inputs, curves, "--sigma", "sigma", inputs.sigma[0]) if count else None
    if count != len(inputs.y):
        raise InputError(
            f"--sigma is given {count} times and --y {len(inputs.y)} times. "
            "Give --sigma once, or once for each --y."
        )
    owner = np.arange(len(curves.y))[:, None] // (len(curves.y) // count)
    sigma = np.empty(curves.y.shape)
    for i, text in enumerate(inputs.sigma):
        own = replace(curves, y=np.where(owner == i, curves.y, np.nan))
        np.copyto(sigma, _per_point(inputs, own, "--sigma", "sigma", text), where=owner == i)
    return sigma


def _per_curve(
    inputs: Inputs, curves: Curves, option: str, texts: Mapping[str, str]
) -> dict[str, Any]:
    """A number or (n,) for each parameter."""
    values: dict[str, Any] = {}
    for name, text in texts.items():
        if (number := _finite(option, text)) is not None:
            values[name] = number
        elif text in curves.columns:
            column = np.broadcast_to(curves.columns[text], curves.y.shape)
            values[name] = np.fmin.reduce(column, axis=1)
            for curve in np.flatnonzero(values[name] < np.fmax.reduce(column, axis=1))[:1]:
                raise InputError(
                    f"{inputs.data}: the column {text!r} varies within {curves.names[curve]}, "
                    f"but {option} takes one value for each curve. Use it as a --predictor."
                )
        else:
            values[name] = read_per_curve(_file(inputs, option, text), name, curves)
    return values
