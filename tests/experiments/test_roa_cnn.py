import dataclasses

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

import qsteer
from qsteer.agents.cnn import build
from qsteer.agents.cnn_training import Training
from qsteer.agents.tuning.space import Space
from qsteer.experiments.roa_cnn import shapes
from qsteer.experiments.roa_cnn.settings import CnnSettings
from qsteer.experiments.roa_cnn.stages import _share
from qsteer.experiments.roa_cnn.trials import Images
from qsteer.formats.array_file import write_arrays
from qsteer.platform.run_folder import RunFolder


@pytest.fixture(scope="module")
def images():
    whole = shapes.generate()
    return dataclasses.replace(whole, x_train=whole.x_train[:96], y_train=whole.y_train[:96])


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 9, 3), (28, 28, 1), (64, 40, 4)])
def test_any_configuration_fits_any_image(shape):
    space = Space(CnnSettings().space())
    for point in np.random.default_rng(0).random((8, len(space))):
        network = build(space.values(point), shape, classes=3)
        assert network(torch.zeros(2, shape[2], *shape[:2])).shape == (2, 3)


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_a_pause_changes_no_result(images, optimizer, tmp_path):
    config = CnnSettings().untuned() | {"optimizer": optimizer, "augment": "shift-mirror"}
    straight, resumed = Training(config, images, 0), Training(config, images, 0)
    straight.train_epoch()
    straight.save(tmp_path / "paused")
    resumed.load(tmp_path / "paused")
    for _ in range(2):
        assert straight.train_epoch() == resumed.train_epoch()
    assert straight.score() == resumed.score()


def test_a_search_sees_no_test_image_and_never_validates_on_what_it_trains_on(images, tmp_path):
    arrays = {name: each for name, each in vars(images).items() if name != "classes"}
    write_arrays(tmp_path / "images", arrays)
    part = Images(tmp_path / "images", tuple(images.classes), "").for_search(0, 2000, seed=0)
    train, validation, whole = (
        {each.tobytes() for each in x} for x in (part.x_train, part.x_test, images.x_train)
    )
    assert (len(train), len(validation), train | validation) == (72, 24, whole)


def test_a_run_compares_a_search_with_the_untuned_network(tmp_path):
    labels = np.arange(120) % 2
    noise = np.random.default_rng(0).integers(100, size=(120, 6, 6))
    np.savez(tmp_path / "set.npz", x=noise + 150 * labels[:, None, None], y=labels)
    options = {"data": tmp_path / "set.npz", "methods": "steer", "seeds": 1, "workers": 1}
    options |= {"epochs": 4, "budget_epochs": 14, "out": tmp_path / "run"}
    run = qsteer.run("roa-cnn", **options)
    untuned, steer = run.results.itertuples()
    assert (untuned.method, untuned.epochs_spent, steer.method) == ("untuned", 4, "steer")
    assert steer.trials > 3
    assert 10 < steer.epochs_spent <= 14
    assert steer.test_accuracy == 1
    assert sum(run.summary["importance"].values()) == pytest.approx(1)

    events = EventAccumulator(str(next(run.path.glob("tune/steer-0/trial_*")))).Reload()
    assert b"learning_rate" in b"".join(events.PluginTagToContent("hparams").values())
    assert "ray/tune/accuracy" in events.Tags()["tensors"]
    assert run.results.equals(qsteer.run("roa-cnn", **options).results)


def test_images_have_the_fingerprint_that_earlier_releases_stored(tmp_path):
    x, y = (np.arange(120 * 36) % 251).astype("uint8").reshape(120, 6, 6), np.arange(120) % 2
    np.savez(
        data := tmp_path / "set.npz", x_train=x[:90], y_train=y[:90], x_test=x[90:], y_test=y[90:]
    )
    (tmp_path / "data.txt").write_text("6e5e039737ac692a910f3a11")
    _share(CnnSettings(data=str(data)), RunFolder(tmp_path))
    np.savez(data, x_train=x[:90], y_train=1 - y[:90], x_test=x[90:], y_test=y[90:])
    with pytest.raises(qsteer.InputError, match="has changed since"):
        _share(CnnSettings(data=str(data)), RunFolder(tmp_path))


def test_too_small_a_budget_is_refused(command):
    code, _, errors = command("run", "roa-cnn", "budget_epochs=3")
    assert (code, "budget_epochs=3 cannot fully train" in errors) == (2, True)
