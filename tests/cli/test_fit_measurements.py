"""The command on real measurements, against SciPy and the answers that come with the data."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import least_squares

from qsteer import Status

START = [350, 0.2, 0.03, 0.001]  # S0, f, Dp and D


def ivim(b, s0, f, fast, slow):
    return s0 * (f * np.exp(-b * fast) + (1 - f) * np.exp(-b * slow))


@pytest.mark.parametrize(
    ("options", "bounds"),
    [
        ([], (0, [np.inf, 1, np.inf, np.inf])),
        (["--bounds", "Dp=0.005:0.2", "D=0:0.005"], ([0, 0, 0.005, 0], [np.inf, 1, 0.2, 0.005])),
    ],
    ids=["physical limits", "OSIPI's ranges"],
)
def test_the_spinal_cord_is_fitted_no_worse_than_by_scipy(command, reference_data, options, bounds):
    folder = reference_data / "fitting/spinal-ivim"
    scan, mask = folder / "dwi_rl.nii.gz", folder / "cord_seg_dilated.nii.gz"
    b, inside = np.loadtxt(folder / "bval_rl.txt"), nib.load(mask).get_fdata() > 0
    curves = nib.load(scan).get_fdata()[inside]
    compared = slice(None, None, 2)  # SciPy takes 15 ms a voxel.
    theirs = [
        least_squares(lambda p, y=y: ivim(b, *p) - y, START, bounds=bounds, x_scale=START).cost
        for y in curves[compared]
    ]
    assert command("fit", scan, "--model", "ivim", "--mask", mask, *options, "--out", "out")[0] == 0
    maps = [nib.load(f"out/{name}.nii.gz") for name in ("S0", "f", "Dp", "D", "status")]
    *theta, status = (image.get_fdata()[inside] for image in maps)
    ours = ((ivim(b[:, None], *theta).T - curves) ** 2).sum(axis=1) / 2
    assert (len(ours), (status == Status.NO_DATA).sum()) == (2523, 0)
    assert np.mean(ours[compared] <= np.multiply(theirs, 1 + 1e-5)) >= 0.995
    assert (theta[2] >= theta[3]).all()
    np.testing.assert_array_equal(maps[0].affine, nib.load(scan).affine)


@pytest.fixture
def fit_jpk(command, reference_data):
    def run(name, model):
        path = reference_data / "fitting/afm" / name
        code, _, errors = command("fit", path, "--model", model, "--out", "out")
        assert code == 0, errors
        table = pd.read_csv("out/params.csv")
        assert set(table["status"]) == {"OK"}
        return table

    return run


@pytest.mark.parametrize(
    ("name", "model", "answer"),
    [
        (
            "sr_cell1-0008",
            "exp-decay",
            {"a0": 116.041e-9, "a1": 121.947e-9, "b1": 1.6039, "a2": 73.988e-9, "b2": 7.3032},
        ),
        (
            "cc_pr14-brain-2021.06.30",
            "exp-rise",
            {"a0": 15.4909e-6, "a1": 0.2333e-6, "b1": 0.08697, "a2": 1.6272e-6, "b2": 1.7944},
        ),
        ("cc_pr14-polymergel-2021.06.30", "exp-rise", {"b1": 0.0198, "b2": 0.7735}),
    ],
)
def test_the_hold_of_a_jpk_curve(fit_jpk, name, model, answer):
    row = fit_jpk(f"fmt-jpk-{name}.jpk-force", model).iloc[0]
    digits = 3e-3 if "gel" in name else 3e-4  # as many as the answers have
    assert row[list(answer)].to_dict() == pytest.approx(answer, rel=digits, abs=0)


def test_a_zip_of_jpk_curves(fit_jpk):
    table = fit_jpk("10.1002_btm2.10294_fig5d-cell1.zip", "exp-decay")
    assert table["curve"].tolist() == [f"cell1-{i:04}.jpk-force" for i in range(1, 16)]
    ends = table[["b1", "b2"]].agg(["min", "max"]).T
    np.testing.assert_allclose(ends, [[1.38, 1.68], [5.85, 11.87]], atol=0.006)
