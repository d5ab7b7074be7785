"""A report that sets several finished runs side by side."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from qsteer.platform.report import Report, Section
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.statistics import Estimate
from qsteer.platform.toml_values import differing_keys, flattened


def compare(folders: Sequence[RunFolder]) -> Report:
    names = [str(folder.path) for folder in folders]
    configs = [folder.config() for folder in folders]
    summaries = [json.loads((folder / "summary.json").read_bytes()) for folder in folders]
    findings = pd.DataFrame({"run": names, "finding": [each.pop("finding") for each in summaries]})
    figures = [flattened(_with_estimates(summary)) for summary in summaries]
    changed = differing_keys(*configs)

    def table(
        heading: str, keys: Sequence[str], columns: Sequence[Mapping[str, Any]]
    ) -> pd.DataFrame:
        rows = [[key, *(column.get(key) for column in columns)] for key in keys]
        return pd.DataFrame(rows, columns=[heading, *names], dtype=object)

    return Report(
        f"{len(folders)} runs compared",
        f"These runs differ in {', '.join(changed)}."
        if changed
        else "These runs have the same settings.",
        [
            Section("Findings", "What each run's own report leads with.", table=findings),
            Section(
                "Headline figures",
                "Brackets hold 95% confidence intervals.",
                table=table("figure", list({key: 0 for each in figures for key in each}), figures),
            ),
            Section(
                "Settings that differ",
                "All others are the same.",
                table=table("setting", changed, [flattened(config) for config in configs]),
            ),
        ],
    )


def _with_estimates(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if tuple(value) == Estimate._fields:
        return Estimate(*(float("nan") if end is None else end for end in value.values()))
    return {key: _with_estimates(inner) for key, inner in value.items()}
