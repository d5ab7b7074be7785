"""A robot's camera loop around a Recognizer. The wrist and the camera here are simulated.

qsteer run rotation --out runs/rotation
python examples/camera_loop.py runs/rotation
"""

import sys

import numpy as np

import qsteer
from qsteer.envs.toys import NAMES, draw_toys, toy_tracks


class SimulatedRobot:
    """Replace its two methods with your own."""

    def __init__(self, rng):
        tracks = toy_tracks(np.array([1]), rng)
        frame = rng.integers(len(tracks.track))
        self.holding, self.wrist = NAMES[tracks.truth[frame]], tracks.angle[frame]
        self.scene = tracks.values[frame]

    def turn_wrist(self, degrees):
        """From where it is now. Keeping to the joint's limits is your job."""
        reached = np.clip(self.wrist + degrees, 0, 180)
        self.scene[1] += reached - self.wrist
        self.wrist = reached

    def grab_frame(self):
        """RGB bytes, framed like the training images. With OpenCV, which gives BGR:

        return cv2.cvtColor(camera.read()[1], cv2.COLOR_BGR2RGB)[top:bottom, left:right]
        """
        return draw_toys(self.scene[None], 128)[0]


def main():
    recognizer = qsteer.Recognizer.load(sys.argv[1] if sys.argv[1:] else "runs/rotation")
    rng = np.random.default_rng(2024)
    for _ in range(5):
        robot = SimulatedRobot(rng)

        def look(degrees, robot=robot):
            robot.turn_wrist(degrees)
            return robot.grab_frame()

        seen = recognizer.recognize(look, moves=5, confidence=0.95)
        turns = ", ".join(f"{turn:+.0f}" for turn in seen.turns) or "none"
        print(f"Holding {robot.holding}, saw {seen.label} ({seen.confidence:.0%}). Turns: {turns}")


if __name__ == "__main__":
    main()
