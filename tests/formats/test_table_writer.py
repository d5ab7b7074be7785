import csv

import numpy as np
import pandas as pd
import pytest

from qsteer.formats.table_writer import write_table


def written(frame, folder):
    write_table(frame, folder / "out" / "table.csv")
    with (folder / "out" / "table.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_floats_keep_every_digit_and_the_index_is_left_out(tmp_path):
    frame = pd.DataFrame({"curve": ["007", "µ"], "a": [0.1 + 0.2, -5e-324]}, index=[4, 4])
    assert written(frame, tmp_path) == [
        ["curve", "a"],
        ["007", "0.30000000000000004"],
        ["µ", "-5e-324"],
    ]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", "\r=1", "-inf"])
def test_formulas_become_text_in_cells_and_headers(tmp_path, text, dtype):
    frame = pd.DataFrame({text: pd.Series([text], dtype=dtype)})
    assert written(frame, tmp_path) == [[f"'{text}"], [f"'{text}"]]
    assert frame[text].tolist() == [text]


@pytest.mark.parametrize("text", ["-1", "+2.5", "-1e-3", "a=b", "a\r=1", "a,=1"])
def test_numbers_and_other_text_are_unchanged(tmp_path, text):
    assert written(pd.DataFrame({"curve": [text]}), tmp_path) == [["curve"], [text]]


def test_missing_values_are_empty_cells(tmp_path):
    frame = pd.DataFrame({"curve": ["a", None], "b": [np.nan, 1.0]})
    assert written(frame, tmp_path) == [["curve", "b"], ["a", ""], ["", "1.0"]]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    with pytest.raises(UnicodeEncodeError):
        write_table(pd.DataFrame({"curve": ["\ud800"]}, dtype=object), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_large_table_reads_back_like_a_small_one(tmp_path):
    values = np.append(np.random.default_rng(0).normal(size=110_000), [np.nan, np.inf])
    frame = pd.DataFrame({"curve": ["=1+1", 'a,"b"\r'] * (len(values) // 2), "a": values})
    rows = written(frame, tmp_path)
    assert [rows[0], rows[-2], rows[-1]] == [["curve", "a"], ["'=1+1", ""], ['a,"b"\r', "inf"]]
    assert [float(row[1]) for row in rows[1:-2]] == values[:-2].tolist()
