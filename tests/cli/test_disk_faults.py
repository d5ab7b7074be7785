"""A disk that fills, and two commands that are given one folder."""

import json
import sys

import numpy as np
import pytest

import qsteer
from qsteer.fitting import checkpoints
from qsteer.formats.folder_lock import locked
from qsteer.platform.run_folder import RunFolder
from running import in_own_mounts, run_process
from small_runs import write_curves

FILLING = """
import json, pathlib, sys, qsteer.cli
from qsteer.fitting.reward_pipeline import SampleSet
from qsteer.platform.actor_pool import ActorPool, Workers
ActorPool._work_off, write, filler = Workers._work_off, SampleSet.write, pathlib.Path("disk/filler")

def fill_first(samples, index):
    if index == 1:
        filler.write_bytes(bytes(2**25))

def run():
    try:
        qsteer.cli.main()
    except SystemExit as ending:
        return ending.code, sorted(path.name for path in pathlib.Path("disk/run/samples").iterdir())

def write_on_a_full_disk(samples, index):
    try:
        fill_first(samples, index)
    except OSError:
        pass
    write(samples, index)

sys.argv[1:] = "run drn-data model=harmonic samples=20000 --out disk/run".split()
sys.stderr = sys.stdout
SampleSet.write = write_on_a_full_disk
full = run()
SampleSet.write = write
filler.unlink()
print(json.dumps([full, run()]))
"""


def test_a_full_disk_gets_one_line_and_the_run_resumes_once_there_is_room(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    printed = run_process([*in_own_mounts(disk, "32m"), sys.executable, "-c", FILLING], tmp_path)
    shards = ["00000.safetensors", "00001.safetensors"]
    assert json.loads(printed.splitlines()[-1]) == [[1, shards[:1]], [0, shards]]
    assert printed.startswith("The disk is full") and "Traceback" not in printed
    assert "Sample shards: 1 in" in printed


def test_a_second_fit_cannot_use_the_folder_at_the_same_time(command, tmp_path):
    write_curves(tmp_path / "curves.npy", 3)
    with locked(tmp_path / "out"):
        code, _, errors = command(
            "fit", "curves.npy", "--x", "curves.txt", "--model", "t2", "--out", "out"
        )
    assert (code, errors.startswith("Another run is using")) == (2, True)


@pytest.mark.parametrize(
    "change", ["nothing", "a torn file", "a point", "the model", "their roles", "a bound"]
)
def test_a_fit_takes_up_only_whole_checkpoints_of_the_same_fit(
    tmp_path, monkeypatch, caplog, change
):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    write_curves(tmp_path / "curves.npy", 3000)
    x, y = np.loadtxt(tmp_path / "curves.txt"), np.load(tmp_path / "curves.npy")
    options = {"model": lambda x, a, b: a * np.exp(-x / b), "x": x, "y": y, "workers": 1}
    qsteer.fit(**options, checkpoints=tmp_path / "kept")
    if change == "a torn file":
        file = min(tmp_path.glob("kept/*"))
        file.write_bytes(file.read_bytes()[:-1])
    elif change == "a point":
        y[-1, -1] += 0.1
    elif change == "the model":
        options["model"] = lambda x, a, b: a * np.exp(-2 * x / b)
    elif change == "their roles":
        options["model"] = lambda x, a, b: b * np.exp(-x / a)
    elif change == "a bound":
        options["bounds"] = {"b": (1, 30)}
    with caplog.at_level("INFO", "qsteer"):
        again = qsteer.fit(**options, checkpoints=tmp_path / "kept")
    np.testing.assert_array_equal(again.theta, qsteer.fit(**options).theta)
    resumed = {"nothing": ["3000"], "a torn file": ["1690"]}.get(change, [])
    assert [line.split()[2] for line in caplog.messages if "Resuming" in line] == resumed


def test_a_job_resumes_from_another_copy_of_its_working_directory(tmp_path):
    def config(session, name):
        return {
            "experiment": "probe",
            "data": f"/{session}/runtime_resources/working_dir_files/pkg_{session}/{name}",
        }

    folder = RunFolder(tmp_path)
    with folder.claimed(config(1, "a.csv")):
        pass
    folder.check(config(2, "a.csv"), 0)
    with pytest.raises(qsteer.InputError, match=r"data was './a.csv', now './b.csv'"):
        folder.check(config(2, "b.csv"), 0)
