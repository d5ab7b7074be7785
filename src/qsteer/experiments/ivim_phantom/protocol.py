"""OSIPI's protocol: noisy copies of each tissue's curve, fitted with one prior for all tissues."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from qsteer.errors import InputError
from qsteer.fitting.fit import fit
from qsteer.formats.array_file import is_whole, read_arrays, write_arrays
from qsteer.formats.fingerprint import check_unchanged, fingerprint_of
from qsteer.formats.locations import Location
from qsteer.formats.osipi import PARAMETERS, Phantom, read_phantom
from qsteer.models.model import Model
from qsteer.platform.experiment import RepeatedSettings, read_once
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.workers import Workers
from qsteer.settings import choices

# OSIPI's default bounds. No method is told the level of the noise.
BOUNDS = {"S0": (0.7, 1.3), "f": (0, 1), "Dp": (0.005, 0.2), "D": (0, 0.005)}
METHODS: dict[str, dict[str, Any]] = {
    "lsq": {},
    "posterior": {"method": "posterior"},
    "posterior-log": {"method": "posterior", "prior": {"Dp": "log-uniform"}},
    "posterior-learned": {"method": "posterior", "prior": "learned"},
}


class PhantomSettings(RepeatedSettings):
    data: str = ""
    """A folder with OSIPI's reference_output.csv and generic.json; without it, made-up tissues."""
    snr: tuple[Annotated[float, Field(gt=0)], ...] = Field((10, 30, 50), min_length=1)
    """Signal-to-noise ratios at b = 0."""
    draws: int = Field(300, ge=20, le=100_000)
    """Noisy curves for each tissue, ratio and seed."""
    seeds: int = Field(5, ge=1)
    """Repeats with new noise."""
    methods: Annotated[tuple[str, ...], choices("method", METHODS)] = tuple(METHODS)
    """lsq, and the posterior under a uniform prior, one log-uniform in Dp, or a learned one."""


@read_once
def _phantom(settings: PhantomSettings) -> Phantom:
    if settings.data:
        return read_phantom(Path(settings.data).expanduser())
    spread = np.random.default_rng(0).uniform([0.05, -2, 4e-4], [0.7, -1, 3e-3], (20, 3))
    spread[:, 1] = 10 ** spread[:, 1]
    tissues = pd.DataFrame(spread, [f"tissue {n + 1}" for n in range(20)], PARAMETERS)
    return Phantom(np.r_[0, np.geomspace(2, 1000, 17).round()], tissues, pd.DataFrame())


def _spelt(snr: float) -> str:
    """It names files and seeds the noise, so 30 and 30.0 must be spelt alike."""
    return repr(snr).removesuffix(".0")


def _path(folder: RunFolder, snr: float, seed: int) -> Location:
    # Earlier releases wrote 30.0 unless the ratios were the default.
    path, old = (folder / f"fits/snr-{s}-{seed}.safetensors" for s in (_spelt(snr), float(snr)))
    return old if is_whole(old) and not is_whole(path) else path


def check(settings: PhantomSettings) -> int:
    published = _phantom(settings).published
    if len(published) and (unknown := set(settings.snr) - set(published["snr"])):
        known = ", ".join(f"{snr:g}" for snr in sorted(set(published["snr"])))
        raise InputError(f"OSIPI has no results at snr {min(unknown):g}. Choose from: {known}.")
    return 0


def run(settings: PhantomSettings, folder: RunFolder, workers: Workers) -> pd.DataFrame:
    phantom, seeds = _phantom(settings), settings.repeats()
    if settings.data:
        # The published results play no part in the fits, so they may change.
        parts = phantom.b_values.tobytes(), phantom.tissues.to_numpy().tobytes()
        check_unchanged(folder / "data.txt", settings.data, fingerprint_of(parts))
    paths = {(snr, seed): _path(folder, snr, seed) for snr in settings.snr for seed in seeds}
    tasks = [
        [partial(_fit_all, phantom._replace(published=None), settings, snr, seed, path)]
        for (snr, seed), path in paths.items()
        if not is_whole(path)
    ]
    workers.run("Sets of curves", tasks)
    truth = phantom.tissues.rename_axis(index="tissue", columns="parameter").stack()
    tables = [
        truth.reset_index(name="truth").assign(
            method=method, snr=snr, seed=seed, mean=mean.ravel(), sd=sd.ravel()
        )
        for (snr, seed), path in paths.items()
        for method in settings.methods
        for mean, sd in [read_arrays(path)[method]]
    ]
    if len(phantom.published):
        tables.append(phantom.published[phantom.published["snr"].isin(settings.snr)])
    results = pd.concat(tables)[
        ["method", "snr", "tissue", "parameter", "seed", "truth", "mean", "sd"]
    ]
    return results.assign(rmse=np.hypot(results["mean"] - results["truth"], results["sd"]))


def _fit_all(
    phantom: Phantom, settings: PhantomSettings, snr: float, seed: int, path: Location
) -> None:
    """Stores each method's mean and standard deviation (2, tissues, 3) over the draws."""
    theta = np.c_[np.ones(len(phantom.tissues)), phantom.tissues]
    clean = Model.of("ivim").values(phantom.b_values, theta)[:, None]
    rng = np.random.default_rng([seed, *_spelt(snr).encode()])
    # OSIPI adds Gaussian noise and then takes the magnitude.
    y = np.abs(clean + rng.normal(0, 1 / snr, (len(clean), settings.draws, clean.shape[2])))
    arrays = {}
    for method in settings.methods:
        options = METHODS[method]
        found = fit(
            "ivim", phantom.b_values, y, bounds=BOUNDS, seed=seed, workers=1, **options
        ).params
        estimates = np.stack([found[name] for name in PARAMETERS], axis=2)
        arrays[method] = np.stack([estimates.mean(axis=1), estimates.std(axis=1, ddof=1)])
    write_arrays(path, arrays)
