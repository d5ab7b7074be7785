import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.ndimage import maximum_filter

from qsteer import InputError
from qsteer.envs import parameter_board
from qsteer.envs.chest import Chest
from qsteer.envs.probe_grid import ID
from qsteer.envs.probe_simulator import simulate_subjects
from qsteer.formats.grids import Grids

RIGHT, UP_RIGHT, UP, LEFT, DOWN, STOP = 0, 1, 2, 4, 6, 8
MAP = [[0.2, 0.4, 0.0], [np.nan, 0.8, 0.1]]
ONE = Grids(("a",), np.array([0.0, 5, 10]), np.array([0.0, 5]), np.array([MAP], np.float32))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("options", [{}, {"data": ONE, "noise": 0.1, "rule_a": True}])
def test_it_passes_gymnasiums_checks(options):
    environment = gymnasium.make(ID, render_mode="rgb_array", **options).unwrapped
    check_env(environment)
    assert environment.render().std() > 0


def test_moves_and_stopping_earn_the_documented_rewards():
    environment = gymnasium.make(ID, data=ONE, start=(0, 0), stop_penalty=7)
    observation, info = environment.reset(seed=0)
    np.testing.assert_allclose(observation, [-4, -4, 0.2])
    assert np.flatnonzero(info["action_mask"]).tolist() == [RIGHT, UP_RIGHT, STOP]
    steps = [environment.step(action) for action in (UP, LEFT, RIGHT, LEFT, STOP)]
    expected = [-2.05, -2.05, 10 * 0.2 - 0.05 + 10 / 16, -10 * 0.2 - 1.55, -7 * 0.6]
    assert [step[1] for step in steps] == pytest.approx(expected)
    assert [step[2] for step in steps] == [False] * 4 + [True]
    environment.reset()
    np.testing.assert_allclose(environment.step(UP_RIGHT)[0], [0, 4, 0.8])
    assert environment.step(STOP)[1] == 25


def test_rule_a_masks_the_moves_already_taken_and_max_moves_truncates():
    environment = gymnasium.make(ID, data=ONE, start=(0, 0), rule_a=True, max_moves=2)
    environment.reset(seed=0)
    assert not environment.step(RIGHT)[3]
    *_, truncated, info = environment.step(LEFT)
    assert truncated
    assert np.flatnonzero(info["action_mask"]).tolist() == [UP_RIGHT, STOP]
    assert environment.reset()[1]["action_mask"][RIGHT]


@pytest.mark.parametrize(
    ("env", "options"),
    [
        (ID, {"data": ONE, "start": (5, 0), "max_moves": 4}),
        (parameter_board.ID, {"model": "harmonic", "max_steps": 4, "shaped": True}),
    ],
)
def test_many_episodes_at_once_behave_as_gymnasiums_own_vector_of_single_ones(env, options):
    count = 5 if env == ID else 1  # The board is random, and only one episode shares its seed.
    ours, theirs = (
        gymnasium.make_vec(env, count, mode, **options) for mode in ("vector_entry_point", "sync")
    )
    np.testing.assert_array_equal(ours.reset(seed=1)[0], theirs.reset(seed=1)[0])
    for actions in np.random.default_rng(0).integers(9, size=(30, count)):
        (*our_arrays, our_info), (*arrays, info) = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal((our_arrays, our_info), (arrays, info))


@pytest.mark.parametrize("action", [9, -1, 1.5, [1, 2]])
def test_an_action_that_is_none_is_refused(action):
    environment = gymnasium.make(ID, data=ONE).unwrapped
    environment.reset(seed=0)
    with pytest.raises(InputError, match="from 0 to 8"):
        environment.step(action)


def test_ways_go_round_holes_and_a_start_avoids_islands():
    rows = ["..#.#", "#.###", "...#.", "....."]
    chest = Chest(np.arange(5.0), np.arange(4.0), np.array(list("".join(rows))) == ".")
    assert chest.moves_from(0)[[3, 14]].tolist() == [np.inf, 4]
    assert chest.steps_towards(12, 14).tolist() == [18]
    assert chest.nearest((2.9, 0)) == 1


def test_simulated_subjects_differ_and_have_several_thin_ridges():
    maps = simulate_subjects(40, seed=3).confidence
    peaks = (maps == maximum_filter(maps, (1, 3, 3))) & (maps > 0.1)
    assert np.median(peaks.sum(axis=(1, 2))) >= 3
    assert 0.05 < (maps > 0.1).mean() < 0.25
    assert np.ptp(maps.max(axis=2).argmax(axis=1)) >= 8
    np.testing.assert_array_equal(simulate_subjects(2, seed=3).confidence, maps[:2])
