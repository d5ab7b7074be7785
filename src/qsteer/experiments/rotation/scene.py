"""Where a seed's images come from: the simulator, or the user's own with or without a gripper."""

import numpy as np

from qsteer.arrays import IntArray
from qsteer.envs.gripper import draw_grasps, grasped
from qsteer.envs.toys import draw_toys, toy_tracks
from qsteer.experiments.rotation.settings import RotationSettings
from qsteer.experiments.rotation.source import source_path
from qsteer.formats.image_pixels import Pixels
from qsteer.formats.network_file import read_header
from qsteer.formats.tracks import TRAIN, Tracks, load_tracks
from qsteer.platform.run_folder import RunFolder

# An epoch draws on so many grasps that few of its frames share one. With fewer, the classifier
# would tell the objects apart by their grasps' lighting.
_TRAINING_GRASPS = 64
_MOST_TRAINING_FRAMES = 10**6
_MOST_PASSES = 10
_BARE = 0.1  # of the training grasps show no gripper, so that a plain photograph works too


class Scene:
    def __init__(self, settings: RotationSettings, folder: RunFolder, seed: int) -> None:
        self.settings, self.seed = settings, seed
        self.source = load_tracks(source_path(folder)) if settings.data else None
        self.gripper = bool(self.source and read_header(source_path(folder))["gripper"])

    def held_out(self) -> Tracks:
        """The validation and test tracks, whose values `draw` takes."""
        grasps = np.array([0, self.settings.validation_grasps, self.settings.test_grasps])
        return self._tracks(grasps, np.random.default_rng([self.seed, 0]))

    def training(self, epoch: int) -> tuple[Pixels, IntArray]:
        """An epoch's images and labels. Every object is drawn as often as any other."""
        rng, frames = np.random.default_rng([self.seed, 1, epoch]), 1
        if self.source:
            frames = int(np.sum(self.source.split[self.source.track] == TRAIN))
        grasps = np.clip(_MOST_TRAINING_FRAMES // frames, 1, _TRAINING_GRASPS)
        tracks = self._tracks(np.array([grasps, 0, 0]), rng, _BARE)
        truth = tracks.truth
        count = min(self.settings.classifier.epoch_images, _MOST_PASSES * len(truth))
        shares = 1 / np.bincount(truth)[truth]
        rows = rng.choice(len(truth), count, p=shares / shares.sum())
        return self.draw(tracks.values[rows]), truth[rows]

    def _tracks(self, grasps: IntArray, rng: np.random.Generator, bare: float = 0) -> Tracks:
        if not self.source:
            return toy_tracks(grasps, rng)
        counts = grasps[self.source.split]
        return (
            grasped(self.source, counts, rng, bare)
            if self.gripper
            else self.source.where(counts > 0)
        )

    def draw(self, values: np.ndarray, side: int | None = None) -> Pixels:
        """Only the simulator can draw at another `side` than the classifier's."""
        if not self.source:
            return draw_toys(values, side or self.settings.classifier.image_size)
        return draw_grasps(self.source.values, values) if self.gripper else values
