import re
import runpy
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

import qsteer

ROOT = Path(__file__).parents[2]


def test_the_example_shows_the_posterior_ahead(capsys):
    runpy.run_path(ROOT / "examples/fit_curves.py")
    lsq, posterior = map(float, re.findall(r"RMSE of tau ([\d.]+)", capsys.readouterr().out))
    assert posterior < lsq


def test_the_example_board_runs(tmp_path, without_ray):
    small = {"samples": 500, "seeds": 1, "curves": 5, "network.epochs": 1}
    run = qsteer.run(ROOT / "examples/own_board.toml", tmp_path, **small)
    assert set(run.results["parameter"]) == {"top", "K", "drift"}


@pytest.mark.parametrize("page", ["README.md", "docs/fitting.md", "docs/posterior.md"])
def test_the_python_in_the_docs_runs(page):
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)), names)
    assert isinstance(names["result"], qsteer.FitResult)


def test_the_example_draws_maps_side_by_side(command, tmp_path):
    x = np.arange(1.0, 7)
    scan = np.exp(-x / np.random.default_rng(0).uniform(2, 5, (4, 5, 2, 1)))
    nib.Nifti1Image(scan, np.eye(4)).to_filename("scan.nii")
    np.savetxt("scan.txt", x)
    for out in ("one", "two"):
        assert command("fit", "scan.nii", "--model", "t2", "--out", out)[0] == 0
    runpy.run_path(ROOT / "examples/compare_maps.py")["main"]("maps.png", "one", "two")
    assert (tmp_path / "maps.png").read_bytes().startswith(b"\x89PNG")
