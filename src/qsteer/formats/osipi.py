"""Reads the phantom and the published results of OSIPI's IVIM code collection."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from qsteer.arrays import FloatArray
from qsteer.errors import InputError
from qsteer.formats.table import read_table

PARAMETERS = ["f", "Dp", "D"]


class Phantom(NamedTuple):
    b_values: FloatArray
    tissues: pd.DataFrame  # f, Dp and D by name
    published: pd.DataFrame  # method, tissue, snr, parameter, truth, mean, sd


def read_phantom(folder: Path) -> Phantom:
    """From a folder that holds reference_output.csv and generic.json."""
    table = read_table(folder / "reference_output.csv")
    titles = [name.casefold() for name in table.names]
    numbers = ["SNR", *(name + end for name in PARAMETERS for end in ("", "_mu", "_std"))]
    for name in ("Algorithm", "Region", *numbers):
        if name.casefold() not in titles:
            raise InputError(f"{table.path} has no column {name}. Give OSIPI's own file.")
    columns = {name: table.values[:, titles.index(name.casefold())] for name in numbers}
    for name, values in columns.items():
        for row in np.flatnonzero(~np.isfinite(values)):
            raise table.error(int(row), titles.index(name.casefold()), "a number is needed.")
    method, tissue = (
        table.cells[:, titles.index(name.casefold())] for name in ("Algorithm", "Region")
    )
    method, tissue = (np.strings.strip(names.astype(str)) for names in (method, tissue))
    counts = pd.crosstab(method, tissue).stack()
    for algorithm, region in counts.index[counts != counts.max()]:
        raise InputError(
            f"{table.path} lacks rows for {algorithm!r} in {region!r}. Check the names."
        )
    case = {"method": method, "tissue": tissue, "snr": columns["SNR"]}
    published = pd.concat(
        pd.DataFrame(case | {"parameter": name, "truth": columns[name]}).assign(
            mean=columns[f"{name}_mu"], sd=columns[f"{name}_std"]
        )
        for name in PARAMETERS
    )
    tissues = published.pivot_table("truth", "tissue", "parameter", "first")[PARAMETERS]
    try:
        config = json.loads((folder / "generic.json").read_bytes())["config"]
        return Phantom(np.array(config["bvalues"], float), tissues, published)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"Cannot read config.bvalues of {folder / 'generic.json'}: {error}."
        ) from None
