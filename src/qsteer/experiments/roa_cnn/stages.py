"""Each method searches on part of the images. Its winner then trains on all, and is tested once."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ray import tune

from qsteer.errors import one_line
from qsteer.experiments.roa_cnn import shapes
from qsteer.experiments.roa_cnn.settings import UNTUNED, CnnSettings
from qsteer.experiments.roa_cnn.trials import CnnTrial, Images, final_epoch
from qsteer.formats.array_file import write_arrays
from qsteer.formats.atomic import is_whole_json, write_json, write_text
from qsteer.formats.fingerprint import check_unchanged, fingerprint_of
from qsteer.formats.image_set import ImageSet, read_image_set
from qsteer.formats.locations import Location, remove_tree
from qsteer.formats.network_file import read_history
from qsteer.platform.cluster import processors
from qsteer.platform.experiment import read_once
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.trials import remove_checkpoints, reports_of, run_trials
from qsteer.platform.workers import Workers
from qsteer.tune_configs.searches import tune_config

# A trial has its "config", whether it is "finished", and a list for each of these.
Trial = dict[str, Any]
_CURVES = ["training_iteration", "accuracy", "loss", "ended_at"]


def search_file(folder: RunFolder, method: str, seed: int) -> Location:
    return folder / f"searches/{method}-{seed}.json"


def model_file(folder: RunFolder, method: str, seed: int) -> Location:
    return folder / f"models/{method}-{seed}.safetensors"


def read_search(folder: RunFolder, method: str, seed: int) -> list[Trial]:
    return json.loads(search_file(folder, method, seed).read_bytes())


def _failures_file(folder: RunFolder, method: str, seed: int) -> Location:
    return folder / f"searches/{method}-{seed}-failures.json"


def read_failures(folder: RunFolder, method: str, seed: int) -> list[str]:
    """The error of each of the search's trials that crashed on every try."""
    path = _failures_file(folder, method, seed)
    return json.loads(path.read_bytes()) if path.exists() else []


def winner(trials: list[Trial]) -> Trial:
    """The most accurate of the fully trained. The loss breaks a tie."""
    return max(
        trials,
        key=lambda each: (
            each["finished"],
            each["accuracy"][-1],
            -np.nan_to_num(each["loss"][-1], nan=np.inf),
        ),
    )


@read_once
def _image_set(settings: CnnSettings) -> ImageSet:
    data, side = settings.data, settings.image_size
    return read_image_set(Path(data).expanduser(), side) if data else shapes.generate()


def check(settings: CnnSettings) -> int:
    images = _image_set(settings)
    return images.x_train.nbytes + images.x_test.nbytes


def run(settings: CnnSettings, folder: RunFolder, workers: Workers) -> pd.DataFrame:
    images = _share(settings, folder)
    cases = [
        (method, seed) for seed in settings.repeats() for method in (UNTUNED, *settings.methods)
    ]
    for method, seed in cases:
        if not is_whole_json(search_file(folder, method, seed)):
            _search(settings, images, method, seed, folder, workers)

    finals = []
    for method, seed in cases:
        config, path = (
            winner(read_search(folder, method, seed))["config"],
            model_file(folder, method, seed),
        )
        epochs = range(len(read_history(path)) + 1, config["epochs"] + 1)
        train = partial(
            final_epoch, config, images, seed, path, folder / f"tune/winners/{method}-{seed}"
        )
        finals.append([partial(train, epoch) for epoch in epochs])
    workers.run("Training the winners", finals, gpu=True)
    remove_tree(images.path.parent)
    return pd.DataFrame([_row(folder, method, seed) for method, seed in cases])


def _share(settings: CnnSettings, folder: RunFolder) -> Images:
    images = _image_set(settings)
    arrays = {
        name: np.ascontiguousarray(each) for name, each in vars(images).items() if name != "classes"
    }
    fingerprint = fingerprint_of(each.data for each in arrays.values())
    check_unchanged(folder / "data.txt", settings.data, fingerprint)
    write_arrays(path := folder / "samples/images.safetensors", arrays)
    return Images(path, tuple(images.classes), fingerprint)


def _search(
    settings: CnnSettings,
    images: Images,
    method: str,
    seed: int,
    folder: RunFolder,
    workers: Workers,
) -> None:
    space, config, name = settings.untuned(), tune.TuneConfig(), f"{method}-{seed}"
    if method != UNTUNED:
        space = settings.space()
        config = tune_config(
            method,
            metric="accuracy",
            mode="max",
            max_epochs=settings.epochs,
            budget_epochs=settings.budget,
            seed=seed,
            max_concurrent_trials=settings.concurrent_trials or None,
        )
    part = images.for_search(settings.search_images, settings.validation_images, seed)
    with workers.released():
        trainable = tune.with_resources(
            tune.with_parameters(CnnTrial, images=part, seed=seed),
            {"cpu": 1, "gpu": min(processors("GPU"), 1)},
        )
        results: Any = run_trials(
            name,
            trainable,
            space,
            config,
            folder,
            workers,
            reports=settings.epochs if method == UNTUNED else settings.budget,
            tolerate_errors=method != UNTUNED,
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        )
    trials = [_trial(each) for each in results if each.metrics and "accuracy" in each.metrics]
    if results.errors:
        write_json(
            _failures_file(folder, method, seed), [one_line(each) for each in results.errors]
        )
    write_text(search_file(folder, method, seed), json.dumps(trials))
    remove_checkpoints(name, folder)


def _trial(result: Any) -> Trial:
    finished = result.metrics["training_iteration"] >= result.config["epochs"]
    return {"config": result.config, "finished": finished} | reports_of(result)[_CURVES].to_dict(
        "list"
    )


def _row(folder: RunFolder, method: str, seed: int) -> dict[str, Any]:
    trials, test = (
        read_search(folder, method, seed),
        read_history(model_file(folder, method, seed))[-1],
    )
    best = winner(trials)
    return {
        "method": method,
        "seed": seed,
        "test_accuracy": test["accuracy"],
        "test_loss": test["loss"],
        "validation_accuracy": best["accuracy"][-1],
        "trials": len(trials),
        "epochs_spent": sum(each["training_iteration"][-1] for each in trials),
    } | best["config"]
