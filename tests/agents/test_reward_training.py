import numpy as np
import pytest
import torch
from scipy import stats
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from qsteer import InputError
from qsteer.agents.reward_network import load_network
from qsteer.agents.reward_settings import NetworkSettings
from qsteer.agents.reward_training import rank_correlation
from qsteer.envs.board_samples import Noise
from qsteer.envs.board_settings import BoardSettings
from qsteer.fitting.reward_pipeline import SampleSet, Training, train_networks
from qsteer.formats.array_file import read_arrays
from qsteer.formats.network_file import read_history, write_network
from qsteer.formats.shards import read_shard
from qsteer.platform.workers import Workers

SETTINGS = NetworkSettings(epochs=3, width=32, learning_rate=5e-3, batch_size=128)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, board = (
        tmp_path_factory.mktemp("training"),
        BoardSettings(model="harmonic", x={"points": 22}).board(),
    )
    samples = SampleSet(board, Noise(0.01, 0.01), 45_000, 0, folder / "samples")
    training = Training(samples, SETTINGS, folder / "network.safetensors", folder / "tune")
    train_networks([training], Workers())
    return training


def test_it_learns_to_rank_the_moves_of_samples_that_it_never_saw(trained):
    first, _, last = read_history(trained.path)
    assert last["validation_loss"] < first["validation_loss"]
    assert last["test_rank_correlation"] > 0.4
    assert last["test_top_move_percentile"] > 0.7
    network, board = load_network(trained.path)[0], trained.samples.board
    parts = [read_shard(shard, "test") for shard in trained.samples.shards]
    errors = [
        network.predict(part.residual, board.unit(part.guess)) - part.reward for part in parts
    ]
    assert last["test_l1"] == pytest.approx(np.abs(np.concatenate(errors)).mean(), rel=1e-4)


def test_it_has_the_papers_layers(trained):
    network = load_network(trained.path)[0]
    kinds = [type(layer) for layer in network.modules()]
    assert [
        kinds.count(kind) for kind in (torch.nn.LSTM, torch.nn.BatchNorm1d, torch.nn.Linear)
    ] == [5, 1, 4]
    assert [NetworkSettings().layers_for(k) for k in (3, 5, 6)] == [5, 6, 7]


def test_resuming_from_the_last_epoch_equals_an_undisturbed_run(trained, tmp_path):
    samples = SampleSet(trained.samples.board, Noise(0.01, 0.01), 11_000, 0, tmp_path / "samples")
    two_epochs = SETTINGS.model_copy(update={"epochs": 2})
    whole, again = (Training(samples, two_epochs, tmp_path / f"{i}.safetensors") for i in "ab")
    train_networks([whole], Workers())
    again.train_until(1)
    first = read_history(again.path)
    torch.manual_seed(123)
    train_networks([again], Workers())
    assert read_history(again.path)[:1] == first  # which holds the epoch's measured speed
    np.testing.assert_equal(read_arrays(again.path), read_arrays(whole.path))


def test_tensorboard_reads_every_epoch(trained):
    logged = EventAccumulator(str(trained.log_folder)).Reload().Scalars("validation_loss")
    expected = [row["validation_loss"] for row in read_history(trained.path)]
    assert [event.value for event in logged] == pytest.approx(expected)


def test_the_samples_split_80_10_10_without_overlap(trained):
    parts = [
        read_shard(trained.samples.shards[0], part).truth
        for part in ("train", "validation", "test")
    ]
    assert list(map(len, parts)) == [8000, 1000, 1000]
    assert len(np.unique(np.concatenate(parts), axis=0)) == 10_000


def test_rank_correlation_matches_scipy_with_ties():
    a, b = np.random.default_rng(0).integers(0, 9, (2, 5, 27))
    expected = np.mean([stats.spearmanr(*rows).statistic for rows in zip(a, b, strict=True)])
    assert rank_correlation(a, b) == pytest.approx(expected)


def test_a_network_from_a_later_release_is_refused_by_name(tmp_path):
    write_network(tmp_path / "later.safetensors", {}, {"format_version": 2})
    with pytest.raises(InputError, match=r"later\.safetensors has format version 2"):
        load_network(tmp_path / "later.safetensors")
