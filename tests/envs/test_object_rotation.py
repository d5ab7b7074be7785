import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from made_tracks import tracks_of, write_germs
from qsteer import InputError
from qsteer.envs.gripper import draw_grasps, grasped
from qsteer.envs.object_rotation import ID
from qsteer.envs.toys import MEMBERS, NAMES, draw_toys, toy_tracks
from qsteer.envs.turning import TURNS, Rails, turn_all


@pytest.mark.parametrize("scale", ["linear", "log"])
def test_it_passes_gymnasiums_checks_and_renders(scale):
    env = gymnasium.make(ID, render_mode="rgb_array", scale=scale)
    check_env(env.unwrapped, skip_render_check=True)
    assert env.observation_space.shape == (136,)
    env.reset(seed=0)
    assert env.render().std() > 10


def test_the_turns_are_the_papers():
    sizes = np.pi / np.array([64, 32, 16, 8, 4])
    assert np.radians(TURNS) == pytest.approx([*-sizes, *sizes])


@pytest.mark.parametrize(
    ("angles", "turns", "frames"),
    [
        ([0, 10, 20, 90], [180 / 64] * 6, [0, 1, 1, 1, 1, 2]),
        ([0, 10, 20, 90], [-45, 45, 45, 45, -45], [0, 2, 3, 3, 2]),
        ([0, 90, 180, 270], [-22.5, -45, 45, 45, 45], [0, 3, 0, 0, 1]),
    ],
)
def test_small_turns_add_up_tracks_end_and_turntables_wrap(angles, turns, frames):
    rails, position = Rails.of(tracks_of(angles, np.zeros((4, 2)))), np.zeros(1)
    for turn, expected in zip(turns, frames, strict=True):
        position, frame = turn_all(rails, np.zeros(1, int), position, np.array([turn], float))
        assert frame == expected


def test_the_belief_is_the_views_product_and_the_reward_says_if_it_is_right():
    tracks = tracks_of([0, 45], np.log([[0.9, 0.1], [0.2, 0.8]]))
    envs = gymnasium.make_vec(ID, 32, data=tracks, moves=2000)
    rows = envs.reset(seed=0)[0][:, 0] > 0.5
    for odds, reward in ((9 / 4, 10), (9 / 16, -10)):
        beliefs, rewards, *_ = envs.step(np.full(32, 9))
        assert beliefs[rows, 0] == pytest.approx(odds / (1 + odds), rel=1e-5)
        assert set(rewards[rows]) == {reward}
    for _ in range(1998):  # The product itself would underflow.
        beliefs, _, _, truncated, _ = envs.step(np.full(32, 9))
    assert beliefs[:, 1] == pytest.approx(1) and truncated.all()


def test_it_takes_belief_pickles_and_refuses_what_holds_no_beliefs(tmp_path):
    env = gymnasium.make(ID, data=write_germs(tmp_path / "germs"), split="test", arm="left")
    assert env.reset(seed=0)[0].sum() == pytest.approx(1)
    with pytest.raises(InputError, match=r"arms \['left'\]"):
        gymnasium.make(ID, data=tmp_path / "germs", arm="right")
    with pytest.raises(InputError, match="holds no beliefs"):
        gymnasium.make(ID, data=tmp_path)


def test_a_family_of_toys_looks_alike_from_most_sides_and_not_from_all():
    values = np.tile(toy_tracks(np.array([1]), np.random.default_rng(0)).values[0], (36, 1))
    values[:, 1] = np.arange(0, 360, 10)
    family = []
    for label in range(MEMBERS):
        values[:, 0] = label
        family.append(draw_toys(values, 32))
    distinct = np.array(
        [len(np.unique(side, axis=0)) for side in np.stack(family, 1).reshape(36, 8, -1)]
    )
    assert len(set(NAMES)) == 136 and (distinct == 1).mean() > 0.5 and distinct.max() == MEMBERS


def test_the_gripper_hides_an_arc_that_moves_a_little_between_grasps():
    angles, red = np.arange(0, 360, 5), np.zeros((72, 32, 32, 3), np.uint8)
    red[..., 0] = 200
    tracks = grasped(tracks_of(angles, np.zeros((72, 2))), np.array([20]), np.random.default_rng(0))
    pixels = draw_grasps(red, tracks.values).astype(int)
    shown = (pixels[..., 0] - pixels[..., 1] > 100).mean(axis=(1, 2)).reshape(20, 72)
    assert np.all((shown < 0.05).mean(axis=1) > 0.45) and np.all(shown.max(axis=1) > 0.4)
    clearest = np.degrees(np.angle(-shown @ np.exp(1j * np.radians(angles))))
    assert 5 < clearest.std() < 25
