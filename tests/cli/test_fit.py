import numpy as np
import pandas as pd
import pytest

import plain_numpy

CELL = {"a0": 116.041e-9, "a1": 121.947e-9, "b1": 1.6039, "a2": 73.988e-9, "b2": 7.3032}
CELL_BOUNDS = ["a0=0:4e-7", "a1=0:4e-7", "b1=0.1:5", "a2=0:4e-7", "b2=3:30"]
LINE = ["fit", "data.csv", "--model", "a + b*x", "--out", "out"]


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data.csv").write_text("t,=1+1,<i>$x^$\n0,1,5\n1,3,4\n2,5,\n3,7,2\n")


def test_a_table_gives_a_row_for_each_curve_and_names_stay_text(command, data, tmp_path):
    assert command(*LINE)[0] == 0
    table = pd.read_csv(tmp_path / "out/params.csv")
    assert list(table.columns) == ["curve", "a", "a_stderr", "b", "b_stderr", "rss", "r2", "status"]
    assert table["curve"].tolist() == ["'=1+1", "<i>$x^$"]
    np.testing.assert_allclose(table[["a", "b"]], [[1, 2], [5, -1]])
    assert table["status"].tolist() == ["OK", "OK"]
    assert "<i>" not in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("words", [["a=0:", "b=:1"], ["a=0:", "--bounds", "b=-9:1"]])
def test_bounds_may_follow_one_option_or_several(command, data, tmp_path, words):
    assert command(*LINE, "--bounds", *words, "--fix", "a=1", "--start", "b=0")[0] == 0
    assert pd.read_csv(tmp_path / "out/params.csv").loc[0, ["a", "b", "status"]].tolist() == [
        1,
        1,
        "AT_BOUND",
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--bounds", "a=1"], "'a=1' does not fit the form --bounds p=LOW:HIGH"),
        (["--bounds", "a=2:1"], "reversed"),
        (["--start", "c=1"], "Unknown parameter 'c'"),
        (["--x", "T"], "Did you mean 't'"),
        (["--method", "dqmp"], "needs finite bounds"),
    ],
)
def test_wrong_input_writes_nothing(command, data, tmp_path, words, message):
    code, _, errors = command(*LINE, *words)
    assert (code, errors.count("\n"), (tmp_path / "out").exists()) == (2, 1, False)
    assert message in errors


def test_a_fit_replaces_only_an_earlier_fit_of_the_same_file(command, data, tmp_path):
    (tmp_path / "other.csv").write_text("t,y\n0,1\n1,2\n")
    assert [command(*LINE)[0], command(*LINE, "--method", "ql")[0]] == [0, 0]
    assert "already holds a fit of" in command("fit", "other.csv", *LINE[2:])[2]
    assert "already holds something else" in command(*LINE[:-1], ".")[2]


def test_the_hold_phase_of_a_real_cell(command, reference_data, tmp_path):
    path = reference_data / "fitting/afm/relaxation_cell.csv"
    hold = pd.read_csv(path).query("phase == 'hold'")

    def fitted(method, *options):
        selection = ["--x", "time_s", "--y", "force_N", "--where", "phase=hold", "--x-from-zero"]
        code, _, log = command(
            "fit",
            path,
            "--model",
            "exp-decay",
            *selection,
            "--method",
            method,
            *options,
            "--out",
            method,
        )
        assert code == 0, log
        row = pd.read_csv(tmp_path / method / "params.csv").iloc[0]
        residual = plain_numpy.exp_decay(hold["time_s"] - 2, *row[list(CELL)]) - hold["force_N"]
        return row, residual.abs().mean(), log

    row, least_squares_error, _ = fitted("lsq")
    assert row[list(CELL)].to_dict() == pytest.approx(CELL, rel=5e-5, abs=0)
    assert (row["rss"] / len(hold)) ** 0.5 == pytest.approx(0.809e-9, rel=1e-3, abs=0)
    assert fitted("ql")[1] <= least_squares_error
    first, again = (fitted("dqmp", "--bounds", *CELL_BOUNDS) for _ in range(2))
    assert first[1] == again[1] <= 1.05 * least_squares_error
    assert "Training" not in again[2]
