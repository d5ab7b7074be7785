import json
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from qsteer import Status
from qsteer.fitting.output import file_stems
from small_runs import write_curves

X = np.arange(5.0)
AFFINE = np.diag([-2, 1.5, 4, 1])
A, B = np.random.default_rng(0).uniform(50, 100, (2, 4, 3, 2))
SERIES = A[..., None] + B[..., None] * X
MASK = A > 65
LINE = "a + b*x"


def save(name, values, **options):
    nib.Nifti1Image(np.asarray(values, float), AFFINE, **options).to_filename(name)


def load(name):
    return nib.load(f"out/{name}.nii.gz").get_fdata()


def contents(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.fixture
def fit(command):
    """Fits in a folder that holds a scan, and returns params.csv if there is one."""
    save("scan.nii.gz", SERIES, dtype=np.int16)
    save("mask.nii", MASK)
    np.savetxt("scan.bval", X[None])

    def run(data, *options, model=LINE):
        code, _, errors = command("fit", data, "--model", model, "--out", "out", *options)
        assert code == 0, errors
        return pd.read_csv("out/params.csv") if Path("out/params.csv").exists() else None

    return run


@pytest.mark.parametrize(("limit", "dtype"), [(99, "f8"), (9, "f4")])
def test_a_scaled_scan_gives_float_maps_in_its_place(fit, monkeypatch, limit, dtype):
    monkeypatch.setattr("qsteer.fitting.fit_file.MOST_DOUBLE_VOXELS", limit)
    fit("scan.nii.gz", "--mask", "mask.nii")
    names = ["a", "a_stderr", "b", "b_stderr", "r2", "status"]
    assert {path.name for path in contents("out")} == {
        *(f"{name}.nii.gz" for name in names),
        *("fit.json", "report.html"),
    }
    for name in names:
        image = nib.load(f"out/{name}.nii.gz")
        assert image.get_data_dtype() == ("f4" if name == "status" else dtype)
        assert (image.dataobj.slope, image.dataobj.inter) == (1, 0)
        assert_array_equal(image.affine, AFFINE)
    assert_allclose([load("a"), load("b")], np.where(MASK, [A, B], np.nan), atol=0.01)
    assert_array_equal(load("status"), np.where(MASK, Status.OK, Status.NO_DATA))
    report = Path("out/report.html").read_text()
    assert f"{MASK.sum()} of {MASK.sum()} voxels have the status OK" in report
    assert report.count("<img") == 2


def test_maps_give_fixed_values_starts_predictors_and_noise(fit):
    save("a.nii", np.where(A > 90, np.nan, A))
    save("gain.nii", B / 7)
    save("noise.nii", A / 100)
    np.save("start.npy", B)
    options = ["--fix", "a=a.nii", "--start", "b=start.npy", "--sigma", "noise.nii"]
    options += ["--predictor", "g=gain.nii", "--mask", "mask.nii", "--x-range", "1:3"]
    fit("scan.nii.gz", *options, model="a + b*g*x")
    known = MASK & (A <= 90)
    assert_allclose(load("b"), np.where(known, 7, np.nan), rtol=1e-4)
    assert_allclose(load("b_stderr")[known], (A / 100 / (B / 7) / np.sqrt(14))[known], rtol=1e-4)
    assert_array_equal(load("status") == Status.NO_DATA, ~known)


@pytest.mark.parametrize(
    ("option", "good", "bad"),
    [("--fix a=", A, -5), ("--sigma ", A, 0), ("--predictor c=", 1 + 0 * A, np.nan)],
)
def test_a_bad_voxel_in_a_map_gets_a_status_and_the_others_their_fit(fit, option, good, bad):
    values = good.copy()
    values[1, 2, 0] = bad
    save("map.nii", values)
    model = "a + b*c*x" if "c=" in option else LINE
    words = f"{option}map.nii".split()
    fit("scan.nii.gz", *words, "--bounds", "a=0:200", model=model)
    assert np.argwhere(load("status") != Status.OK).tolist() == [[1, 2, 0]]
    assert load("status")[1, 2, 0] == Status.NO_DATA
    assert_allclose(load("b"), np.where(values == good, B, np.nan), rtol=1e-3)


def test_an_array_gives_a_table_or_maps_by_its_shape(fit):
    np.save("rows.npy", SERIES[:, 0, 0])
    np.save("keep.npy", [1, 0, 0, 1])
    table = fit("rows.npy", "--x", "scan.bval", "--mask", "keep.npy")
    assert_allclose(table[["curve", "a"]], [[0, A[0, 0, 0]], [3, A[3, 0, 0]]])
    np.save("rows.npy", SERIES[:, :, 0])
    assert fit("rows.npy", "--x", "scan.bval") is None
    assert_allclose(np.load("out/b.npy"), B[:, :, 0])


def test_a_long_table_with_ragged_curves_and_its_own_noise(fit):
    Path("long.csv").write_text(
        "cell;t;y;sd;base\np;0;1;0,5;1\np;1;3;0,5;1\np;2;5;0,5;1\nq;1;7;2;7\nq;5;3;2;7\n"
    )
    table = fit("long.csv", "--sigma", "sd", "--fix", "a=base", "--x-from-zero")
    assert table["curve"].tolist() == ["p", "q"]
    assert_allclose(table[["a", "b", "b_stderr"]], [[1, 2, 0.5 / 5**0.5], [7, -1, 0.5]])


@pytest.mark.parametrize(
    "options",
    [["--y", "p", "--y", "q", "--sigma", "dp", "--sigma", "dq"], ["--sigma", "errors.csv"]],
)
def test_each_curve_of_a_wide_table_may_have_its_own_noise(fit, options):
    Path("wide.csv").write_text("t,p,dp,q,dq\n1,2,1,3,2\n2,4,1,6,2\n")
    Path("errors.csv").write_text("t,q,p\n1,2,1\n2,2,1\n")
    table = fit(
        "wide.csv", "--fix", "a=0", *options, *(["--y", "p", "--y", "q"] * (len(options) < 3))
    )
    assert_allclose(table["b_stderr"], np.array([1, 2]) / 5**0.5)


def test_fixed_values_from_a_table_go_by_the_curves_names(fit):
    Path("wide.csv").write_text("t,=p,q\n1,3,12\n2,5,14\n")
    Path("params.csv").write_text("curve,a,a_stderr\nq,10,0\nr,0,0\n'=p,1,0\n")
    assert_allclose(fit("wide.csv", "--fix", "a=params.csv")[["a", "b"]], [[1, 2], [10, 2]])


def test_a_formula_may_call_x_by_its_columns_name(fit):
    Path("dose.csv").write_text("dose,y,heat\n0,1,1\n1,7,3\n2,9,2\n")
    table = fit("dose.csv", "--predictor", "g=heat", model="a + b*g*dose")
    assert_allclose(table[["a", "b"]], [[1, 2]])


def test_a_title_that_is_no_variable_of_the_formula_is_not_its_predictor(fit):
    Path("bare.csv").write_text("0,1\n1,3\n2,5\n")
    assert_allclose(fit("bare.csv", model="a + b*(t - 1)")[["a", "b"]], [[3, 2]])


def test_the_tofts_model_takes_its_input_from_a_file(fit):
    t = np.linspace(0, 5, 301)
    tissue = 0.3 * (np.exp(-0.5 * t) - np.exp(-t)) / (1 - 0.5)  # Ktrans 0.3 and ve 0.6
    pd.DataFrame({"t": t, "C": tissue}).to_csv("dce.csv", index=False)
    pd.DataFrame({"t": t, "blood": np.exp(-t)}).to_csv("aif.csv", index=False)
    table = fit("dce.csv", "--predictor", "ca=aif.csv", model="tofts")
    assert_allclose(table[["Ktrans", "ve"]], [[0.3, 0.6]], rtol=1e-3)


def test_the_solvers_options_reach_fit(fit, command, monkeypatch):
    given = {}

    def record(model, **arguments):
        given.update(arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr("qsteer.fitting.fit_file.fit", record)
    words = "--loss huber --noise rician --prior a=p b=q --sigma 2 --workers 3 --address auto"
    command("fit", "scan.nii.gz", "--model", LINE, "--out", "out", *words.split())
    keys = ("loss", "noise", "prior", "sigma", "workers", "address")
    assert [given[key] for key in keys] == ["huber", "rician", {"a": "p", "b": "q"}, 2, 3, "auto"]


def test_names_that_would_share_a_file_are_told_apart():
    names = ["S", "s", "R2", "status", "a_stderr", "a", "con", "é" * 300, "é" * 301]
    stems = list(file_stems(names).values())
    assert stems[:7] == ["S", "s_", "R2_", "status_", "a_stderr", "a_", "con_"]
    assert stems[7] != stems[8]
    assert len(f"{stems[8]}_stderr.nii.gz".encode()) < 255


def test_a_new_fit_removes_the_old_one_and_keeps_the_users_files(fit):
    fit("scan.nii.gz")
    Path("out/notes.txt").write_text("mine")
    fit("scan.nii.gz", model="r2 + b*x")
    assert not list(Path("out").glob("a*"))
    assert Path("out/notes.txt").read_text() == "mine"
    assert json.loads(Path("out/fit.json").read_text())["maps"]["r2"] == "r2_.nii.gz"
    assert_allclose([load("r2_"), load("r2")], [A, np.ones_like(A)], atol=0.01)


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize(("error", "code"), [(OSError("No space"), 1), (KeyboardInterrupt(), 130)])
def test_a_failed_write_changes_nothing(fit, command, monkeypatch, earlier, error, code):
    def fail(*_):
        raise error

    if earlier:
        fit("scan.nii.gz", "--mask", "mask.nii")
    before = contents()
    monkeypatch.setattr("qsteer.platform.report.write_report", fail)
    assert command("fit", "scan.nii.gz", "--model", LINE, "--out", "out")[0] == code
    assert contents() == before


def test_a_fit_does_not_replace_its_own_input(fit, command):
    fit("scan.nii.gz")
    words = ["fit", "scan.nii.gz", "--model", LINE, "--out", "out", "--fix", "a=out/a.nii.gz"]
    assert "out/a.nii.gz is an input" in command(*words)[2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("scan.nii.gz --x three.txt", "scan.nii.gz has 5 volumes, but three.txt lists 3 values"),
        ("scan.nii.gz --mask small.nii", "small.nii has shape (2, 3, 2), but the data need"),
        ("scan.nii.gz --fix a=small.nii", "small.nii has shape (2, 3, 2), but the data need"),
        ("scan.nii.gz --sigma three.txt", "three.txt lists 3 values"),
        ("scan.nii.gz --sigma zero.nii", "sigma from zero.nii is 0 for voxel ("),
        ("scan.nii.gz --mask absent.nii", "absent.nii: No such file"),
        ("scan.nii.gz --x-range 0:0", "Cannot fit scan.nii.gz: "),
        ("scan.nii.gz --y a", "--y does not apply"),
        ("cut.nii.gz --x scan.bval", "cut.nii.gz is cut short"),
        ("t.csv --mask mask.nii", "--mask does not apply"),
        ("t.csv --fix a=one", "'one', which is not a number, a column of t.csv or a file"),
        ("t.csv --fix a=nan", "Give a finite number"),
        ("t.csv --fix a=1 a=2", "--fix names a twice"),
        ("t.csv --fix a=z", "the column 'z' varies within y"),
        ("t.csv --fix a=three.txt", "three.txt lists 3 values, but there are 2 curves"),
        ("t.csv --sigma late.csv", "late.csv has other values of 't'"),
        ("t.csv --sigma 1 --sigma 2", "once for each --y"),
        ("t.csv --loss cubes", "Unknown loss 'cubes'"),
        ("t.csv --noise pink", "Unknown noise"),
        ("t.csv --prior a=uniform --prior uniform", "does not fit the form --prior p=NAME"),
        ("t.csv --model tofts", "Give --predictor ca="),
        ("t.csv --model " + "x+" * 2000 + "a", "the limit is"),
    ],
    ids=lambda text: text[:40],
)
def test_wrong_input_names_its_cause_and_writes_nothing(fit, command, words, message):
    Path("three.txt").write_text("1 2 3")
    Path("t.csv").write_text("t,y,z\n0,1,1\n1,2,3\n2,3,4\n")
    Path("late.csv").write_text("t,sigma\n1,1\n2,1\n3,1\n")
    Path("cut.nii.gz").write_bytes(Path("scan.nii.gz").read_bytes()[:-40])
    save("small.nii", MASK[:2])
    save("zero.nii", 0 * A)
    before = contents()
    code, _, errors = command("fit", "--model", LINE, "--out", "out/deep", *words.split())
    assert (code, errors.count("\n"), contents()) == (2, 1, before)
    assert message in errors


@pytest.mark.parametrize("times", [(3, 2, 1, 0), (2, 0, 3, 1)])
def test_a_later_time_column_that_does_not_rise_is_never_taken_for_y(command, tmp_path, times):
    rows = "".join(f"{0.5**time},{time}\n" for time in times)
    (tmp_path / "decay.csv").write_text("signal,time\n" + rows)
    code, _, errors = command("fit", "decay.csv", "--model", "t2", "--out", "out")
    assert (code, "x may be 'signal' or 'time'" in errors) == (2, True)


def test_a_table_that_stays_on_disk_is_written_in_blocks_like_a_small_one(command, monkeypatch):
    write_curves(Path("curves.npy"), 3000)
    words = "fit", "curves.npy", "--x", "curves.txt", "--model", "t2", "--out"
    small = command(*words, "small")[1]
    monkeypatch.setattr("qsteer.formats.mapped._MOST_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr("qsteer.formats.mapped.ROWS_PER_BLOCK", 700)
    assert command(*words, "large")[1] == small.replace("small", "large")
    for name in ("params.csv", "report.html"):
        assert Path("large", name).read_bytes() == Path("small", name).read_bytes()
