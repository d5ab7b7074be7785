import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import qsteer
from made_tracks import write_germs
from qsteer import InputError
from qsteer.agents.rotation.policies import FIXED, POLICIES, Models
from qsteer.envs.turning import TURNS
from qsteer.experiments.launch import resolve
from qsteer.experiments.rotation.analysis import moves_needed
from qsteer.experiments.rotation.comparison import read_episodes
from qsteer.experiments.rotation.scene import Scene
from qsteer.formats.track_sources import read_beliefs
from qsteer.formats.tracks import TEST, TRAIN
from qsteer.platform.actor_pool import ActorPool
from qsteer.platform.cluster import ray_session
from qsteer.platform.run_folder import RunFolder
from qsteer.platform.workers import Workers

SMALL = {
    "seeds": 1,
    "episodes": 100,
    "validation_grasps": 1,
    "test_grasps": 1,
    "classifier": {"epochs": 2, "epoch_images": 600, "image_size": 16, "filters": 8},
    "dqn": {"epochs": 1, "epoch_steps": 1000, "warm_up": 500, "envs": 64},
}
NAMES = ("<b>$_a$", "b", "c")


@pytest.fixture(scope="module", autouse=True)
def tasks_run_here():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ActorPool, "_work_off", Workers._work_off)
        yield


def picture(label, angle):
    """Grey, except near one end of the track."""
    pixels = np.full((20, 24, 3), int(60 + angle / 2), np.uint8)
    pixels[5:15, 5:15, label] = 255 if angle > 135 else pixels[0, 0, 0]
    return pixels


@pytest.fixture(scope="module")
def on_images(tmp_path_factory):
    """Two arms, tracks with ends, uneven angles and no splits."""
    folder, rng, rows = tmp_path_factory.mktemp("images"), np.random.default_rng(0), []
    for label, name in enumerate(NAMES):
        for track in range(8):
            for angle in np.linspace(0, 170, 12) + rng.uniform(0, 10, 12):
                Image.fromarray(picture(label, angle)).save(folder / f"{len(rows)}.png")
                rows.append((f"{len(rows)}.png", name, track, angle, ("left", "right")[track % 2]))
    table = pd.DataFrame(rows, columns=["image", "label", "track", "angle", "arm"])
    table.to_csv(folder / "m.csv", index=False)
    with ray_session(cpus=1):
        return qsteer.run("rotation", out=folder / "run", data=folder / "m.csv", **SMALL)


def test_a_run_compares_every_policy_in_each_arm(on_images):
    results = on_images.results
    assert list(results.columns) == ["method", "seed", "arm", "moves", "accuracy"]
    table = results.pivot(index=["arm", "moves"], columns="method", values="accuracy")
    assert table.index.tolist() == [(arm, n) for arm in ("left", "right") for n in range(6)]
    assert set(table) == {*POLICIES, "dqn-linear", "planner-weighted"}
    assert (table.xs(0, level="moves").nunique(axis=1) == 1).all()
    assert table[list(POLICIES)].le(table["oracle"], axis=0).all(axis=None)
    after_3 = table.xs(3, level="moves")
    assert (after_3["planner"] > 0.95).all() and (after_3["random"] < 0.8).all()
    accuracy = on_images.summary["arms"]["right"]["accuracy_percent"]["random"]["3 moves"]
    assert accuracy["mean"] == pytest.approx(100 * after_3["random"]["right"])
    page = (on_images.path / "report.html").read_text()
    assert "most confused pairs, arm right" in page and "Sample episodes" in page
    assert "<b>" not in page


@pytest.mark.parametrize("policy", ["planner", "dqn"])
def test_a_recognizer_from_the_models_alone_repeats_the_runs_episodes(on_images, policy, tmp_path):
    shutil.copytree(on_images.path / "models", tmp_path / "models")
    recognizer = qsteer.Recognizer.load(tmp_path, policy, arm="Right", rule="naive-bayes")
    settings = resolve(str(on_images.path / "config.toml"), {})[1]
    tracks = Scene(settings, RunFolder(on_images.path), 0).held_out()
    tracks = tracks.where((tracks.split == TEST) & (tracks.arm == 1))
    noted = read_episodes(Models(on_images.path, 0, 1), policy)
    for episode in (0, 17, 35):
        images, asked = iter(tracks.values[noted["frames"][episode]]), []
        seen = recognizer.recognize(lambda turn, i=images, a=asked: a.append(turn) or next(i), 5)
        assert asked == [0, *seen.turns] == [0, *TURNS[noted["actions"][episode]]]
        assert seen.label == recognizer.labels[noted["answers"][episode, 5]]
        assert seen.belief.sum() == pytest.approx(1)


def test_a_recognizer_stops_when_sure_and_checks_what_it_is_given(on_images):
    recognizer = qsteer.Recognizer.load(on_images.path)
    clear, blank = picture(1, 170), picture(1, 20)
    for view in (
        clear,
        np.dstack([clear, np.full((20, 24), 255, np.uint8)]),
        Image.fromarray(clear),
    ):
        seen = recognizer.recognize(lambda turn, view=view: view, 5, confidence=0.8)
        assert (seen.label, seen.turns) == ("b", [])
    assert len(recognizer.recognize(lambda turn: blank[..., 0], 4, confidence=0.99).turns) == 4
    for view in (
        None,
        clear / 255,
        clear.transpose(2, 0, 1),
        (True, clear),
        Image.new("L", (0, 0)),
    ):
        with pytest.raises(InputError, match="look returned"):
            recognizer.recognize(lambda turn, view=view: view)
    for options in ({"moves": -1}, {"moves": 1.5}, {"confidence": 95}):
        with pytest.raises(InputError, match="cannot be"):
            recognizer.recognize(lambda turn: clear, **options)
    for options in ({"policy": "oracle"}, {"arm": "third"}, {"seed": 7}, {"rule": "mean"}):
        with pytest.raises(InputError, match="Choose from"):
            qsteer.Recognizer.load(on_images.path, **options)
    with pytest.raises(InputError, match="missing or cut short"):
        qsteer.Recognizer.load(on_images.path.parent)


def test_a_run_rebuilds_what_was_lost_and_refuses_changed_data(on_images, tmp_path):
    shutil.copytree(on_images.path, tmp_path / "run")
    for lost in ("models/classifier-0", "models/outlook-0-1", "episodes/planner-0-1"):
        (tmp_path / f"run/{lost}.safetensors").unlink()
    again = qsteer.run(tmp_path / "run/config.toml", out=tmp_path / "run")
    pd.testing.assert_frame_equal(again.results, on_images.results)
    Image.fromarray(picture(0, 180)).save(on_images.path.parent / "0.png")
    with pytest.raises(InputError, match="has changed since"):
        qsteer.run(tmp_path / "run/config.toml", out=tmp_path / "run")


def test_belief_pickles_run_with_no_images_and_take_the_users_classifier(tmp_path):
    data = write_germs(tmp_path / "germs")
    run = qsteer.run("rotation", out=tmp_path / "run", data=data, methods="planner", **SMALL)
    assert run.results.query("moves == 5")["accuracy"].min() > 0.95
    with pytest.raises(InputError, match="needs yours"):
        qsteer.Recognizer.load(run.path)
    recognizer = qsteer.Recognizer.load(run.path, classifier=lambda view: np.eye(6)[view])
    assert recognizer.recognize(lambda turn: 4).label == "germ4"
    for answer in ("germ4", {"germ4": 1}, [0.5, 0.5]):
        recognizer = qsteer.Recognizer.load(run.path, classifier=lambda view, given=answer: given)
        with pytest.raises(InputError, match="must return 6 probabilities"):
            recognizer.recognize(lambda turn: 4)
    with pytest.raises(InputError, match="holds no beliefs"):
        read_beliefs(run.path / "models/outlook-0-0.safetensors")


def test_the_camera_loop_runs_on_the_simulators_models(tmp_path, monkeypatch, capsys):
    qsteer.run("rotation", out=tmp_path, methods="planner", **SMALL)
    monkeypatch.setattr("sys.argv", ["", str(tmp_path)])
    runpy.run_path(str(Path(__file__).parents[2] / "examples/camera_loop.py"), run_name="__main__")
    assert capsys.readouterr().out.count(", saw toy") == 5


def test_a_turntable_gets_a_gripper_and_no_photograph_serves_two_splits(tmp_path):
    for label in range(3):
        for angle in range(0, 360, 20):
            Image.fromarray(picture(label, 180)).save(tmp_path / f"obj{label}__{angle}.png")
    run = qsteer.run("rotation", out=tmp_path / "run", data=tmp_path, methods=FIXED[0], **SMALL)
    accuracy = run.results["accuracy"].tolist()
    assert accuracy[0] < accuracy[-1]
    scene = Scene(resolve(str(run.path / "config.toml"), {})[1], RunFolder(run.path), 0)
    assert scene.gripper
    held_out, source = scene.held_out(), scene.source
    splits = source.split[source.track[held_out.values[:, 0].astype(int)]]
    assert (splits == held_out.split[held_out.track]).all() and TRAIN not in splits


def test_wrong_data_is_refused_before_anything_is_written(command, tmp_path):
    code, _, error = command("run", "rotation", "data=absent.csv")
    assert code == 2 and "absent.csv does not exist" in error and not list(tmp_path.iterdir())


def test_moves_needed_lie_on_the_line_between_whole_moves():
    needed = [moves_needed(np.array([40, 60, 55, 95]), wanted) for wanted in (30, 50, 60, 75, 99)]
    assert needed == pytest.approx([0, 0.5, 1, 2.5, np.nan], nan_ok=True)
