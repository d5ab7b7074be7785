"""A report: one HTML file that opens offline and leads with its finding."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import tomli_w
from jinja2 import Environment, PackageLoader

from qsteer.formats.atomic import write_text
from qsteer.formats.locations import Location
from qsteer.platform.statistics import readable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    figure: "Figure | None" = None
    table: pd.DataFrame | None = None


@dataclass(frozen=True)
class Report:
    title: str
    finding: str
    sections: Sequence[Section]
    headlines: dict[str, Any] = field(default_factory=dict)  # for summary.json


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def write_report(report: Report, path: Location, config: Mapping[str, Any] | None = None) -> None:
    environment = Environment(loader=PackageLoader("qsteer.platform", "."), autoescape=True)
    environment.filters |= {"png": _png, "cell": _cell}
    page = environment.get_template("report.html.jinja")
    write_text(path, page.render(report=report, config=tomli_w.dumps(config or {})))


def is_report(path: Path) -> bool:
    return path.is_file() and b'<meta name="generator" content="qsteer">' in path.read_bytes()


def _png(figure: "Figure") -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=130)
    return base64.b64encode(image.getvalue()).decode()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return readable(value)
    return f"{value:,}" if isinstance(value, int) else "–" if value is None else str(value)
