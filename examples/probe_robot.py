"""A robot's loop around a Navigator. The arm, the scanner and the detector here are simulated.

    qsteer run probe --out runs/probe
    python examples/probe_robot.py runs/probe

This is research software, tested on simulated grids only. Your controller must keep the contact
force, and stop the arm, by itself.
"""

import sys

import numpy as np

import qsteer
from qsteer.envs.probe_simulator import simulate_subjects

FRAMES = 5


class SimulatedRig:
    """Replace its three methods with your own."""

    def __init__(self):
        self.subject, self.rng = simulate_subjects(1, seed=2024), np.random.default_rng(0)

    def move_to(self, x_mm, y_mm):
        """From the xiphoid process: x toward the subject's left, y toward the head."""
        self.cell = np.abs(self.subject.y - y_mm).argmin(), np.abs(self.subject.x - x_mm).argmin()

    def grab_frame(self):
        return self.subject.confidence[0][self.cell]

    def detect(self, frame):
        """The detector's confidence in the valve, and 0 if it finds none. With YOLOv8:

        boxes = model(frame, classes=[MITRAL_VALVE], verbose=False)[0].boxes
        return float(boxes.conf.max()) if len(boxes) else 0.0
        """
        return float(np.clip(frame * self.rng.normal(1, 0.02), 0, 1))


def main():
    run_folder = sys.argv[1] if sys.argv[1:] else "runs/probe"
    navigator = qsteer.Navigator.load(run_folder, policy="memory")
    rig = SimulatedRig()

    def measure(x_mm, y_mm):
        rig.move_to(x_mm, y_mm)
        return [rig.detect(rig.grab_frame()) for _ in range(FRAMES)]

    found = navigator.search(measure, max_moves=40)
    rig.move_to(*found.position)  # The search ends at found.path[-1].
    share = rig.grab_frame() / rig.subject.confidence.max()
    print(f"Confidence {found.confidence:.2f} at {found.position} mm, after {found.moves} moves.")
    print(f"That is {share:.0%} of this subject's best.")


if __name__ == "__main__":
    main()
