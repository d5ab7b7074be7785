import re
import runpy
from pathlib import Path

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
