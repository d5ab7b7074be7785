import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_array_equal

from qsteer.errors import InputError
from qsteer.formats.table_curves import read_table_curves

CLEAN = [["t", "a", "b"], [0, 0.1 + 0.2, -2], [0.5, 2.5e-300, 30]]


@pytest.fixture
def saved(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name == "hidden" else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


@pytest.mark.parametrize(
    "rows",
    [
        CLEAN,
        [["Run 3"], [], CLEAN[0], ["s", "MPa", "MPa"], *CLEAN[1:], [], ["# checked"]],
        [[], *([None, None, *row] for row in CLEAN)],
        [CLEAN[0], ["0", "0.3", " -2"], CLEAN[2]],
    ],
)
def test_a_sheet_reads_the_same_however_it_is_laid_out(saved, rows):
    curves = read_table_curves(saved(notes=[["Version", 2]], data=rows, hidden=CLEAN))
    assert (curves.x.tolist(), curves.names) == ([0, 0.5], ["a", "b"])
    np.testing.assert_allclose(curves.y, [[0.3, 2.5e-300], [-2, 30]], rtol=1e-15)


def test_numbers_may_be_names_and_error_cells_are_missing(saved):
    curves = read_table_curves(saved(data=[["t", 7, 8], [0, "#DIV/0!", 1], [1, 2, None]]))
    assert curves.names == ["7", "8"]
    assert_array_equal(curves.y, [[np.nan, 2], [1, np.nan]])


def test_several_sheets_need_a_choice(saved):
    path = saved(one=CLEAN, two=[["t", "c"], [0, 1], [1, 2]])
    assert read_table_curves(path, sheet="two").names == ["c"]
    with pytest.raises(InputError, match=r"2 sheets: 'one', 'two'. Choose one with --sheet"):
        read_table_curves(path)
    with pytest.raises(InputError, match="Did you mean 'two'"):
        read_table_curves(path, sheet="Two")


@pytest.mark.parametrize("cell", ["oops", True, datetime.date(2024, 1, 5)])
def test_a_cell_that_is_no_number_is_named_by_its_row(saved, cell):
    with pytest.raises(InputError, match=r"book\.xlsx, line 5, column 'a': .* is not a number"):
        read_table_curves(saved(data=[[], *CLEAN, [1, cell, 3], [2, 1, 3], [3, 1, 3]]))


def test_an_empty_or_cut_workbook_is_named(saved):
    with pytest.raises(InputError, match=r"book\.xlsx has no data"):
        read_table_curves(saved())
    path = saved(data=CLEAN)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match=r"book\.xlsx is cut short"):
        read_table_curves(path)


@pytest.mark.parametrize("suffix", [".xls", ".ods"])
def test_other_kinds_of_workbook_give_their_stored_values_whatever_they_show(suffix, tmp_path):
    """Each has a title, units, an error cell, a percentage, a total, notes and a hidden sheet."""
    path = Path(__file__).parent / "workbooks" / f"book{suffix}"
    curves = read_table_curves(path)
    assert (curves.x.tolist(), curves.names) == ([0, 0.5, 1], ["a", "b"])
    assert_array_equal(curves.y, [[0.3, 2.5e-300, np.nan], [-2, 30, 0.25]])
    for size in (0, 600, -700):
        (cut := tmp_path / path.name).write_bytes(path.read_bytes()[:size])
        with pytest.raises(InputError, match="is cut short"):
            read_table_curves(cut)
