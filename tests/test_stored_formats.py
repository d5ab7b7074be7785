"""What earlier releases wrote must open in this one. Never write these fixtures again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qsteer
from qsteer.formats.array_file import read_arrays, read_metadata, write_arrays
from qsteer.formats.shards import read_shard
from qsteer.platform.actor_pool import ActorPool

STORED = Path(__file__).with_name("stored") / "version-1"


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(STORED, tmp_path / "stored"))


@pytest.mark.parametrize("name", sorted(path.parent.name for path in STORED.glob("*/run.json")))
def test_a_run_resumes_with_nothing_left_to_do_and_gives_its_old_results(stored, name, monkeypatch):
    monkeypatch.delattr(ActorPool, "_started")
    run = qsteer.run(stored / name / "config.toml", stored / name)
    old = pd.read_csv(STORED / name / "results.csv", keep_default_na=False, na_values="")
    pd.testing.assert_frame_equal(run.results, old)
    assert (run.path / "report.html").exists()


def test_its_samples_and_network_give_the_fits_that_they_gave(stored, without_ray):
    assert read_shard(stored / "dqmp/samples/00000.safetensors").reward.shape == (100, 27)
    shutil.rmtree(stored / "dqmp/fits")
    again = qsteer.run(stored / "dqmp/config.toml", stored / "dqmp").results
    assert again["mean"].tolist() == pytest.approx(
        pd.read_csv(STORED / "dqmp/results.csv")["mean"], rel=0.01
    )


@pytest.mark.parametrize(
    ("policy", "path"),
    [("memory", [(30, 10), (35, 5), (35, 10), (40, 5), (45, 5)]), ("dqn", [(35, 10)])],
)
def test_a_navigator_takes_the_path_that_it_took(policy, path):
    def measure(x, y):
        return 1 / (1 + (x - 20) ** 2 / 900 + (y - 30) ** 2 / 900)

    assert qsteer.Navigator.load(STORED / "probe", policy).search(measure, 4).path == path


@pytest.mark.parametrize(
    ("policy", "held", "angle", "turns", "confidence"),
    [
        ("planner", 0, 300, [-45, -45, -45], 0.957),
        ("planner", 1, 100, [-45, -45, 22.5], 0.597),
        ("planner", 2, 300, [45, 45, 45], 0.984),
        ("dqn", 0, 100, [-45, 22.5, 22.5], 1),
        ("dqn", 1, 300, [22.5, 22.5, 22.5], 0.934),
    ],
)
def test_a_recognizer_makes_the_turns_that_it_made(policy, held, angle, turns, confidence):
    def look(turn):
        nonlocal angle
        angle = (angle + turn) % 360
        pixels = np.full((8, 8, 3), 60 + angle // 3, np.uint8)
        if abs(angle - 60 - 120 * held) <= 40:
            pixels[2:6, 2:6, held] = 255
        return pixels

    seen = qsteer.Recognizer.load(STORED / "rotation", policy).recognize(look, 3)
    assert (seen.label, seen.turns) == (f"obj{held}", turns)
    assert seen.confidence == pytest.approx(confidence, abs=0.005)


def mark_as_later(path):
    header = json.loads(read_metadata(path)["qsteer"]) | {"format_version": 2}
    write_arrays(path, read_arrays(path), {"qsteer": json.dumps(header)})


@pytest.mark.parametrize(
    "name", ["objects", "classifier-0", "dqn-0-0", "memory-0-0", "outlook-0-0", "rule-0-0"]
)
def test_a_recognizers_file_of_a_later_version_is_refused_by_name(stored, name):
    mark_as_later(stored / f"rotation/models/{name}.safetensors")
    with pytest.raises(qsteer.InputError, match=f"{name}.safetensors has format version 2"):
        qsteer.Recognizer.load(stored / "rotation", "dqn" if "dqn" in name else "planner")


@pytest.mark.parametrize("name", ["population", "dqn-0"])
def test_a_policy_of_a_later_version_is_refused_by_name(stored, name):
    mark_as_later(stored / f"probe/models/{name}.safetensors")
    with pytest.raises(qsteer.InputError, match=f"{name}.safetensors has format version 2"):
        qsteer.Navigator.load(stored / "probe", "dqn")
