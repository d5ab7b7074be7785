"""Trains each seed's classifier, and records its belief in each view it was not trained on."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from qsteer.agents.rotation.calibration import fitted_temperature, log_beliefs
from qsteer.agents.rotation.policies import classifier_path, objects_path
from qsteer.experiments.rotation.scene import Scene
from qsteer.experiments.rotation.settings import ClassifierSettings, RotationSettings
from qsteer.experiments.rotation.source import source_path
from qsteer.formats.array_file import is_whole, read_arrays
from qsteer.formats.image_set import ImageSet
from qsteer.formats.locations import Location
from qsteer.formats.network_file import read_header, read_history, write_network
from qsteer.formats.tensorboard_log import log_scalars
from qsteer.formats.tracks import VALIDATION, Tracks, load_tracks, save_tracks
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.workers import Workers

_FRAMES_AT_ONCE = 2048


def _views_path(folder: RunFolder, seed: int) -> Location:
    return folder / f"views/{seed}.safetensors"


def read_views(folder: RunFolder, seed: int, split: int | None = None, arm: int = 0) -> Tracks:
    """A seed's tracks of log beliefs: all, or those of one split and arm.

    An arm with no tracks in the split borrows the other arms'.
    """
    has_classifier = read_header(objects_path(folder.path))["has_classifier"]
    views = load_tracks(_views_path(folder, seed) if has_classifier else source_path(folder))
    if split is None:
        return views
    own = (views.split == split) & (views.arm == arm)
    return views.where(own if own.any() else views.split == split)


def record_views(settings: RotationSettings, folder: RunFolder, workers: Workers) -> None:
    tasks = []
    for seed in (
        settings.repeats() if read_header(objects_path(folder.path))["has_classifier"] else ()
    ):
        done = len(read_history(classifier_path(folder.path, seed)))
        epochs = range(done, settings.classifier.epochs)
        steps = [partial(_train_epoch, settings, folder, seed, epoch) for epoch in epochs]
        if steps or not is_whole(_views_path(folder, seed)):
            tasks.append([*steps, partial(_record, settings, folder, seed)])
    workers.run("Classifiers", tasks, gpu=True)


def _config(settings: ClassifierSettings, images: int) -> dict[str, Any]:
    return {
        "conv_layers": 3 + max(0, (settings.image_size // 32).bit_length() - 1),
        "filters": settings.filters,
        "kernel_size": 5,
        "kernel_type": "he",
        "stride": 2,
        "padding": "same",
        "activation": "relu",
        "dense_layers": 1,
        "units": 192,
        "optimizer": "adam",
        "learning_rate": 5e-3,
        "momentum": 0.9,
        "batch_size": int(np.clip(images // 32, 8, 128)),
        "epochs": settings.epochs,
    }


def _train_epoch(settings: RotationSettings, folder: RunFolder, seed: int, epoch: int) -> None:
    from qsteer.agents.cnn_training import Training
    from qsteer.agents.rotation.classifier import one_thread

    path = classifier_path(folder.path, seed)
    if len(read_history(path)) > epoch:
        return
    scene = Scene(settings, folder, seed)
    pixels, truth = scene.training(epoch)
    names = read_header(objects_path(folder.path))["names"]
    # Simulated grasps already shift the images.
    augment = "shift" if scene.source and not scene.gripper else "none"
    config = _config(settings.classifier, len(truth)) | {"augment": augment}
    with one_thread():
        training = Training(config, ImageSet(pixels, truth, pixels[:0], truth[:0], names), seed)
        if epoch:
            training.load(path)
        row = training.train_epoch()
    log_scalars(folder / f"tune/classifier-{seed}", {epoch + 1: row})
    training.save(path)


def _record(settings: RotationSettings, folder: RunFolder, seed: int) -> None:
    from qsteer.agents.device import best_device
    from qsteer.agents.rotation.classifier import Classifier

    scene, path = Scene(settings, folder, seed), classifier_path(folder.path, seed)
    tracks = scene.held_out()
    classifier = Classifier(path, best_device())
    batches = np.array_split(tracks.values, -(-len(tracks.values) // _FRAMES_AT_ONCE))
    logits = np.concatenate([classifier.logits(scene.draw(batch)) for batch in batches])
    rows = tracks.split[tracks.track] == VALIDATION
    temperature = fitted_temperature(logits[rows], tracks.truth[rows])
    write_network(path, read_arrays(path), read_header(path) | {"temperature": temperature})
    save_tracks(_views_path(folder, seed), replace(tracks, values=log_beliefs(logits, temperature)))
