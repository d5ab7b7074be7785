import json
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import qsteer
from qsteer.experiments.roa_tables.analysis import typical_epochs
from qsteer.experiments.roa_tables.tasks import Source

pytestmark = pytest.mark.usefixtures("without_ray")
SPACE = {"x": {"type": "int", "low": 0, "high": 199}}


@pytest.fixture
def tables(tmp_path):
    """Two tasks of 200 configurations and 3 epochs, in which the lowest x is best."""
    (suite := tmp_path / "tables" / "line").mkdir(parents=True)
    (suite / "space.json").write_text(json.dumps(SPACE))
    frame = pd.DataFrame({"x": range(200), "loss": [[x + 2, x + 1, x] for x in range(200)]})
    for task in ("7", "8"):
        frame.to_parquet(suite / f"{task}.parquet")
    return suite.parent


def test_epochs_are_counted_until_one_of_the_best_is_fully_trained(tables, tmp_path):
    options = {"tables": tables, "methods": ["tpe", "random"], "seeds": 2, "tasks": [7]}
    told = qsteer.run("roa-tables", out=tmp_path / "told", history=200, **options).results
    assert list(told)[:6] == ["suite", "task", "method", "seed", "epochs_to_target", "reached"]
    assert told["epochs_to_target"].tolist() == [3] * 4
    options |= {"history": 200, "misleading": "reversed", "budget": 5}
    misled = qsteer.run("roa-tables", out=tmp_path / "misled", **options).results
    assert misled[["epochs_to_target", "reached"]].to_numpy().tolist() == [[15, False]] * 4


def test_steer_needs_the_fewest_epochs_on_the_built_in_suite(tmp_path):
    run = qsteer.run("roa-tables", out=tmp_path, methods=["steer", "roa", "random-asha"], seeds=3)
    epochs = run.summary["epochs_to_target"]["generated"]
    assert epochs["steer"]["mean"] < epochs["random-asha"]["mean"] / 1.5
    assert "steer needs" in (tmp_path / "report.html").read_text()


def test_a_history_shortens_the_search_on_real_curves(reference_data, tmp_path):
    options = {"tables": reference_data / "tuning", "suites": "taskset", "methods": "steer"}
    alone, told = (
        typical_epochs(
            qsteer.run("roa-tables", out=tmp_path / str(n), history=n, seeds=1, **options).results
        )
        for n in (0, 30)
    )
    assert told.mean < alone.mean < 442 * 0.75  # The tables' own notes give 442 for random-asha.


def test_a_resumed_run_refuses_tables_that_have_changed(tables, tmp_path):
    options = {"out": tmp_path / "run", "tables": tables, "methods": "random", "seeds": 1}
    first = qsteer.run("roa-tables", **options).results
    assert first.equals(qsteer.run("roa-tables", **options).results)
    (tables / "line" / "7.parquet").rename(tables / "line" / "77.parquet")
    with pytest.raises(qsteer.InputError, match="has changed"):
        qsteer.run("roa-tables", **options)
    (tables / "line" / "77.parquet").unlink()
    pd.DataFrame({"x": [1], "loss": [0.5]}).to_parquet(tables / "line" / "7.parquet")
    with pytest.raises(qsteer.InputError, match="has changed"):
        qsteer.run("roa-tables", **options)
    assert json.loads((tmp_path / "run/run.json").read_text())["status"] == "done"


def test_a_run_reads_each_table_once_and_keeps_none_for_the_next(tables, tmp_path):
    options = {"tables": tables, "methods": "random", "seeds": 1}
    with patch.object(Source, "load", autospec=True, side_effect=Source.load) as load:
        with pytest.raises(qsteer.InputError, match="holds something else"):
            qsteer.run("roa-tables", out=tables, **options)
        assert load.call_count == 2
        qsteer.run("roa-tables", out=tmp_path / "run", **options)
        assert load.call_count == 4


def test_the_typical_figure_is_the_geometric_mean_of_medians():
    epochs = {"task": list("aaabbb"), "seed": [0, 1, 2] * 2, "epochs_to_target": [1, 2, 9, 8, 8, 1]}
    assert typical_epochs(pd.DataFrame(epochs)).mean == pytest.approx(4)


@pytest.mark.parametrize(
    ("task", "setting", "message"),
    [
        (None, "suites=lime", "Did you mean 'line'"),
        (None, "methods=stear", "Did you mean 'steer'"),
        (None, "misleading=decoy", "needs a history"),
        ({"y": [1], "loss": [1.0]}, "seeds=1", "has no column 'x'"),
        ({"x": [500], "loss": [1.0]}, "seeds=1", "x=500, and the space allows 0 to 199"),
        ({"x": [1, 2], "loss": [[1.0, 2.0], [1.0]]}, "seeds=1", "row 2: loss has 1 values"),
        ({"x": [1, 1], "loss": [1.0, 2.0]}, "seeds=1", "already in the table"),
        ({"x": [1], "loss": [np.nan]}, "seeds=1", "every final loss is NaN"),
    ],
)
def test_wrong_input_is_refused_before_anything_runs(command, tables, task, setting, message):
    if task:
        pd.DataFrame(task).to_parquet(tables / "line" / "9.parquet")
    code, _, errors = command("run", "roa-tables", f"tables={tables}", setting, "--out", "out")
    assert (code, errors.count("\n")) == (2, 1)
    assert message in errors
    assert not (tables.parent / "out").exists()
