import numpy as np
import pandas as pd
import pytest

from qsteer import InputError
from qsteer.formats.grids import on_one_grid, read_grids


def table():
    cells = [(name, x, y) for name in ("01", "1") for y in (-5, 0) for x in (0, 5, 10, 15)]
    frame = pd.DataFrame(cells, columns=["subject", "x", "y"])
    return frame.assign(confidence=np.arange(16) / 16)


def saved(frame, path, **options):
    frame.to_parquet(path) if path.suffix == ".parquet" else frame.to_csv(
        path, index=False, **options
    )
    return path


@pytest.mark.parametrize(
    ("name", "change", "options"),
    [
        ("a.parquet", lambda frame: frame, {}),
        ("a.csv", lambda frame: frame.reindex(range(-1, 16)), {"na_rep": "-"}),
        ("a.parquet", lambda frame: frame.set_index("subject").astype(str), {}),
        ("a.csv", lambda frame: frame.iloc[::-1, ::-1].assign(note="ok"), {}),
        ("a.csv", lambda frame: frame, {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"}),
        (
            "a.txt",
            lambda frame: frame.set_axis(["Subject ", "X (mm)", "y_mm", "Confidence"], axis=1),
            {"sep": "\t"},
        ),
    ],
)
def test_tables_as_people_save_them_give_the_same_grids(tmp_path, name, change, options):
    grids = read_grids(saved(change(table()), tmp_path / name, **options))
    assert (grids.names, grids.x.tolist(), grids.y.tolist()) == (
        ("01", "1"),
        [0, 5, 10, 15],
        [-5, 0],
    )
    np.testing.assert_array_equal(grids.confidence, np.arange(16).reshape(2, 2, 4) / 16)


def test_an_accent_is_the_same_however_it_is_encoded(tmp_path):
    frame = table().assign(subject=["Zo\u00eb", "Zoe\u0308"] * 4 + ["b"] * 8)
    assert read_grids(saved(frame, tmp_path / "a.csv")).names == ("Zo\u00eb", "b")


def test_frames_give_their_median_and_cells_without_one_were_never_measured(tmp_path):
    frame = table()
    frames = frame.iloc[[1] * 3].assign(confidence=[0.9, 0.25, np.nan])
    frame.loc[2, "confidence"] = np.nan
    maps = read_grids(saved(pd.concat([frame.drop(3), frames]), tmp_path / "a.csv")).maps
    np.testing.assert_array_equal(maps[0, :5], [0, 0.25, np.nan, np.nan, 0.25])


@pytest.mark.parametrize(("name", "place"), [("a.csv", "line 12"), ("a.parquet", "row 11")])
@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("confidence", "1.2", "subject '1' has confidence '1.2'"),
        ("confidence", "-0.1", "from 0 to 1"),
        ("confidence", "high", "confidence 'high'"),
        ("x", "7", "uneven spacing. Subject '1' has x = 7"),
        ("x", "-3", "uneven spacing. Subject '1' has x = -3"),
        ("x", "30", "uneven spacing. Subject '1' has x = 30"),
        ("y", "", "has y ''"),
        ("subject", "1.", "spelt almost like '1'"),
        ("subject", "l", "subject 'l' has only 1 measured cell"),
        ("subject", " ", "the subject is blank"),
    ],
)
def test_a_wrong_cell_is_named(tmp_path, name, place, column, value, message):
    frame = table().astype(str)
    frame.loc[10, column] = value
    with pytest.raises(InputError, match=f"{place}: .*{message}"):
        read_grids(saved(frame, tmp_path / name))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="y"), "no column named 'y'"),
        (lambda frame: frame.rename(columns={"x": "x (cm)"}), "no column named 'x'"),
        (lambda frame: frame.assign(confidence=[0.5] * 8 + [0] * 8), "subject '1' has only zeros"),
        (lambda frame: frame.assign(y=0), "at least two values"),
        (
            lambda _: pd.DataFrame(
                {"subject": "a", "x": range(200), "y": range(200), "confidence": 1}
            ),
            "10,000 cells",
        ),
    ],
)
def test_a_wrong_table_is_refused(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        read_grids(saved(change(table()), tmp_path / "a.csv"))


def test_a_missing_or_broken_parquet_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_grids(tmp_path / "a.parquet")
    (tmp_path / "a.parquet").write_bytes(b"PAR1 and no more")
    with pytest.raises(InputError, match="as Parquet"):
        read_grids(tmp_path / "a.parquet")


def test_two_tables_share_a_grid_only_if_their_cells_line_up(tmp_path):
    def scaled(by, shift):
        return read_grids(saved(table().eval(f"x = x * {by} + {shift}"), tmp_path / "a.csv"))

    first, second = on_one_grid(scaled(1, 0), scaled(1, -10), "b")
    assert first.x.tolist() == [-10, -5, 0, 5, 10, 15]
    np.testing.assert_array_equal(first.confidence[..., 2:], second.confidence[..., :4])
    assert np.isnan(second.confidence[..., 4:]).all()
    for other in (scaled(1, 2), scaled(2, 0), scaled(0.5, 0)):
        with pytest.raises(InputError, match="same origin and spacing"):
            on_one_grid(scaled(1, 0), other, "b")


@pytest.mark.parametrize("axes", ["x,y", "y,x"])
@pytest.mark.parametrize("own", [(5, 15, 25), (0, 20, 40), (0, 5, 10, 15, 20, 25, 30, 35, 40)])
def test_a_subject_on_a_grid_of_its_own_is_refused(tmp_path, axes, own):
    usual = (0, 10, 20, 30) if own[0] else (0, 10, 20, 30, 40)
    along = {"ann": usual, "bob": own, "cy": usual}
    rows = [f"{name},{a},{b},0.5" for name in along for a in along[name] for b in (0, 10)]
    path = tmp_path / "grids.csv"
    path.write_text("\n".join([f"subject,{axes},confidence", *rows]))
    with pytest.raises(InputError, match=rf"line \d+: uneven spacing.*'bob' has ({axes[0]}|5) "):
        read_grids(path)
