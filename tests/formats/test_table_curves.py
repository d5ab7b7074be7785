import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from qsteer.errors import InputError
from qsteer.formats.table_curves import read_table_curves

NAN = np.nan
PHASES = "t,a,phase,run\n0,1,rise,1\n1,2,hold,1.0\n2,3,hold,2\n3,4,hold,2\n"


@pytest.fixture
def read(tmp_path):
    def read_text(text, x_file=None, **options):
        (tmp_path / "data.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        if x_file is not None:
            (tmp_path / "x.txt").write_text(x_file)
            options["x"] = str(tmp_path / "x.txt")
        return read_table_curves(tmp_path / "data.csv", **options)

    return read_text


def contents(curves):
    return curves.x_label, curves.x.tolist(), curves.names, curves.y.tolist()


SAVED = {
    "clean": "t,a,b\n0,1.5,-2\n0.5,2.5,30\n",
    "mark and CRLF": "\ufefft,a,b\r\n0,1.5,-2\r\n0.5,2.5,30",
    "CR": "t,a,b\r0,1.5,-2\r0.5,2.5,30\r",
    "semicolons": "sep=;\nt;a;b\n0;1,5;-2\n0,5;2,5;30\n",
    "tabs and labels": "t\ta\tb\tnote\n0\t1.5\t-2\tcell 12\n0.5\t2.5\t30\tcell 13\n",
    "spaces": "  t    a   b\n  0  1.5  -2 \n0.5  2.5  30\n",
    "spaces and decimal commas": "t a b\n0 1,5 -2\n0,5 2,5 30\n",
    "quoted": '"t", "a", "b"\n"0","1,5","-2"\n"0,5","2,5","30"\n',
    "padded": "t , a , b\n0 , 1.5 , −2\n.5 , +2.5 , 3E1\n",
    "title": "Run 3\nOperator,Ann\n\nt,a,b\n0,1.5,-2\n0.5,2.5,30\n",
    "padded title": "Run 3,,\nTemperature,25,\nt,a,b\n0,1.5,-2\n0.5,2.5,30\n",
    "comments": '# a 5" disc, 2, 3\nt,a,b\n0,1.5,-2\n#0.2,9,9\n0.5,2.5,30\n# end\n',
    "numpy header": "# t a b\n0 1.5 -2\n0.5 2.5 30\n",
    "units": "t,a,b\ns, MPa,-\n0,1.5,-2\n0.5,2.5,30\n",
    "blanks": "\nt,a,b,,\n\n0,1.5,-2,,\n,,,,\n0.5,2.5,30\n\n",
    "margin": ",Title,,\n,t,a,b\n,0,1.5,-2\n,0.5,2.5,30\n",
    "pandas index": ",t,a,b\n0,0,1.5,-2\n1,0.5,2.5,30\n",
    "R row names": '"t" "a" "b"\n"1" 0 1.5 -2\n"2" 0.5 2.5 30\n',
    "labels": "id,t,a,b\n#1,0,1.5,-2\nx_2,0.5,2.5,30\n",
    "label on two lines": 't,a,b,note\n0,1.5,-2,"one\ntwo"\n0.5,2.5,30,1_2\n',
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    assert contents(read(text)) == ("t", [0, 0.5], ["a", "b"], [[1.5, 2.5], [-2, 30]])


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("t,007,NA\n", ["007", "NA"]),
        ("t,1,2\n", ["1", "2"]),
        ("t,a,a\n", ["a", "a"]),
        ("", ["2", "3"]),
    ],
)
def test_names_are_the_header_text_or_column_numbers(read, header, names):
    curves = read(header + "0,5,6\n1,7,8\n")
    assert (curves.names, curves.y.tolist()) == (names, [[5, 7], [6, 8]])


def test_missing_values_and_empty_columns_are_nan(read):
    curves = read("t,a,b,c\n0,,NA,\n1,2,#N/A,\n2,NaN,3,\nNA,,,\n")
    assert curves.x.tolist() == [0, 1, 2]
    assert_array_equal(curves.y, [[NAN, 2, NAN], [NAN, NAN, 3], [NAN, NAN, NAN]])


def test_a_space_after_a_comma_does_not_make_it_a_decimal_mark(read):
    assert contents(read("t, a\n0, 1.5\n1, 2.5\n")) == ("t", [0, 1], ["a"], [[1.5, 2.5]])


def test_a_first_curve_with_no_values_is_not_taken_for_a_header(read):
    curves = read("p,nan,nan,nan\nq,4,5,6\n", "0 10 20")
    assert curves.names == ["p", "q"]
    assert_array_equal(curves.y, [[NAN, NAN, NAN], [4, 5, 6]])


def test_numbers_read_back_exactly(read):
    values = np.random.default_rng(0).normal(size=(50, 4)) * np.logspace(-300, 300, 4)
    curves = read(pd.DataFrame(values).to_csv())
    assert curves.names == ["1", "2", "3"]
    assert_array_equal(np.vstack([curves.x, curves.y]), values.T)


def test_options_pick_columns_and_rows(read):
    assert contents(
        read(PHASES, x="a", y=["run", "t"], where={"phase": "hold"}, x_range=(0, 3))
    ) == ("a", [2, 3], ["run", "t"], [[1, 2], [1, 2]])


def test_where_compares_numbers_by_value_and_its_column_is_no_curve(read):
    assert contents(read(PHASES, where={"run": "1"})) == ("t", [0, 1], ["a"], [[1, 2]])


def test_text_outside_the_chosen_rows_does_no_harm(read):
    assert read("t,a\n0,1\n1,2\n2,overload\n", x_range=(0, 1)).y.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("x_file", "label"),
    [
        ("0\n10\n20\n", "x"),
        ("0 10 20 ", "x"),
        ("b value\n0\n10\n20", "b value"),
        ("b,0,10,20", "b"),
    ],
)
def test_an_x_file_is_a_column_or_a_line(read, x_file, label):
    curves = read("p,q\n1,4\n2,5\n3,6\n", x_file)
    assert contents(curves) == (label, [0, 10, 20], ["p", "q"], [[1, 2, 3], [4, 5, 6]])


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1,2,3\n4,5,6\n", ["1", "2"]),
        ("007,1,2,3\nNA,4,5,6\n", ["007", "NA"]),
        ("id,b0,b1,b2\np,1,2,3\nq,4,5,6\n", ["p", "q"]),
        ("id,0,10,20\np,1,2,3\nq,4,5,6\n", ["p", "q"]),
        (",0,1,2\np,1,2,3\nq,4,5,6\n", ["p", "q"]),
    ],
)
def test_curves_are_rows_where_only_that_fits_the_x_file(read, text, names):
    curves = read(text, "0 10 20", x_range=(5, 20))
    assert contents(curves) == ("x", [10, 20], names, [[2, 3], [5, 6]])


def test_names_settle_a_square_table(read):
    assert read("p,q\n1,2\n3,4\n", "0 10").y.tolist() == [[1, 3], [2, 4]]
    assert read("p,1,2\nq,3,4\n", "0 10").y.tolist() == [[1, 2], [3, 4]]
    assert read("id,a,b\np,1,2\nq,3,4\n", "0 10", y=["q"]).y.tolist() == [[3, 4]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("t,a\n0,1\n\n1,oops\n2,3\n", {}, "line 4, column 'a': 'oops' is not a number"),
        ("t,a\n0,oops\n1,2\n2,3\n", {}, "line 2, column 'a': 'oops' is not a number"),
        ("t,a\nO,1\n1,2\n2,3\n", {}, "line 2, column 't': 'O' is not a number"),
        ("t,a\n0,1\n1,1_0\n", {}, "'1_0' is not a number"),
        ("t,a,b\n0,1 mV,2\n1,2 mV,3\n", {}, "'1 mV' is not a number"),
        ("t,a\n0,1\n,2\n", {}, "line 3, column 't': the row has y values but no finite x"),
        ("t,a\n0,1\n#N/A,2\n", {}, "line 3, column 't': the row has y values but no finite x"),
        ("t,a,b\n0,1,2\n1,2", {}, "line 3: the row has 2 cells, but the table has 3"),
        ("t,a\n0,1\n1,2,3\n2,3\n", {}, "line 3: the row has 3 cells, but the table has 2"),
        ("t,a\n0,5,1,5\n1,5,2,5\n", {}, "line 2: the row has 4 cells.*decimal comma"),
        ("a\n0,5\n1,5\n", {}, "line 2: one name stands over two columns"),
        ('t,a\n0,1\n1,"2\n2,3\n', {}, "line 3: .*quotation marks"),
        ("t\ta\n0\t1,234\n1\t2,345\n", {}, "'1,234' is ambiguous.*thousands"),
        ("t,a\n1,1 000\n2,2 500\n", {}, "'1 000' is not a number"),
        ("Run A\nt,a\ns,mV/s\n1,+2 000\n2,3 000\n", {}, "is not a number|no column of numbers"),
        ("Run A\nt,a\n" + "1,2 000\n" * 99, {}, "'2 000' is not a number"),
        ("t,a\n1,900\n2,2 500\nTotal,3 400\n", {}, "is not a number"),
        ("t,a\n1,0\n2,1\nTotal,5e-99999999999999999999\n", {}, "'Total' is not a number"),
        ("t;a\n0,5;1.234\n1,5;2,5\n", {}, "'1.234' is ambiguous"),
        ("time,a,b\n12:00,1,2\n12:01,2,3\n", {}, "'12:00' is a date or time.*--x"),
        (",a,b\n0,1,2\n10,2,3\n", {}, "may be x or a row's index.*--x"),
        ("t,a,t,b\n0,1,0,2\n1,2,5,3\n", {}, "several x columns"),
        ("t,a,a\n0,1,2\n", {"y": ["a"]}, "2 columns named 'a'"),
        ("t,a\n\nO,1\n1,2\n2,3\n", {}, "line 3, column 't': 'O' is not a number"),
        ("0,1,2\n0.5,1.5,2.5\n", {}, "line 1: .*data or the columns' numbers"),
        ("id,t,a\np,0,1\nq,1,2\nr,2,4\nTotal,9,70\n", {}, "line 5: .* labelled as a total"),
        ("id,b0,b10,b50\np,9,8,7\nq,7,5,3\nr,6,5,4\n", {}, "x may run along the top"),
        ("id,0 s,5 s,9 s\np,9,8,7\nq,7,5,3\nr,6,5,4\n", {}, "x may run along the top"),
        ("0,5,10,20\n9,8,7,6\n7,5,3,2\n", {}, "x may run along the top"),
        ("", {}, "has no data"),
        ("t,a\n", {}, "has no data"),
        ("t\n0\n1\n", {}, "no column of numbers besides x"),
        ("t,µ\n0,1\n".encode("cp1252"), {}, "not UTF-8"),
        (b"PK\3\4\0\0", {}, "binary"),
        (PHASES, {"y": ["rum"]}, "Did you mean 'run'"),
        (PHASES, {"x": "T"}, "Did you mean 't'"),
        (PHASES, {"y": ["phase"]}, "line 2, column 'phase': 'rise' is not a number"),
        (PHASES, {"where": {"phase": "Hold"}}, "--where phase.*Did you mean 'hold'"),
        (PHASES, {"x_range": (5, 9)}, "runs from 0 to 3.*--x-range"),
        ("1,2\n3,4\n", {"x_file": "0 1"}, "either could be the curves"),
        ("1,2\n3,4\n", {"x_file": "0 1 2"}, "2 rows and 2 columns.*lists 3 values"),
    ],
)
def test_wrong_input_gets_one_line_with_its_place_and_cause(read, text, options, message):
    with pytest.raises(InputError, match=message) as error:
        read(text, **options)
    assert "data.csv" in str(error.value)
    assert "\n" not in str(error.value)


ROWS = "roi,0,10,20\np,1.0,2.0,4.0\nq,2.0,5.0,4.0\nr,7.0,3.0,5.0\n"
POINTS = "well,t,y\nA1,0,1.0\nA2,10,2.0\nA3,20,4.0\n"
LONG = "sample,t,y\np,0,1\np,10,2\np,20,4\n{}q,0,2\nq,10,5\nq,20,4\n{}"


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (ROWS + "Total,10,10,13\n", 3),
        (ROWS + "\nMEAN:,3.33,3.33,4.33\nStd. dev,3.21,1.53,0.58\nn,3,3,3\n", 3),
        ((ROWS + "Mittelwert,3.3,3.3,4.3\n").replace(",", ";").replace(".", ","), 3),
        (POINTS + "Total,30,7\n", 1),
        (POINTS + "Average,,2.3\n", 1),
        ("t,y\n0,1\n10,2\n20,4\nSum,7\n", 1),
        ("t,y,note\n0,1,\n10,2,\n20,4,\n30,7,total\n", 1),
        (LONG.format("p Total,30,7\n", "q Total,30,11\nGrand Total,60,18\n"), 2),
        (LONG.format("mean,10,2.33\n", "mean,10,3.67\n"), 2),
    ],
)
def test_a_row_that_summarises_others_is_neither_a_curve_nor_a_point(read, text, count):
    curves = read(text)
    assert curves.x.tolist() == [0, 10, 20]
    assert curves.y.tolist() == [[1, 2, 4], [2, 5, 4], [7, 3, 5]][:count]
    assert "left out" in curves.notes[0]


def test_a_curve_named_total_stays_if_it_is_no_sum_or_is_asked_for(read):
    assert read(ROWS + "total,20,30,10\n").names == ["p", "q", "r", "total"]
    assert read(ROWS + "Total,10,10,13\n", y=["Total"]).y.tolist() == [[10, 10, 13]]
    assert read(LONG.format("", "").replace("q", "total")).names == ["p", "total"]
    assert read("t,y,note\n0,1,\n1,2,\n2,3,\n3,4,max\n").y.tolist() == [[1, 2, 3, 4]]


def test_a_folder_and_a_missing_file_are_named(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        read_table_curves(tmp_path)
    with pytest.raises(InputError, match=r"absent\.csv: No such file"):
        read_table_curves(tmp_path / "absent.csv")


def test_the_hold_phase_of_a_real_relaxation(reference_data):
    path = reference_data / "fitting/afm/relaxation_cell.csv"
    curves = read_table_curves(path, x="time_s", y=["force_N"], where={"phase": "hold"})
    assert (curves.y.shape, curves.x[0], curves.y[0, 0]) == ((1, 7680), 2, 3.23945833e-07)


def test_a_real_table_with_a_units_row(reference_data):
    curves = read_table_curves(reference_data / "fitting/pyvisco/time_user_master.csv")
    assert (curves.names, curves.x[0], curves.y[0, 0]) == (["E_relax"], 0.00281764, 1714.266)
