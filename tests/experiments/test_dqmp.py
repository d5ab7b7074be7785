import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qsteer
from qsteer.formats.array_file import read_arrays

COLUMNS = "protocol, model, method, parameter, seed, truth, mean, sd, rmse, crlb"
SMALL = {"samples": 2000, "network": {"epochs": 2, "width": 8}, "walk.max_steps": 10, "seeds": 2}
CURVES = SMALL | {"models": ["exp-decay", "harmonic"], "curves": 30}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return qsteer.run("quickstart", tmp_path_factory.mktemp("dqmp"), workers=2, **CURVES)


def test_a_run_fills_its_folder(finished):
    expected = (
        "config.toml fits log.txt models report.html results.csv run.json samples summary.json tune"
    )
    assert {path.name for path in finished.path.glob("[!.]*")} == set(expected.split())
    assert json.loads((finished.path / "run.json").read_text())["status"] == "done"
    assert ", ".join(finished.results.columns) == COLUMNS
    assert len(finished.results) == 2 * (5 + 3) * 5 * 2  # protocols, parameters, methods, seeds
    assert -1 <= finished.summary["network"]["harmonic"]["test_rank_correlation"] <= 1


def test_results_summarise_the_stored_estimates(finished):
    arrays = read_arrays(finished.path / "fits/exp-decay-fixed-1.safetensors")
    row = finished.results.query(
        "protocol == 'fixed' and method == 'ql' and parameter == 'b2' and seed == 1"
    )
    estimates = arrays["ql"][:, 4]
    expected = [
        8,
        estimates.mean(),
        estimates.std(ddof=1),
        np.mean((estimates - 8) ** 2) ** 0.5,
        0.848,
    ]
    assert row[["truth", "mean", "sd", "rmse", "crlb"]].squeeze().tolist() == pytest.approx(
        expected, rel=1e-3
    )
    assert np.isinf(finished.results.query("model == 'harmonic'")["crlb"]).all()


def test_the_report_opens_offline_and_shows_the_paper_beside_us(finished):
    page = (finished.path / "report.html").read_text()
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}
    assert "<td>0.0961</td>" in page
    assert re.search(r"<td>[\d.]+ \[[\d.]+, [\d.]+\]</td>", page)


def test_results_do_not_depend_on_the_workers(finished, tmp_path):
    alone = qsteer.run("quickstart", tmp_path, workers=1, **CURVES)
    pd.testing.assert_frame_equal(alone.results, finished.results, check_exact=True)


def test_a_finished_run_needs_no_ray_and_no_samples_to_run_again(finished, tmp_path):
    copy = Path(
        shutil.copytree(
            finished.path, tmp_path / "copy", ignore=shutil.ignore_patterns("samples", "log.txt")
        )
    )
    pd.testing.assert_frame_equal(qsteer.run(copy / "config.toml", copy).results, finished.results)
    assert (copy / "log.txt").read_text() == ""


def test_least_squares_reaches_the_bound_on_a_users_own_model(tmp_path, without_ray):
    line = {
        "model": "a + NA*x",
        "bounds": {"a": (0, 9), "NA": (0, 9)},
        "x": [-1, 0, 1],
        "truth": {"a": 1, "NA": 2},
    }
    run = qsteer.run(
        "dqmp", tmp_path, models="line", boards={"line": line}, methods="lsm", seeds=1, curves=4000
    )
    fixed = run.results.query("protocol == 'fixed'").set_index("parameter")
    assert fixed["crlb"].to_dict() == pytest.approx({"a": 0.03 / 3**0.5, "NA": 0.03 / 2**0.5})
    np.testing.assert_allclose(fixed["rmse"], fixed["crlb"], rtol=0.05)


def test_a_truth_of_zero_gets_a_report_and_one_seed_no_verdict(tmp_path, without_ray):
    line = {"model": "a + NA*x", "bounds": {"a": (-1, 1), "NA": (-1, 1)}, "x": [-1, 0, 1]}
    options = {"boards": {"line": line | {"truth": {"a": 0, "NA": 0}}}, "protocols": "fixed"}
    run = qsteer.run("dqmp", tmp_path, models="line", methods=["lsm", "ql"], seeds=1, **options)
    assert "known from only one seed on line" in (run.path / "report.html").read_text()


def test_imaging_recovers_each_regions_alpha(tmp_path, without_ray):
    run = qsteer.run("dqmp-imaging", tmp_path, models="kvfd-relaxation", region_size=3, **SMALL)
    alpha = run.results.query("parameter == 'alpha'").groupby("protocol")["mean"].mean()
    assert ", ".join(run.results.columns) == COLUMNS
    np.testing.assert_allclose(alpha, [0.7, 0.5, 0.3, 0.1], atol=0.01)
    assert min(run.summary["lowest_r2"].values()) >= 0.97
