import itertools

import numpy as np
import pytest
from scipy.special import softmax

from made_tracks import tracks_of, write_germs
from qsteer.agents.rotation.calibration import fitted_temperature
from qsteer.agents.rotation.combining import Weighted, is_right, naive_bayes
from qsteer.agents.rotation.fixed_rules import Sweep, better_sweep
from qsteer.agents.rotation.history import History, play
from qsteer.agents.rotation.oracle import oracle_successes
from qsteer.agents.rotation.outlook import train_outlook
from qsteer.agents.rotation.planner import Planner, remembered
from qsteer.envs.turning import TURNS
from qsteer.formats.track_sources import read_beliefs
from qsteer.formats.tracks import TEST


@pytest.mark.parametrize("span", [170, 360])
def test_the_oracle_finds_what_trying_every_sequence_finds(span):
    rng = np.random.default_rng(0)
    angles = np.sort(np.arange(0, span, 10) + rng.uniform(0, 9, span // 10))
    tracks = tracks_of(angles, rng.normal(0, 1, (len(angles), 30)) + (np.arange(30) == 3), label=3)
    found = oracle_successes(tracks, np.arange(len(angles)), 3)
    for moves in range(4):
        position = np.repeat(angles[:, None], 10**moves, axis=1)
        sums = tracks.values[:, None]
        for turn in np.array(list(itertools.product(TURNS, repeat=moves))).T:
            position = position + turn if span == 360 else (position + turn).clip(*angles[[0, -1]])
            apart = np.abs((position[..., None] - angles + 180) % 360 - 180)
            sums = sums + tracks.values[apart.argmin(axis=2)]
        assert (found[:, moves] == (sums.argmax(axis=2) == 3).any(axis=1)).all()
    assert 0 < found.mean() < 1


def test_a_sweep_turns_back_at_an_end_and_sets_out_the_better_way():
    tracks = tracks_of([0, 45, 90, 135], [[9, 0], [0, 1], [0, 1], [0, 1]])
    assert play(Sweep(45), tracks, np.array([1]), 6).frames.tolist() == [[1, 2, 3, 2, 1, 0, 1]]
    assert better_sweep("largest", tracks, np.arange(4), 2).turn == -45
    assert abs(better_sweep("sequential", tracks, np.arange(4), 2).turn) == 180 / 64


def test_a_sweep_stays_at_an_end_where_that_does_better():
    tracks = tracks_of([0, 45, 90, 135], [[0, 1], [0, 1], [0, 1], [1.5, 0]])
    sweep = better_sweep("largest", tracks, np.arange(4), 5)
    assert sweep == Sweep(45, stays=True)
    assert play(sweep, tracks, np.array([1]), 4).frames.tolist() == [[1, 2, 3, 3, 3]]


def test_the_weighted_rule_counts_a_repeated_view_once():
    views = np.log([[[0.8, 0.2], [0.3, 0.7], [0.8, 0.2]]])
    history = History(views, np.array([[9, 4]]), np.zeros(1))
    assert softmax(naive_bayes(history)[0, 2])[0] == pytest.approx(48 / 55)
    assert softmax(Weighted(1, 0, 1)(history)[0, 2])[0] == pytest.approx(12 / 19)


def test_calibration_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (4000, 5))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert fitted_temperature(3 * logits, truth) == pytest.approx(3, rel=0.06)


def test_the_planner_closes_most_of_the_gap_on_tracks_that_it_has_not_seen(tmp_path):
    tracks, rng = read_beliefs(write_germs(tmp_path)), np.random.default_rng(0)
    memory, test = tracks.where(tracks.split != TEST), tracks.where(tracks.split == TEST)
    starts = np.arange(len(test.track))
    planner, largest = (
        is_right(naive_bayes(play(policy, test, starts, 3).history(test)), test.truth)[:, 3].mean()
        for policy in (
            Planner(memory, train_outlook(memory, rng)),
            better_sweep("largest", test, starts, 3),
        )
    )
    oracle = oracle_successes(test, starts, 3)[:, 3].mean()
    assert largest + (oracle - largest) / 2 < planner <= oracle


def test_the_planner_keeps_one_frame_of_a_video_for_each_smallest_turn():
    video = tracks_of(np.linspace(0, 179.9, 1000), np.zeros((1000, 2)))
    assert len(remembered(video, np.random.default_rng(0)).track) == 64
