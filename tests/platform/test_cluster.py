import ipaddress
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time

import psutil
import pytest

from running import QSTEER, require, run_process, run_python

SMALL_RUN = ["run", "drn-data", "model=harmonic", "samples=20000"]
ALONE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@pytest.mark.parametrize("options", [[], ["--dashboard"]], ids=["plain", "dashboard"])
def test_the_embedded_ray_binds_and_connects_to_loopback_only(tmp_path, options):
    """In a network of its own, so that a failure shows in the trace and reaches nobody."""
    tools = all(map(shutil.which, ("strace", "unshare", "ip")))
    require(tools and subprocess.run([*ALONE, "true"]).returncode == 0, "needs strace and unshare")
    trace, home = tmp_path / "trace", tmp_path / "home"
    home.mkdir()
    strace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=bind,connect,sendto,sendmsg,sendmmsg",
        "-o",
        trace,
    ]
    run_process(
        [*ALONE, *strace, *QSTEER, *SMALL_RUN, "--out", tmp_path / "run", *options], HOME=home
    )
    pattern = r'(\w+)\(.*sin6?_port=htons\((\d+)\).*?inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"'
    calls = re.findall(pattern, trace.read_text(errors="replace"))
    assert {"bind", "connect"} <= {name for name, _, _ in calls}
    for name, port, text in calls:
        address = ipaddress.ip_address(text.removeprefix("::ffff:"))
        assert address.is_loopback and port != "53", (name, text, port)
    assert not {".ray", "ray_bootstrap_config.yaml"} & {path.name for path in home.iterdir()}


@pytest.mark.parametrize("moment", ["run.json", "samples/00000.safetensors"])
def test_ctrl_c_stops_ray_and_exits_with_130(tmp_path, moment):
    command = [
        *QSTEER,
        "run",
        "drn-data",
        "model=kvfd-creep",
        "samples=2000000",
        "--out",
        str(tmp_path),
    ]
    driver = psutil.Popen(command, start_new_session=True, stderr=subprocess.PIPE, text=True)
    try:
        while not ((tmp_path / moment).exists() and driver.children()):
            assert driver.poll() is None, driver.stderr.read()
            time.sleep(0.05)
        family = driver.children(recursive=True)
        os.killpg(driver.pid, signal.SIGINT)
        errors = driver.communicate(timeout=120)[1]
    finally:
        if driver.poll() is None:
            driver.kill()
    assert driver.returncode == 130, errors
    assert "Traceback" not in errors
    left = psutil.wait_procs(family, timeout=10)[1]
    assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []
    assert json.loads((tmp_path / "run.json").read_text())["status"] == "interrupted"


def test_a_running_ray_is_used_or_joined_and_left_running(tmp_path):
    printed = run_python(
        f"""
import os, subprocess, ray, qsteer
from qsteer.platform.cluster import ray_session
before = dict(os.environ)
with ray_session(cpus=1):
    address = ray.get_runtime_context().gcs_address
    qsteer.run("drn-data", "used", samples=10, workers=3)
    command = {[*QSTEER, *SMALL_RUN]!r}
    subprocess.run([*command, "--out", "flag", "--address", address], check=True)
    environment = os.environ | {{"RAY_ADDRESS": address}}
    subprocess.run([*command, "--out", "variable"], check=True, env=environment)
    print(ray.get(ray.remote(lambda: "alive").remote()))
qsteer.run("drn-data", "afterwards", samples=10)
print(ray.is_initialized(), {{name for name in os.environ if name not in before and "RAY" in name}})
""",
        cwd=tmp_path,
    )
    assert printed.split("\n")[-3:] == ["alive", "False set()", ""]
    for name in ("flag", "variable"):
        assert "Joined Ray at 127.0.0.1" in (tmp_path / name / "log.txt").read_text()
    assert " Ray" not in (tmp_path / "used" / "log.txt").read_text()


def test_an_address_where_nothing_answers_is_refused_at_once(command, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        code, _, errors = command(*SMALL_RUN, "--address", f"127.0.0.1:{closed.getsockname()[1]}")
    assert (code, list(tmp_path.iterdir())) == (2, [])
    assert "No Ray cluster answers at 127.0.0.1" in errors


def test_a_fit_on_a_cluster_equals_one_on_this_machine(tmp_path):
    output = run_python(
        """
import numpy as np, ray, qsteer
from qsteer.platform.cluster import ray_session
x = np.arange(100.0)
y = np.exp(-x / 30) + np.random.default_rng(0).normal(0, 0.01, (25_000, 100))
here = qsteer.fit("t2", x, y)
print(ray.is_initialized())
with ray_session(cpus=2):
    there = qsteer.fit("t2", x, y, address=ray.get_runtime_context().gcs_address)
    print(len(ray._private.state.actors()), (here.theta == there.theta).all())
""",
        cwd=tmp_path,
    )
    assert output.split() == ["False", "2", "True"]
