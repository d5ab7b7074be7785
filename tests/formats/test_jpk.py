import sys
import zipfile

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from qsteer.errors import InputError
from qsteer.formats.jpk import read_jpk_curves

CELL, BRAIN = "fmt-jpk-sr_cell1-0008.jpk-force", "fmt-jpk-cc_pr14-brain-2021.06.30.jpk-force"


@pytest.fixture
def afm(reference_data):
    return reference_data / "fitting/afm"


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    ("name", "export", "column"),
    [(CELL, "relaxation_cell.csv", "force_N"), (BRAIN, "creep_brain.csv", "indentation_m")],
)
def test_the_hold_matches_the_exported_table(afm, name, export, column):
    hold = pd.read_csv(afm / export).query("phase == 'hold'")
    curves = read_jpk_curves(afm / name)
    assert_allclose(curves.x, hold["time_s"] - hold["time_s"].min(), atol=1e-7)
    assert_allclose(curves.y[0], hold[column], rtol=1e-7)


def test_a_segment_and_its_columns_can_be_chosen(afm):
    approach = pd.read_csv(afm / "creep_brain.csv").query("phase=='approach' & indentation_m >= 0")
    curves = read_jpk_curves(
        afm / BRAIN, segment="approach", x="indentation", y=["force"], x_range=(0, 1)
    )
    assert_allclose([curves.x, curves.y[0]], approach[["indentation_m", "force_N"]].T, rtol=1e-7)
    with pytest.raises(InputError, match="Choose from: approach, hold, retract, all"):
        read_jpk_curves(afm / BRAIN, segment="baseline")


def test_a_zip_gives_its_curves_by_name_and_skips_other_files(afm, tmp_path):
    cell, brain = ((afm / name).read_bytes() for name in (CELL, BRAIN))
    members = {"d/b.jpk-force": brain, "a.jpk-force": cell, "__MACOSX/._a.jpk-force": "", "r": ""}
    path = zipped(tmp_path / "all.zip", members)
    with pytest.raises(InputError, match="mixes creep-compliance and stress-relaxation"):
        read_jpk_curves(path)
    curves = read_jpk_curves(path, segment="hold", x="time", y=["force"])
    assert curves.names == ["a.jpk-force", "d/b.jpk-force"]
    assert pd.DataFrame(curves.y).count(axis=1).tolist() == [7680, 3000]


def test_damaged_files_are_named(afm, tmp_path):
    whole = (afm / CELL).read_bytes()
    (tmp_path / "cut.jpk-force").write_bytes(whole[:30000])
    (tmp_path / "cut.zip").write_bytes(whole[:30000])
    zipped(tmp_path / "one.zip", {"a.jpk-force": whole, "b.jpk-force": whole[:99]})
    zipped(tmp_path / "none.zip", {"a.csv": "1"})
    for name, message in {
        "cut.jpk-force": "cut.jpk-force is cut short",
        "cut.zip": "cut.zip is cut short",
        "one.zip": "one.zip: b.jpk-force is cut short",
        "none.zip": "no .jpk-force files",
    }.items():
        with pytest.raises(InputError, match=message):
            read_jpk_curves(tmp_path / name)


def test_without_afmformats_the_message_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "afmformats", None)
    (tmp_path / "a.jpk-force").touch()
    with pytest.raises(InputError, match="pip install afmformats"):
        read_jpk_curves(tmp_path / "a.jpk-force")
