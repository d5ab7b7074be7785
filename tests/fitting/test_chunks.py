import numpy as np
import pytest

from qsteer.fitting import chunks
from qsteer.fitting.checkpoints import Checkpoints
from qsteer.fitting.estimates import by_least_squares
from qsteer.fitting.problem import checked_problem
from qsteer.platform.workers import Workers
from qsteer.solver.losses import SQUARES


class Cluster(Workers):
    address = "a cluster"

    def run(self, label, tasks, **options):
        self.tasks = len(tasks)
        super().run(label, tasks, **options)


@pytest.fixture
def problem(monkeypatch):
    monkeypatch.setattr(chunks, "_VALUES_PER_CHUNK", 100)
    monkeypatch.setattr(chunks, "_FEWEST_BUNDLES", 5)
    rng, x = np.random.default_rng(0), np.arange(10.0)
    y = np.exp(-x / rng.uniform(2, 5, (203, 1))) + rng.normal(0, 0.01, (203, 10))
    sigma = rng.uniform(0.01, 0.02, y.shape)
    return checked_problem("a*exp(-x/tau)", x, y, {}, {}, {}, sigma, SQUARES)


def test_chunks_go_to_a_cluster_in_bundles_and_give_the_same_bits(problem):
    bundled = chunks.fit_in_chunks(problem, by_least_squares, cluster := Cluster(), np.float64)
    assert cluster.tasks == 6  # 21 chunks, four to a bundle
    for ours, whole in zip(bundled, by_least_squares(problem), strict=True):
        np.testing.assert_array_equal(ours, whole)


@pytest.mark.parametrize("kinds", [(Workers, Cluster), (Cluster, Workers)])
def test_a_fit_resumes_on_or_off_a_cluster(problem, kinds, tmp_path, monkeypatch):
    monkeypatch.setattr("qsteer.fitting.checkpoints.SECONDS_BETWEEN_SAVES", -1)
    fitted, limit = [], 80

    def method(part):
        if sum(fitted) == limit:
            raise KeyboardInterrupt
        fitted.append(len(part.y))
        return by_least_squares(part)

    def fit(kind):
        checkpoints = Checkpoints(tmp_path, problem, ())
        return chunks.fit_in_chunks(problem, method, kind(), np.float64, checkpoints=checkpoints)

    with pytest.raises(KeyboardInterrupt):
        fit(kinds[0])
    limit = None
    np.testing.assert_array_equal(fit(kinds[1]).theta, by_least_squares(problem).theta)
    assert sum(fitted) == 203
