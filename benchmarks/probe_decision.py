"""The time that a Navigator takes between one reading and asking for the next.

Give it the folder of a `qsteer run probe`. It searches the run's test subjects, 60 moves each.
"""

import sys
import time
from pathlib import Path

import numpy as np

from qsteer.agents.probe.navigator import Navigator
from qsteer.experiments.probe.subjects import kept_subjects
from qsteer.platform.run_folder import RunFolder


def decision_seconds(navigator, subjects):
    seconds = []
    for confidence in np.nan_to_num(subjects.confidence):
        times = []

        def measure(x, y, confidence=confidence, times=times):
            times.append(time.thread_time())
            return confidence[subjects.y.searchsorted(y), subjects.x.searchsorted(x)]

        navigator.search(measure, max_moves=60)
        seconds.extend(np.diff(times))
    return seconds


def main():
    run = Path(sys.argv[1])
    subjects = kept_subjects(RunFolder(run))[1]
    print(f"{'CPU ms':<8}{'median':>8}{'99%':>8}{'longest':>9}")
    for policy in ("memory", "dqn", "gp"):
        seconds = decision_seconds(Navigator.load(run, policy), subjects)
        median, high, longest = 1e3 * np.quantile(seconds, [0.5, 0.99, 1])
        print(f"{policy:<8}{median:>8.2f}{high:>8.2f}{longest:>9.2f}")


if __name__ == "__main__":
    main()
