"""Answers certified or published by others."""

import json

import numpy as np
import pandas as pd
import pytest

import nist
import qsteer
from qsteer import Status

IVIM_BOUNDS = {"S0": (0.7, 1.3), "f": (0, 1), "D": (0, 0.005), "Dp": (0.005, 0.2)}


@pytest.mark.parametrize("name", nist.NAMES)
def test_nist_from_both_starts(reference_data, name):
    problem = nist.read(reference_data, name)
    for start in problem.starts:
        result = qsteer.fit(problem.formula, problem.x, problem.y, start=start)
        assert result.status == Status.OK
        assert result.params == pytest.approx(problem.params, rel=1e-6, abs=0)
        if name != "Lanczos1":  # Its residuals are rounding errors.
            assert result.stderr == pytest.approx(problem.stderr, rel=1e-4, abs=0)


@pytest.mark.parametrize("name", nist.NAMES)
def test_nist_with_no_start_and_no_bounds(reference_data, name):
    problem = nist.read(reference_data, name)
    assert qsteer.fit(problem.formula, problem.x, problem.y).rss <= problem.rss * 1.000001 + 1e-22


@pytest.mark.parametrize("bounds", [IVIM_BOUNDS, {}], ids=["osipi", "physical"])
@pytest.mark.parametrize("file", ["generic", "generic_brain"])
def test_osipi_ivim(reference_data, file, bounds):
    tissues = json.loads((reference_data / f"fitting/osipi-ivim/{file}.json").read_text())
    b = tissues.pop("config")["bvalues"]
    result = qsteer.fit("ivim", b, [each["data"] for each in tissues.values()], bounds=bounds)
    for name, slack in {"f": 0.2, "D": 0.0005, "Dp": 0.1}.items():
        truth = [each[name] for each in tissues.values()]
        np.testing.assert_allclose(result.params[name], truth, rtol=0.1, atol=slack)


def osipi_table(reference_data, name, *arrays):
    table = pd.read_csv(reference_data / f"fitting/osipi-dce/{name}.csv")
    return table, *(np.array(table[column].str.split().tolist(), float) for column in arrays)


@pytest.mark.parametrize(
    ("name", "seconds", "rate"),
    [
        ("brain", 1, lambda table: table["R1"]),
        ("quiba", 1, lambda table: 1000 * table["R1"]),
        ("prostate", 1e-3, lambda table: 1000 / table[" T1 nonlinear"]),
    ],
)
def test_osipi_t1(reference_data, name, seconds, rate):
    table, angle, repetition, y = osipi_table(reference_data, f"t1_{name}_data", "FA", "TR", "s")
    result = qsteer.fit("t1-vfa", {"x": angle, "TR": repetition * seconds}, y)
    np.testing.assert_allclose(1 / result.params["T1"], rate(table), rtol=0.05, atol=0.05)


@pytest.mark.parametrize("model", ["tofts", "extended-tofts"])
def test_osipi_tofts(reference_data, model):
    name = f"dce_DRO_data_{model.replace('-', '_')}"
    table, seconds, artery, y = osipi_table(reference_data, name, "t", "ca", "C")
    found = qsteer.fit(model, {"x": seconds / 60, "ca": artery}, y).params
    np.testing.assert_allclose(found.pop("Ktrans"), table["Ktrans"], rtol=0.1, atol=0.005)
    for name, values in found.items():
        np.testing.assert_allclose(values, table[name], atol={"ve": 0.05, "vp": 0.025}[name])


def test_prony_weights_match_ansys(reference_data):
    folder = reference_data / "fitting/pyvisco"
    t, modulus = np.loadtxt(folder / "time_user_master.csv", delimiter=",", skiprows=2).T
    weights, times = np.loadtxt(folder / "prony_terms_KPf_MD.csv", delimiter=",").T
    fixed = {"E0": 1739.03} | {f"tau{n}": tau for n, tau in enumerate(times, 1)}
    result = qsteer.fit("prony-31", t, modulus, fixed=fixed)
    np.testing.assert_allclose([result.params[f"a{n}"] for n in range(1, 32)], weights, atol=3e-6)
    assert (result.rss / len(t)) ** 0.5 == pytest.approx(1.218, abs=1e-3)
