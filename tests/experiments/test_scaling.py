import pandas as pd
import pytest

import qsteer
from qsteer.experiments.scaling.analysis import report
from qsteer.experiments.scaling.layouts import layouts
from qsteer.experiments.scaling.sweep import ScalingSettings


def test_workers_double_and_fill_one_node_before_the_next():
    assert layouts([4, 4, 2], 10) == {
        "workers": [(1,), (2,), (4,), (4, 4), (4, 4, 2)],
        "nodes": [(2,), (2, 2), (2, 2, 2)],
    }
    assert layouts([8], 3) == {"workers": [(1,), (2,), (3,)]}


def test_every_workload_is_timed_on_two_nodes(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "qsteer.experiments.scaling.sweep.layouts", lambda *_: {"workers": [(1, 1)]}
    )
    results = qsteer.run("scaling", tmp_path, size=0.02, seeds=1, workers=2).results
    assert results["workload"].tolist()[::2] == ["generation", "fitting", "sampling", "trials"]
    assert (results[["nodes", "workers"]] == 2).all(axis=None)
    assert (results[["items", "seconds", "driver_seconds"]] > 0).all(axis=None)


def test_the_speed_up_and_the_drivers_share_follow_from_the_times():
    rows = [
        ("fitting", "workers", scaling, 1, workers, seed, items, seconds, 0.5)
        for scaling, workers, items, seconds in [
            ("strong", 1, 400, 20),
            ("strong", 4, 400, 6.25),
            ("weak", 1, 100, 5),
            ("weak", 4, 400, 6.25),
        ]
        for seed in (0, 1)
    ]
    columns = "workload against scaling nodes workers seed items seconds driver_seconds"
    found = report(ScalingSettings(), None, pd.DataFrame(rows, columns=columns.split())).headlines
    means = {name: each["mean"] for name, each in found["fitting"].items()}
    assert means == pytest.approx({"per_second": 64, "speed_up": 3.2, "driver_share": 0.02})
