"""Who is trained on and who is tested on. No subject is both."""

from pathlib import Path

import numpy as np

from qsteer.agents.probe.policies import population_path
from qsteer.envs.probe_simulator import simulate_subjects
from qsteer.errors import InputError
from qsteer.experiments.probe.settings import ProbeSettings
from qsteer.formats.array_file import is_whole
from qsteer.formats.grids import Grids, load_grids, on_one_grid, plain_name, read_grids, save_grids
from qsteer.formats.locations import Location
from qsteer.platform.experiment import read_once
from qsteer.platform.run_folder import RunFolder


def split(subjects: Grids, share: float, rng: np.random.Generator) -> tuple[Grids, Grids]:
    """The rest, and about this `share` of them; at least one of each. Copies stay together."""
    twin_of = np.unique(_fingerprints(subjects), return_inverse=True)[1]
    distinct = twin_of.max() + 1
    held = rng.permutation(distinct)[twin_of] < np.clip(round(share * distinct), 1, distinct - 1)
    return subjects[np.flatnonzero(~held)], subjects[np.flatnonzero(held)]


@read_once
def training_and_test(settings: ProbeSettings) -> tuple[Grids, Grids]:
    rng = np.random.default_rng(settings.seed)
    if settings.data:
        training = read_grids(Path(settings.data))
    else:
        training = simulate_subjects(settings.simulated, settings.seed)
    if len(set(_fingerprints(training))) < 2:
        copies = " (and copies of it)" if len(training) > 1 else ""
        raise InputError(
            f"{settings.data} has a single subject, {training.names[0]!r}{copies}. Give at least "
            "two, since a policy is never scored on a subject that it was trained on."
        )
    if settings.test_data:
        test = read_grids(Path(settings.test_data))
        training, test = on_one_grid(training, test, settings.test_data)
        _refuse_shared(training, test, settings)
    else:
        training, test = split(training, settings.test_share, rng)
    if settings.train_subjects > len(training):
        raise InputError(
            f"train_subjects={settings.train_subjects}, but there are only {len(training)} to "
            "train on. Lower it, or give 0 for all."
        )
    chosen = rng.permutation(len(training))[: settings.train_subjects or None]
    return training[np.sort(chosen)], test


def _fingerprints(subjects: Grids) -> np.ndarray:
    return np.array([one.tobytes() for one in np.nan_to_num(subjects.maps + 0, nan=-1)], object)


def _refuse_shared(training: Grids, test: Grids, settings: ProbeSettings) -> None:
    names, maps = (
        set(map(plain_name, training.names)),
        dict(zip(_fingerprints(training), training.names, strict=True)),
    )
    for name, fingerprint in zip(test.names, _fingerprints(test), strict=True):
        if (named := plain_name(name) in names) or fingerprint in maps:
            twin = "" if named else f", as {maps[fingerprint]!r}"
            raise InputError(
                f"Subject {name!r} of {settings.test_data} is also a training subject{twin}. "
                "Remove it from one table, or rename it if it is someone else."
            )


def _paths(folder: RunFolder) -> tuple[Location, Location]:
    return population_path(folder.path), folder / "searches/subjects.safetensors"


def keep_subjects(settings: ProbeSettings, folder: RunFolder) -> None:
    """Copies them into the folder, and refuses to resume on tables that have changed since."""
    header = settings.model_dump(include={"rules", "noise", "doubt"})
    for path, subjects in zip(_paths(folder), training_and_test(settings), strict=True):
        if not is_whole(path):
            save_grids(path, subjects, header | {"seeds": list(settings.repeats())})
        elif not _same(load_grids(path), subjects):
            raise InputError(
                f"The subjects have changed since the run in {folder.path} began. Restore the "
                "tables to resume it, or choose another --out."
            )


def _same(old: Grids, new: Grids) -> bool:
    pairs = (old.x, new.x), (old.y, new.y), (old.confidence, new.confidence)
    return old.names == new.names and all(np.array_equal(*pair, equal_nan=True) for pair in pairs)


def kept_subjects(folder: RunFolder) -> tuple[Grids, Grids]:
    training, test = map(load_grids, _paths(folder))
    return training, test
