import json
import shutil

import pandas as pd
import pytest

import qsteer
from qsteer import InputError
from qsteer.formats.osipi import read_phantom

SMALL = {"seeds": 1, "draws": 40, "snr": [30]}


def test_the_learned_prior_ranks_first_among_osipis_algorithms(
    reference_data, tmp_path, without_ray
):
    run = qsteer.run("ivim-phantom", tmp_path, data=reference_data / "fitting/osipi-ivim", **SMALL)
    ranked = list(run.summary["snr_30"])
    assert (len(ranked), ranked[0]) == (19 + 4, "posterior-learned")
    liver = run.results.query("method == 'OJ_GU_seg' and tissue == 'Liver'")
    assert liver.set_index("parameter")["truth"].to_dict() == {"f": 0.11, "Dp": 0.1, "D": 0.0015}


def test_it_runs_without_data(tmp_path, without_ray):
    scores = qsteer.run("ivim-phantom", tmp_path, methods=["lsq", "posterior-log"], **SMALL).summary
    assert scores["snr_30"]["posterior-log"]["mean"] < scores["snr_30"]["lsq"]["mean"]


def test_its_config_repeats_a_run_at_the_default_ratios(tmp_path, without_ray):
    first = qsteer.run("ivim-phantom", tmp_path / "a", methods="lsq", seeds=1, draws=20)
    again = qsteer.run(first.path / "config.toml", tmp_path / "b")
    pd.testing.assert_frame_equal(again.results, first.results, check_dtype=False)


def write_phantom(folder, f=0.2, b=800, published_f=0.25):
    row = {"Algorithm": "theirs", "Region": "liver", "SNR": 30, "f": f, "Dp": 0.05, "D": 0.001}
    row |= {"f_mu": published_f, "Dp_mu": 0.05, "D_mu": 0.001, "f_std": 1, "Dp_std": 1, "D_std": 1}
    table = pd.DataFrame([row, row | {"Region": "spleen"}])
    table.to_csv(folder / "reference_output.csv", index=False)
    (folder / "generic.json").write_text(json.dumps({"config": {"bvalues": [0, 9, 50, 200, b]}}))


@pytest.fixture
def finished(tmp_path, without_ray):
    write_phantom(tmp_path)
    return qsteer.run("ivim-phantom", tmp_path / "run", data=tmp_path, methods="lsq", **SMALL)


@pytest.mark.parametrize("change", [{"f": 0.4}, {"b": 900}])
def test_a_resumed_run_refuses_other_tissues_or_b_values(finished, tmp_path, change):
    write_phantom(tmp_path, **change)
    with pytest.raises(InputError, match="has changed since"):
        qsteer.run(finished.path / "config.toml", finished.path)
    write_phantom(tmp_path, published_f=0.3)
    results = qsteer.run(finished.path / "config.toml", finished.path).results
    assert set(results.query("method == 'theirs' and parameter == 'f'")["mean"]) == {0.3}


def test_an_earlier_releases_folder_resumes_with_its_own_fits(finished):
    (finished.path / "data.txt").unlink()
    fits = finished.path / "fits"
    old = (fits / "snr-30-0.safetensors").rename(fits / "snr-30.0-0.safetensors")
    again = qsteer.run(finished.path / "config.toml", finished.path)
    assert (again.summary, list(fits.iterdir())) == (finished.summary, [old])


def test_an_incomplete_folder_or_an_unpublished_ratio_is_refused(reference_data, tmp_path):
    folder = reference_data / "fitting/osipi-ivim"
    with pytest.raises(InputError, match="no results at snr 20"):
        qsteer.run("ivim-phantom", tmp_path / "run", data=folder, snr=[20])
    with pytest.raises(InputError, match=r"reference_output\.csv"):
        qsteer.run("ivim-phantom", tmp_path / "run", data=tmp_path)
    shutil.copy(folder / "reference_output.csv", tmp_path)
    with pytest.raises(InputError, match=r"generic\.json"):
        qsteer.run("ivim-phantom", tmp_path / "run", data=tmp_path)
    assert not (tmp_path / "run").exists()


def test_a_misspelt_tissue_is_refused_and_a_stray_space_is_not(reference_data, tmp_path):
    source, path = reference_data / "fitting/osipi-ivim", tmp_path / "reference_output.csv"
    shutil.copy(source / "generic.json", tmp_path)
    text = (source / path.name).read_text()
    path.write_text(text.replace('"Liver"', '"Liver "', 1).replace("Algorithm", "ALGORITHM"))
    assert len(read_phantom(tmp_path).tissues) == 27
    path.write_text(text.replace('"Liver"', '"liver"', 1))
    with pytest.raises(InputError, match=r"lacks rows .* in 'Liver'"):
        read_phantom(tmp_path)
