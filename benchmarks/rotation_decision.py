"""The time that a Recognizer takes between getting an image and asking for the next turn.

Give it the folder of a `qsteer run rotation` on images. It plays 200 test episodes of 5 moves, with
the frames enlarged to a camera's 640 × 480, so resizing and the classifier are included.
"""

import sys
import time

import numpy as np
from PIL import Image

import qsteer
from qsteer.envs.turning import Rails, turn_all
from qsteer.experiments.launch import resolve
from qsteer.experiments.rotation.scene import Scene
from qsteer.formats.locations import location
from qsteer.formats.tracks import TEST
from qsteer.platform.run_folder import RunFolder


class Camera:
    def __init__(self, scene, tracks, frame):
        self.scene, self.tracks, self.times = scene, tracks, []
        self.track, self.position = tracks.track[[frame]], tracks.angle[[frame]]

    def look(self, turn):
        self.times.append(time.thread_time())
        rails = Rails.of(self.tracks)
        self.position, frame = turn_all(rails, self.track, self.position, np.array([turn]))
        small = self.scene.draw(self.tracks.values[frame])[0]
        image = np.asarray(Image.fromarray(small).resize((640, 480)))
        self.times.append(time.thread_time())
        return image


def main():
    folder = RunFolder(location(sys.argv[1]))
    settings = resolve(str(folder / "config.toml"), {})[1]
    scene = Scene(settings, folder, settings.seed)
    tracks = scene.held_out()
    tracks = tracks.where(tracks.split == TEST)
    print(f"{'CPU ms':<8}{'median':>8}{'99%':>8}{'longest':>9}")
    for policy in ("planner", "dqn"):
        recognizer, seconds = qsteer.Recognizer.load(folder.path, policy), []
        for frame in np.random.default_rng(0).integers(len(tracks.track), size=200):
            camera = Camera(scene, tracks, frame)
            recognizer.recognize(camera.look, moves=5)
            seconds.extend(np.diff(camera.times)[1::2])
        median, high, longest = 1e3 * np.quantile(seconds, [0.5, 0.99, 1])
        print(f"{policy:<8}{median:>8.2f}{high:>8.2f}{longest:>9.2f}")


if __name__ == "__main__":
    main()
