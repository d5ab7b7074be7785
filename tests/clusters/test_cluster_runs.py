"""Runs on a head without CPUs and two nodes that cannot see the driver's files."""

import html
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import ray
import yaml

import qsteer
from qsteer import InputError
from qsteer.experiments.launch import resolve
from qsteer.formats import folder_lock
from qsteer.formats.locations import location, matching
from qsteer.platform.actor_pool import ActorPool
from qsteer.platform.local_cluster import local_cluster
from qsteer.platform.toml_values import parse_overrides
from qsteer.tune_configs.catalogue import PRESETS, read_preset
from running import QSTEER, in_own_mounts
from small_runs import SMALL, write_curves, write_images

EXAMPLES = Path(__file__).parents[2] / "examples/cluster"


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    return tmp_path_factory.mktemp("driver")


@pytest.fixture(scope="module")
def cluster(bucket, private):
    hidden = in_own_mounts(private)
    with local_cluster([0], dashboard=True) as nodes:
        for _ in range(2):
            nodes.add_node(1, under=["env", "OMP_NUM_THREADS=8", *hidden])
        yield nodes


@pytest.fixture(scope="module")
def own_data(private):
    (suite := private / "tables").mkdir()
    (suite / "space.json").write_text('{"x": {"type": "int", "low": 0, "high": 49}}')
    pd.DataFrame({"x": range(50), "loss": [[x + 1, x] for x in range(50)]}).to_parquet(
        suite / "a.parquet"
    )
    return {
        "roa-cnn": {"data": write_images(private / "images.npz")},
        "roa-tables": {"tables": suite},
    }


def test_every_experiment_has_a_small_run():
    assert {read_preset(name)["experiment"] for name in PRESETS} - {"scaling"} == set(SMALL)


@pytest.mark.parametrize("name", SMALL)
def test_an_experiment_runs_with_its_output_in_s3(cluster, bucket, own_data, name):
    settings = SMALL[name] | own_data.get(name, {})
    run = qsteer.run(name, f"{bucket}/{name}", cluster.address, **settings)
    assert len(run.results) and run.summary["finding"] in html.unescape(
        (run.path / "report.html").read_text()
    )
    assert json.loads((run.path / "run.json").read_text())["status"] == "done"
    assert not matching(run.path, ".*")
    if name not in ("drn-data", "dqmp-imaging", "ivim-phantom"):
        assert matching(run.path, "tune/*/events.*") + matching(run.path, "tune/*/*/events.*")
    if name == "probe":
        assert (
            qsteer.Navigator.load(f"{bucket}/probe", "dqn").search(lambda x, y: 0.5, 3).confidence
            == 0.5
        )


def test_a_run_in_s3_resumes_and_equals_one_on_a_disk(cluster, bucket, tmp_path, command, request):
    words = "run", "drn-data", "model=harmonic", "samples=25000", "--out"
    remote = *words, f"{bucket}/läuf #1 5%", "--address", cluster.address
    code, _, errors = command(*remote, "--dashboard")
    assert (code, f"Dashboard: http://{cluster.dashboard_url}" in errors) == (0, True), errors
    shards = matching(location(f"{bucket}/läuf #1 5%"), "samples/*")
    shards[1].write_bytes(shards[1].read_bytes()[:-1])
    assert "Sample shards: 1 in" in command(*remote)[2]
    assert "seed was 0, now 1" in command(*remote, "seed=1")[2]
    assert (
        command("report", f"{bucket}/läuf #1 5%")[1] == f"Report: {bucket}/läuf #1 5%/report.html\n"
    )
    request.getfixturevalue("without_ray")
    command(*words, "here")
    assert [shard.read_bytes() for shard in shards] == [
        shard.read_bytes() for shard in matching(tmp_path, "here/samples/*")
    ]


def test_a_folder_that_the_nodes_do_not_share_is_refused_before_any_work(cluster, private, command):
    out = private / "run"
    code, _, errors = command("run", "board-dqn", "--out", out, "--address", cluster.address)
    assert (code, f"cannot see {out}" in errors) == (2, True), errors
    assert not (out / "tune").exists()


def test_a_wrong_token_is_refused_in_one_line(cluster, tmp_path):
    words = [*QSTEER, "run", "drn-data", "--out", tmp_path, "--address", cluster.address]
    done = subprocess.run(
        words, env=os.environ | {"RAY_AUTH_TOKEN": "wrong"}, capture_output=True, text=True
    )
    assert (done.returncode, "refused this token" in done.stderr) == (2, True), done.stderr


def test_the_dashboards_port_is_refused_at_once(cluster, command):
    code, _, errors = command("run", "drn-data", "--address", cluster.dashboard_url)
    assert (code, "the usual port is 6379" in errors) == (2, True)


def submit(cluster, folder, *words):
    job = [Path(sys.executable).with_name("ray"), "job", "submit", "--working-dir", folder]
    job += ["--address", f"http://{cluster.dashboard_url}", "--", *QSTEER, *words]
    return subprocess.run(list(map(str, job)), capture_output=True, text=True).stdout


def test_the_example_job_runs_when_submitted(cluster, bucket):
    small = "models=[harmonic]", "methods=[lsm,ql]", "seeds=1", "curves=5"
    printed = submit(cluster, EXAMPLES, "run", "job.toml", *small, "--out", f"{bucket}/job")
    assert "Joined Ray at" in printed and f"Report: {bucket}/job/report.html" in printed, printed


def test_a_submitted_fit_runs_on_the_nodes_and_keeps_its_output(cluster, bucket, private, command):
    (folder := private / "job").mkdir()
    write_curves(folder / "curves.npy", 5000)
    words = "fit", "curves.npy", "--x", "curves.txt", "--model", "t2", "--out"
    assert "Joined Ray at" in submit(cluster, folder, *words, f"{bucket}/fit")
    os.chdir(folder)
    assert command(*words, "here")[0] == 0
    copy = "runtime_resources/working_dir_files/_ray_pkg_1/fit"
    assert "which Ray deletes" in command(*words, copy)[2]
    assert location(f"{bucket}/fit/params.csv").read_bytes() == Path("here/params.csv").read_bytes()


def test_a_worker_keeps_to_one_thread_whatever_its_node_sets(cluster):
    def look():
        import scipy.linalg  # noqa: F401
        import threadpoolctl
        import torch

        from qsteer.allotment import usable_cores

        pools = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
        return pools, torch.get_num_threads(), usable_cores(), os.environ["CUDA_VISIBLE_DEVICES"]

    seen = []
    with ActorPool(1, cluster.address, False) as pool:
        pool.run("Looking", [[look]], finish=seen.append)
        names = ray.util.list_named_actors()
    assert seen == [({1}, 1, 1, "")]
    assert [name[:19] for name in names] == ["qsteer CPU worker 1"]


def test_one_run_at_a_time_has_a_folder_in_s3(bucket, monkeypatch):
    monkeypatch.setattr(folder_lock, "_SECONDS_PER_BEAT", 0.2)
    folder = location(f"{bucket}/held")
    with folder_lock.locked(folder), pytest.raises(InputError, match="Another run is using"):
        folder_lock.locked(folder).__enter__()
    (folder / folder_lock.LOCK).write_bytes(b"left by a run that was killed")
    with folder_lock.locked(folder):
        (folder / "mine").write_bytes(b"")
    assert [each.name for each in matching(folder, "*")] == ["mine"]


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ("s3://absent/run", "there is no bucket absent"),
        ("s3://key:hidden@runs/run", "Set AWS_ACCESS_KEY_ID"),
        ("gs://runs/run", "a path or s3://BUCKET/PREFIX"),
    ],
)
def test_a_wrong_s3_address_is_one_line(bucket, command, tmp_path, out, message):
    code, _, errors = command("run", "drn-data", "--out", out)
    assert (code, message in errors, "hidden" in errors) == (2, True, False), errors
    assert not list(tmp_path.iterdir())


def test_the_launcher_file_fits_rays_schema_and_the_rayjob_names_real_settings():
    import jsonschema

    schema = json.loads((Path(ray.__file__).parent / "autoscaler/ray-schema.json").read_text())
    launcher = yaml.safe_load((EXAMPLES / "launcher.yaml").read_text())
    jsonschema.validate(launcher, schema)
    job = yaml.safe_load((EXAMPLES / "rayjob.yaml").read_text())["spec"]
    _, _, name, *settings, _, _ = shlex.split(job["entrypoint"])
    assert resolve(name, parse_overrides(settings))[1].workers == 32
    assert job["rayClusterSpec"]["rayVersion"] == ray.__version__
    assert ray.__version__ in launcher["docker"]["image"]
