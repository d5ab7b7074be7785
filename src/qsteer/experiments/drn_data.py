"""drn-data: only generates the reward network's samples."""

import numpy as np
import pandas as pd
from pydantic import Field

from qsteer.envs.board_samples import Noise, draw_truths
from qsteer.envs.board_settings import BoardSettings
from qsteer.fitting.reward_pipeline import SampleSet, bytes_needed, generate_samples
from qsteer.formats.array_file import is_whole
from qsteer.formats.locations import file_sizes
from qsteer.formats.shards import read_shard
from qsteer.platform.experiment import Experiment, RunSettings
from qsteer.platform.figures import COLOURS, panels
from qsteer.platform.report import Report, Section, counted
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.workers import Workers


class DrnDataSettings(RunSettings, BoardSettings):
    samples: int = Field(100_000, ge=1)
    """How many pairs of a truth and a guess to write."""
    noise: float = Field(0.01, ge=0)
    """The noise's standard deviation, as a share of each curve's peak."""


def _samples(settings: DrnDataSettings, folder: RunFolder) -> SampleSet:
    noise = Noise(settings.noise, settings.noise)
    return SampleSet(settings.board(), noise, settings.samples, settings.seed, folder / "samples")


def check(settings: DrnDataSettings) -> int:
    draw_truths(settings.board(), np.random.default_rng(0), 1)
    return bytes_needed(settings.board(), settings.samples)


def run(settings: DrnDataSettings, folder: RunFolder, workers: Workers) -> pd.DataFrame:
    samples = _samples(settings, folder)
    generate_samples([samples], workers)
    sizes = file_sizes(samples.folder)
    rows = [
        (settings.model, settings.seed, index, samples.size_of(index), sizes[path.name])
        for index, path in enumerate(samples.shards)
    ]
    return pd.DataFrame(rows, columns=["model", "seed", "shard", "samples", "bytes"])


def report(settings: DrnDataSettings, folder: RunFolder, results: pd.DataFrame) -> Report:
    board, (count, size) = settings.board(), map(int, results[["samples", "bytes"]].sum())
    sections = []
    if is_whole(first := _samples(settings, folder).shards[0]):
        shard = read_shard(first)
        distance = np.linalg.norm((shard.guess - shard.truth) * board.per_range, axis=1)
        quantities = {
            "distance from guess to truth\n(bounds' widths, log₁₀)": np.log10(distance + 1e-6),
            "mean absolute residual\n(curve's peaks, log₁₀)": np.log10(
                np.abs(shard.residual).mean(axis=1) + 1e-12
            ),
            "global reward for staying": shard.reward[:, 3**board.k // 2],
        }
        figure, axes = panels(3)
        for panel, (label, values) in zip(axes, quantities.items(), strict=True):
            panel.hist(values, bins=50, color=COLOURS[0], histtype="stepfilled")
            panel.set(xlabel=label, ylabel="samples")
        text = "Guesses lie anywhere, near the truth, or along the valley of good fits."
        sections.append(Section(f"The first {len(distance):,} samples", text, figure))
    return Report(
        "Samples for the reward network",
        f"The run wrote {counted(count, 'sample')} of {settings.model}, each with the rewards of "
        f"{3**board.k:,} moves, in {counted(len(results), 'shard')} and {size / 1e9:.3g} GB.",
        sections,
        {"samples": count, "shards": len(results), "bytes": size},
    )


EXPERIMENT = Experiment("drn-data", DrnDataSettings, check, run, report)
