"""probe and board-dqn, which share one Ray here."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import qsteer
from qsteer import InputError
from qsteer.agents.probe.navigator import Navigator
from qsteer.agents.probe.policies import POLICIES
from qsteer.envs.chest import Chest
from qsteer.envs.probe_simulator import simulate_subjects
from qsteer.experiments.probe.analysis import percent
from qsteer.experiments.probe.searches import Searches
from qsteer.experiments.probe.settings import ProbeSettings
from qsteer.experiments.probe.subjects import kept_subjects, training_and_test
from qsteer.formats.array_file import read_arrays
from qsteer.formats.network_file import read_header
from qsteer.platform.actor_pool import ActorPool
from qsteer.platform.cluster import ray_session
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.workers import Workers
from running import run_python

SMALL = {
    "seeds": 1,
    "attempts": 2,
    "max_moves": [5, 15],
    "tuning": {"trials": 2},
    "dqn": {"epochs": 2, "epoch_steps": 3000, "warm_up": 500, "envs": 64},
}


def write(subjects, path):
    index = pd.MultiIndex.from_product(
        [subjects.names, subjects.y, subjects.x], names=["subject", "y", "x"]
    )
    pd.DataFrame({"confidence": subjects.confidence.ravel()}, index).dropna().to_csv(path)
    return str(path)


@pytest.fixture(scope="module")
def one_ray():
    with ray_session(cpus=1), pytest.MonkeyPatch.context() as patch:
        patch.setattr(ActorPool, "_work_off", Workers._work_off)
        yield


@pytest.fixture(scope="module")
def probe(one_ray, tmp_path_factory):
    folder, subjects = tmp_path_factory.mktemp("probe"), simulate_subjects(16)
    subjects.confidence[:, 14, :7] = subjects.confidence[::2, 15:17, 6:8] = np.nan
    subjects = type(subjects)(
        tuple(f"<b>$_{i}$" for i in range(16)), subjects.x, subjects.y, subjects.confidence
    )
    return qsteer.run("probe", out=folder / "run", data=write(subjects, folder / "a.csv"), **SMALL)


def test_the_probe_run_compares_every_policy_on_other_subjects(probe):
    columns = ["method", "seed", "max_moves", "success", "confidence_loss", "moves", "seconds"]
    assert list(probe.results.columns) == columns
    assert probe.results["method"].tolist() == np.repeat(POLICIES, 2).tolist()
    assert (probe.results["moves"] <= probe.results["max_moves"]).all()
    training, test = kept_subjects(RunFolder(probe.path))
    assert (len(test), len({*training.names, *test.names})) == (4, 16)
    for path in probe.path.glob("searches/*-0.safetensors"):
        paths = read_arrays(path)["paths"]
        assert not np.isnan(test.maps[np.arange(4)[:, None], paths][paths >= 0]).any()
    trials = json.loads((probe.path / "tuning.json").read_text())
    assert len(trials) == 2 and trials[0]["score"] >= trials[1]["score"]
    kept = read_header(probe.path / "models/dqn-0.safetensors")["scores"]["score"]
    scores = pd.read_csv(probe.path / "training.csv")["score"]
    assert len(scores) == 4 and kept == pytest.approx(scores.max())
    page = (probe.path / "report.html").read_text()
    assert "What each path rule adds" in page and "Paths: dqn" in page and "<b>" not in page


@pytest.mark.parametrize("policy", ["memory", "dqn"])
def test_a_navigator_from_the_models_alone_repeats_the_runs_own_search(probe, policy, tmp_path):
    shutil.copytree(probe.path / "models", tmp_path / "models")
    subject, navigator = (
        kept_subjects(RunFolder(probe.path))[1][:1],
        Navigator.load(tmp_path, policy),
    )
    cells = dict(zip(map(tuple, navigator.chest.positions), subject.maps[0], strict=True))
    holes = [cell for cell, value in cells.items() if np.isnan(value)]
    found = navigator.search(lambda x, y: cells[x, y], 15, blocked=holes)
    name = {"memory": "memory", "dqn": "dqn-ABC"}[policy]
    path = read_arrays(probe.path / f"searches/{name}-0.safetensors")["paths"][1, 0]
    np.testing.assert_array_equal(found.path, navigator.chest.positions[path[path >= 0]])


def test_a_navigator_needs_neither_ray_nor_torch(probe):
    printed = run_python(
        "import sys; from qsteer.agents.probe.navigator import Navigator;"
        "[Navigator.load('.', name).search(lambda x, y: 0.3, 3) for name in ('memory', 'dqn')];"
        "print({'torch', 'ray'} & set(sys.modules))",
        cwd=probe.path,
    )
    assert printed.strip() == "set()"


def test_the_robot_example_runs(probe, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["probe_robot.py", str(probe.path)])
    runpy.run_path(str(Path(__file__).parents[2] / "examples/probe_robot.py"), run_name="__main__")
    assert "of this subject's best" in capsys.readouterr().out


def test_loading_names_what_is_wrong(probe, tmp_path):
    for arguments, options, message in [
        ((tmp_path,), {}, "is missing or cut short"),
        ((probe.path, "memroy"), {}, "Did you mean 'memory'"),
        ((probe.path,), {"seed": 4}, "has no seed 4"),
        ((probe.path, "dqn"), {"rules": "AD"}, "some of ABC"),
    ]:
        with pytest.raises(InputError, match=message):
            Navigator.load(*arguments, **options)


def test_resuming_redoes_only_what_is_missing_and_notices_changed_data(probe, tmp_path):
    folder = Path(shutil.copytree(probe.path, tmp_path / "run"))
    (folder / "searches/gp-0.safetensors").write_bytes(b"cut")
    cut = "tuning.json", "training.csv", "tune/attempts/dqn-0-1.safetensors"
    for path in map(folder.joinpath, cut):
        path.write_bytes(path.read_bytes()[:-30])
    sound = [*folder.glob("models/*"), folder / "tune/attempts/dqn-0-0.safetensors"]
    kept = {path: path.stat().st_mtime_ns for path in sound}
    again = qsteer.run(folder / "config.toml", out=folder)
    assert all((folder / name).read_bytes() == (probe.path / name).read_bytes() for name in cut)
    pd.testing.assert_frame_equal(again.results, probe.results)
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    table = probe.path.parent / "a.csv"
    write(simulate_subjects(16, seed=5), table)
    with pytest.raises(InputError, match="subjects have changed"):
        qsteer.run(folder / "config.toml", out=folder)


def test_the_board_dqn_learns_to_fit_curves(one_ray, tmp_path):
    board = {"model": "a + b*x", "bounds": {"a": [1, 2], "b": [1, 2]}, "x": list(range(8))}
    dqn = {"epochs": 2, "epoch_steps": 8000, "envs": 32}
    run = qsteer.run(
        "board-dqn", out=tmp_path, seeds=1, curves=40, max_steps=70, board=board, dqn=dqn
    )
    errors = run.results.set_index("method")["curve_error"]
    assert errors["lsq"] < 0.01 and max(errors["dqn"], errors["ql"]) < errors["start"] / 5
    assert pd.read_csv(tmp_path / "training.csv").columns.tolist() == [
        "steps",
        "return",
        "curve_error",
        "seed",
    ]


def test_a_search_takes_its_way_at_the_speed_and_dwells_in_each_cell():
    chest = Chest(np.array([0.0, 3]), np.array([0.0, 4]), np.ones(4, bool))
    searches = Searches(np.array([[[0, 3, 2, -1]]]), np.array([[3]]))
    assert searches.seconds(chest, speed=2, dwell=0.5).item() == (5 + 3) / 2 + 3 * 0.5


@pytest.mark.parametrize("hits", [0, 17, 20])
def test_the_interval_is_wilsons_over_subjects_however_many_seeds(hits):
    expected = binomtest(hits, 20).proportion_ci(method="wilson")
    found = percent(np.tile(np.arange(20) < hits, (3, 1)))
    assert found == pytest.approx(100 * np.array([hits / 20, *expected]), abs=1e-4)


def test_copies_of_a_subject_stay_on_one_side_of_the_split(tmp_path):
    subjects = simulate_subjects(8)
    subjects.confidence[4:] = subjects.confidence[:4]
    for seed in range(3):
        settings = ProbeSettings(data=write(subjects, tmp_path / "a.csv"), seed=seed)
        training, test = training_and_test(settings)
        assert not (training.maps[:, None] == test.maps).all(axis=2).any()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["data=one.csv"], "a single subject, 'simulated-0-000'"),
        (["data=two.csv", "test_data=one.csv"], "'simulated-0-000' of"),
        (["data=two.csv", "test_data=renamed.csv"], "training subject, as 'simulated-0-000'"),
        (["data=absent.csv"], "No such file"),
        (["data=two.csv", "train_subjects=5"], "only 1 to train on"),
        (["rules=ABD"], "some of ABC"),
        (["tuning.method=tpf"], "Did you mean 'tpe'"),
        (["tuning.layers=[4,2]"], "Swap them"),
        (["max_moves=[]"], "max_moves"),
        (["dqn.algorithm=slow"], "'fast' or 'stock'"),
    ],
)
def test_wrong_input_is_one_line_and_writes_nothing(command, tmp_path, words, message):
    write(simulate_subjects(2), tmp_path / "two.csv")
    one = Path(write(simulate_subjects(1), tmp_path / "one.csv"))
    (tmp_path / "renamed.csv").write_text(one.read_text().replace("simulated", "other"))
    code, _, errors = command("run", "probe", *words, "--out", "run")
    assert (code, errors.count("\n"), message in errors) == (2, 1, True), errors
    assert not (tmp_path / "run").exists()
