import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qsteer import InputError
from qsteer.agents.dqn.network import QNetwork
from qsteer.agents.probe import belief as belief_module
from qsteer.agents.probe import route
from qsteer.agents.probe.baselines import GaussianProcess
from qsteer.agents.probe.belief import Belief
from qsteer.agents.probe.lookalikes import GRAIN, Lookalikes
from qsteer.agents.probe.navigator import Navigator
from qsteer.agents.probe.path_rules import DqnPolicy
from qsteer.agents.probe.policies import POLICIES, fitted_policy
from qsteer.agents.probe.population import chest_of
from qsteer.envs.chest import STOP, Chest
from qsteer.envs.probe_simulator import simulate_subjects
from qsteer.experiments.probe.searches import search_subjects
from qsteer.formats.grids import Grids, read_grids

RIGHT, LEFT = 0, 4
SUBJECTS = simulate_subjects(100)
UNSEEN = simulate_subjects(40, seed=1)
ROW = Chest(np.arange(5.0), np.arange(2.0), np.arange(10) < 5)


@pytest.fixture(scope="module")
def navigators():
    weights = np.random.default_rng(0).normal(size=3 * 8 + 8 + 8 * 9 + 9).astype(np.float32)
    policies = {name: fitted_policy(name, SUBJECTS) for name in POLICIES if name != "dqn"}
    policies["dqn"] = DqnPolicy(QNetwork((3, 8, 9), weights), (30, 45))
    return {name: Navigator(policy, chest_of(SUBJECTS)) for name, policy in policies.items()}


def success(policy, subjects, limits, noise=0.0):
    return search_subjects(policy, subjects, limits, noise).succeeded(subjects).mean(axis=1)


@pytest.mark.parametrize("name", POLICIES)
@given(
    seed=st.integers(0, 1000),
    kind=st.sampled_from(["zeros", "ones", "rough", "subject", "random"]),
    holes=st.sampled_from([0, 0.2, 0.6]),
    max_moves=st.integers(0, 25),
)
def test_a_search_keeps_the_robots_rules_whatever_it_reads(
    navigators, name, seed, kind, holes, max_moves
):
    rng, cells = np.random.default_rng(seed), list(map(tuple, chest_of(SUBJECTS).positions))
    maps = {"zeros": [0] * 525, "ones": [1] * 525, "subject": UNSEEN.maps[seed % 30]}
    values, calls = dict(zip(cells, maps.get(kind, rng.random(525)), strict=True)), []
    blocked = [cell for cell in cells if rng.random() < holes]

    def measure(x, y):
        calls.append((x, y))
        return rng.random() if kind == "random" else values[x, y]

    found = navigators[name].search(measure, max_moves, blocked=blocked)
    assert found.path == calls and found.moves <= max_moves
    assert set(calls) <= set(cells) - set(blocked)
    assert (np.abs(np.diff(calls, axis=0)).max(axis=1) == 5).all()
    assert found.position in calls
    if kind != "random":
        assert found.confidence == values[found.position] == max(found.readings)


@pytest.mark.parametrize("name", POLICIES)
@pytest.mark.parametrize("confidence", [0, 0.5])
def test_a_search_of_a_flat_map_ends_by_itself(navigators, name, confidence, monkeypatch):
    monkeypatch.setattr("qsteer.agents.probe.memory.MOST_READINGS", 50)
    assert navigators[name].search(lambda x, y: confidence, max_moves=10**9).moves < 5000


@pytest.mark.parametrize(
    "reading", [np.nan, 1.01, -0.01, np.inf, [0.5, np.nan, 0.5], [], None, "0.5", [0.1, [0.2]]]
)
def test_a_reading_that_is_no_confidence_stops_the_search_at_once(navigators, reading):
    readings = [reading, 0.1]
    with pytest.raises(InputError, match=r"^measure\(\d+, \d+\) returned"):
        navigators["memory"].search(lambda x, y: readings.pop())


@pytest.mark.parametrize(
    ("reading", "message"),
    [
        (np.float32(1.0000001), "returned 1.0000001"),
        (np.full((5, 2), 0.5), r"shape \(5, 2\)"),
        (np.ma.masked, "returned masked"),
    ],
)
def test_a_wrong_reading_is_shown_as_it_is(navigators, reading, message):
    with pytest.raises(InputError, match=message):
        navigators["gp"].search(lambda x, y: reading)


@pytest.mark.parametrize(
    "frames", [np.ma.array([0.25, 0.9, 0.9], mask=[0, 1, 1]), [[0.1], [0.25], [0.9]]]
)
def test_frames_may_be_masked_or_in_a_column(navigators, frames):
    assert navigators["gp"].search(lambda x, y: frames, max_moves=0).confidence == 0.25


def test_the_beliefs_cached_kernels_freeze_no_constant():
    known = vars(belief_module)
    kernels = [each.py_func for each in known.values() if hasattr(each, "py_func")]
    names = {name for kernel in kernels for name in kernel.__code__.co_names}
    assert kernels and not [name for name in names if np.isscalar(known.get(name))]


def test_frames_count_by_their_median_and_a_start_may_be_given(navigators):
    found = navigators["memory"].search(lambda x, y: (0.0, 0.4, 1), max_moves=0, start=(11, -34))
    assert found == ((10, -35), 0.4, [(10, -35)], [0.4])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_moves": -1}, "whole number"),
        ({"max_moves": 2.5}, "whole number"),
        ({"start": (200, 0)}, "x from 0 to 100"),
        ({"start": "here"}, "not on the grid"),
        ({"start": (0, 0), "blocked": [(0, 0)]}, "is blocked"),
        ({"blocked": (10, 20)}, "list of positions"),
        ({"blocked": None}, "list of positions"),
    ],
)
def test_wrong_arguments_are_refused_before_the_probe_moves(navigators, options, message):
    with pytest.raises(InputError, match=message):
        navigators["gp"].search(lambda x, y: pytest.fail("It moved."), **options)


class Preferring:
    """Stands for a network: at each x of `ROW`, these actions in this order."""

    def __init__(self, *orders):
        self.orders = orders

    def values(self, state, mask):
        order, values = self.orders[round(state[0] / 2 + 2)], np.zeros(9)
        values[order] = np.arange(len(order), 0, -1)
        return np.where(mask, values, -np.inf)


@pytest.mark.parametrize(
    ("rules", "readings", "path", "answer"),
    [
        ("ABC", [0.9, 0.5, 0.6, 0, 0], [2, 3, 2, 1, 0], 0),
        ("BC", [0.9, 0.5, 0.6, 0, 0], [2, 3, 2, 3, 2, 3, 2], 2),
        ("AC", [0.9, 0.5, 0.6, 0, 0], [2, 3], 2),
        ("A", [0.9, 0.5, 0.6, 0, 0], [2, 3], 3),
        ("ABC", [0.9, 0.5, 0.6, 0.1, 0], [2, 3], 2),
        ("ABC", [0, 0, 0, 0, 0.3], [2, 3, 4], 4),
    ],
)
def test_each_path_rule_does_what_the_paper_says(rules, readings, path, answer):
    network = Preferring([STOP], [LEFT], [RIGHT, LEFT], [STOP, RIGHT], [STOP])
    navigator = Navigator(DqnPolicy(network, (2, 0), rules), ROW)
    found = navigator.search(lambda x, y: readings[int(x)], max_moves=6)
    assert ([x for x, _ in found.path], found.position[0]) == (path, answer)


def test_a_route_prefers_many_peaks_to_a_near_one_if_the_moves_last():
    peaks = np.zeros((70, 10), bool)
    peaks[:3, 0] = peaks[3:, 4] = True
    assert [route.first_step(peaks, ROW.neighbours, 1, moves) for moves in (0, 2, 3)] == [-1, 0, 2]


def test_the_belief_is_the_textbook_gaussian_process_of_each_lookalike():
    every = Lookalikes.of(SUBJECTS.confidence[:5], np.random.default_rng(0))
    pair = {name: getattr(every, name)[[0, -1]] for name in ("maps", "slack")}
    two = dataclasses.replace(every, **pair, noise=np.float32([0.002, 0.05]))
    means, rough = two.maps.transpose(1, 0, 2) / 255
    cells = means[0].argmax() + np.array([0, 1, 22, 21, 20, -1])
    readings = 0.8 * means[0, cells] + 0.02
    belief = Belief(two)
    for cell, reading in zip(cells, readings, strict=True):
        belief.add(cell, reading)
    broad, fine = (np.array([each.covariance(c) for c in cells]) for each in (two.broad, two.fine))
    likelihoods, expected = [], []
    for mean, roughness, slack, noise in zip(means, rough, two.slack, two.noise, strict=True):
        cross = np.outer(mean[cells], mean) * broad + np.outer(roughness[cells], roughness) * fine
        cross = slack**2 * cross + GRAIN**2 * np.eye(525)[cells]
        covariance, surprise = cross[:, cells] + noise**2 * np.eye(6), readings - mean[cells]
        solved = np.linalg.solve(covariance, surprise)
        likelihoods.append(-0.5 * (surprise @ solved + np.linalg.slogdet(covariance)[1]))
        expected.append(mean + solved @ cross)
    np.testing.assert_allclose(belief._log_weights, likelihoods, rtol=1e-3)
    drawn = belief.draw(np.ones(525, bool), 1e-3, np.random.default_rng(0))
    errors = drawn.mean(axis=0) - expected[np.argmax(likelihoods)]
    assert (np.abs(errors) < 4.5 * drawn.std(axis=0) / len(drawn) ** 0.5).all()


@pytest.mark.parametrize("noise", [0, 0.05])
def test_memory_beats_every_baseline_on_unseen_subjects(navigators, noise):
    scores = {name: success(each.policy, UNSEEN, [12], noise) for name, each in navigators.items()}
    assert scores.pop("memory") > max(scores.values())


def test_memory_finds_a_peak_unlike_any_that_it_was_trained_on(navigators):
    def bump(x, y):
        return 0.9 * np.exp(-((x - 60) ** 2 + (y - 50) ** 2) / 800)

    assert navigators["memory"].search(bump, max_moves=60).confidence >= 0.95 * 0.9


def test_memory_works_on_the_smallest_grid():
    tiny = Grids(("a",), np.arange(2.0), np.arange(2.0), np.float32([[[0.1, 0.5], [0.4, np.nan]]]))
    navigator = Navigator(fitted_policy("memory", tiny), chest_of(tiny))
    assert navigator.search(lambda x, y: 0.1 + 0.7 * y).position == (0, 1)


def test_the_baselines_match_the_reference_figures_and_memory_its_targets(reference_data):
    training, test = (read_grids(reference_data / f"probe/{n}.parquet") for n in ("train", "test"))
    process = GaussianProcess(training)
    assert process.start == (30, 45)
    assert success(process, test, [20, 30, 60]) == pytest.approx([0.81, 0.92, 0.99], abs=0.031)
    assert success(fitted_policy("hill-climb", training), test, [60]) == pytest.approx(
        0.41, abs=0.011
    )
    memory = fitted_policy("memory", training)
    failed = np.flatnonzero(~search_subjects(memory, test, [20], 0.0).succeeded(test)[0])
    assert len(failed) <= 10
    assert len(failed) <= 4 or len(failed) * (1 - success(memory, test[failed], [30])) <= 4
