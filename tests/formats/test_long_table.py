import numpy as np
import pytest
from numpy.testing import assert_array_equal

from qsteer.errors import InputError
from qsteer.formats import curves as curves_module
from qsteer.formats.table import read_table
from qsteer.formats.table_curves import read_table_curves

NAN = np.nan
LONG = "curve,t,y\n{0},0,1\n{0},1,2\n{0},2,3\n{1},0,4\n{1},1,5\n{1},2,6\n"


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "data.csv").write_text(text)
        return read_table_curves(tmp_path / "data.csv", **options)

    return read_text


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (LONG.format("b", "a"), ["b", "a"]),
        (LONG.format("007", "7"), ["007", "7"]),
        (LONG.format("1a", "NA"), ["1a", "NA"]),
        (LONG.format("b", "a").replace("curve", "tissue"), ["b", "a"]),
        (LONG.format(12, 3).replace("curve", "Subject ID"), ["12", "3"]),
        ("t,y,well\n0,1,b\n0,4,a\n1,2,b\n1,5,a\n2,3,b\n2,6,a\n", ["b", "a"]),
        ("cell,t,y\nb,0,1\n,1,2\n,2,3\na,0,4\n,1,5\n,2,6\n", ["b", "a"]),
        ("id,y,time (s)\nb,1,0\nb,2,1\nb,3,2\na,4,0\na,5,1\na,6,2\n", ["b", "a"]),
        ("Date,5 May,,\n\nid,0,1,2\nb,1,2,3\na,4,5,6\n", ["b", "a"]),
        ("Title,,,\nid,0,1,2\nb,1,2,3\na,4,5,6\n", ["b", "a"]),
        ("b,0,1\nb,1,2\nb,2,3\na,0,4\na,1,5\na,2,6\n", ["b", "a"]),
        ("id,0,1,2\nb,1,2,3\na,4,5,6\n".replace("0,1,2", "0.0,1.0,2.0"), ["b", "a"]),
    ],
)
def test_the_layout_is_found_without_options_and_said(read, text, names):
    curves = read(text)
    assert (curves.x.tolist(), curves.y.tolist()) == ([0, 1, 2], [[1, 2, 3], [4, 5, 6]])
    assert curves.names == names
    assert "curve" in curves.notes[-1]


def test_curves_may_differ_in_x_and_length(read):
    text = "id,t,y,e\np,0,1,.1\nq,0.5,4,.2\np,1,2,.3\nq,7,,.4\np,2,3,.5\nr,9,9,.6\n"
    curves = read(text, extras=["e"], x_range=(0, 8))
    assert curves.names == ["p", "q", "r"]
    assert_array_equal(curves.x, [[0, 1, 2], [0.5, 7, NAN], [NAN] * 3])
    assert_array_equal(curves.y, [[1, 2, 3], [4, NAN, NAN], [NAN] * 3])
    assert_array_equal(curves.columns["e"], [[0.1, 0.3, 0.5], [0.2, 0.4, NAN], [NAN] * 3])


def test_several_columns_may_name_the_curves_and_hold_them(read):
    text = "who,side,t,a,b\n" + "".join(
        f"{who},{side},{t},{10 * i + t},{-t}\n"
        for i, (who, side) in enumerate(["pL", "pR", "qL"])
        for t in range(3)
    )
    with pytest.raises(InputError, match="'who' and 'side' could each name the curves"):
        read(text)
    curves = read(text, curve=["who", "side"])
    assert curves.names[1::2] == ["p / R / a", "p / L / b", "q / L / b"]
    assert curves.y[:, 1].tolist() == [1, 11, 21, -1, -1, -1]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("t,y,phase\n0,1,up\n1,2,up\n2,3,down\n3,4,down\n4,5,up\n5,6,up\n", ["y"]),
        ("t,sample,blank\n0,1,0\n1,1,0\n2,2,0\n3,2,0\n4,1,0\n5,1,0\n", ["sample", "blank"]),
        ("dose,a,b\n1,1,2\n1,2,3\n1,3,4\n2,4,5\n2,5,6\n2,6,7\n", ["a", "b"]),
        ("t,y,well\n0,1,a\n0,2,b\n0,3,c\n1,4,d\n1,5,e\n1,6,f\n", ["y"]),
    ],
)
def test_phases_and_replicates_stay_one_curve(read, text, names):
    curves = read(text)
    assert (curves.names, curves.y.shape[1]) == (names, 6)


def test_pooling_joins_the_curves(read):
    assert read(LONG.format("p", "q"), pool=True).y.tolist() == [[1, 2, 3, 4, 5, 6]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            LONG.format(20, 37.5).replace("curve,t", "T,u"),
            {},
            "'T' may be x or may name the curves",
        ),
        (LONG.format(20, 37.5).replace("curve", "T"), {"x": "t"}, "whenever 'T' changes"),
        (LONG.format("p", "q") + ",3,7\n", {}, "line 8, column 'curve': the row names no curve"),
        (LONG.format("p", "q") + "q,3,oops\n", {}, "line 8, column 'y': 'oops' is not a number"),
        (LONG.format("p", "q") + "Q,3,7\n", {}, "line 8, .*'Q' may be a misspelling of 'q'"),
        (LONG.format("p", "q"), {"curve": ["Curve"]}, "Did you mean 'curve'"),
    ],
)
def test_what_is_unclear_is_refused(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_padding_has_a_limit(read, monkeypatch):
    monkeypatch.setattr(curves_module, "MAX_PADDING", 1)
    with pytest.raises(InputError, match="3 curves, of 1 to 3 points"):
        read(LONG.format("p", "q") + "r,0,1\n")


def test_real_temperature_sets(reference_data):
    curves = read_table_curves(reference_data / "fitting/pyvisco/time_user_raw.csv", y=["E_relax"])
    assert (curves.names, curves.y[0, 0]) == ([str(i) for i in range(21)], 8097.175545)


@pytest.mark.parametrize("title", ["", "Plate 7\n"])
def test_a_column_of_names_may_begin_with_words_and_go_on_with_numbers(tmp_path, title):
    rows = [f"{name},{t},{t / 10}" for name in ("control", 1, 2, 3) for t in range(4)]
    (path := tmp_path / "long.csv").write_text(title + "\n".join(["id,t,y", *rows]))
    table = read_table(path)
    assert (table.names, table.distinct(0)[0]) == (["id", "t", "y"], ["control", "1", "2", "3"])
