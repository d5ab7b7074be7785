"""What earlier releases wrote must open in this one. Never write these fixtures again."""

import json
import shutil
from pathlib import Path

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


@pytest.mark.parametrize("name", sorted(path.name for path in STORED.iterdir()))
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


@pytest.mark.parametrize("name", ["population", "dqn-0"])
def test_a_policy_of_a_later_version_is_refused_by_name(stored, name):
    path = stored / f"probe/models/{name}.safetensors"
    header = json.loads(read_metadata(path)["qsteer"]) | {"format_version": 2}
    write_arrays(path, read_arrays(path), {"qsteer": json.dumps(header)})
    with pytest.raises(qsteer.InputError, match=f"{name}.safetensors has format version 2"):
        qsteer.Navigator.load(stored / "probe", "dqn")
