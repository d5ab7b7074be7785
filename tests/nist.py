"""NIST's nonlinear regression problems, read from their own files."""

import re
from typing import NamedTuple

import numpy as np

NAMES = [
    "Bennett5",
    "BoxBOD",
    "Chwirut1",
    "Chwirut2",
    "DanWood",
    "ENSO",
    "Eckerle4",
    "Gauss1",
    "Gauss2",
    "Gauss3",
    "Hahn1",
    "Kirby2",
    "Lanczos1",
    "Lanczos2",
    "Lanczos3",
    "MGH09",
    "MGH10",
    "MGH17",
    "Misra1a",
    "Misra1b",
    "Misra1c",
    "Misra1d",
    "Nelson",
    "Rat42",
    "Rat43",
    "Roszman1",
    "Thurber",
]


class Problem(NamedTuple):
    formula: str
    x: object
    y: np.ndarray
    starts: list
    params: dict
    stderr: dict
    rss: float


def read(folder, name):
    text = (folder / f"fitting/nist/{name}.dat").read_text()
    formula = re.search(r"^\s*(?:y|log\[y\])\s*=(.*?)\+\s*e\s*$", text, re.M | re.S)[1]
    rows = re.findall(r"^\s*(b\d)\s*=\s*(\S+)\s+(\S+)\s+(\S+)\s+(\S+)\s*$", text, re.M)
    first, second, params, stderr = ({row[0]: float(row[i]) for row in rows} for i in range(1, 5))
    y, *x = np.loadtxt(text.splitlines()[60:]).T
    return Problem(
        " ".join(formula.translate(str.maketrans("[]", "()")).split()),
        {"x1": x[0], "x2": x[1]} if name == "Nelson" else x[0],
        np.log(y) if name == "Nelson" else y,
        [first, second],
        params,
        stderr,
        float(re.search(r"Residual Sum of Squares:\s*(\S+)", text)[1]),
    )
