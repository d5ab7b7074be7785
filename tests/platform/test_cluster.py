import ipaddress
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest

from running import QSTEER, ended, require, run_process, run_python

SMALL_RUN = ["run", "drn-data", "model=harmonic", "samples=200"]
ALONE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


ON_TWO_NODES = ["run", "scaling", "workloads=generation", "size=0.01", "seeds=1", "workers=1"]


def traced(tmp_path, *command, **environment):
    """Holds its network calls to loopback, in a network of its own, and returns their names."""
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
    run_process([*ALONE, *strace, *command], HOME=home, **environment)
    pattern = r'(\w+)\(.*sin6?_port=htons\((\d+)\).*?inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"'
    calls = re.findall(pattern, trace.read_text(errors="replace"))
    for name, port, text in calls:
        address = ipaddress.ip_address(text.removeprefix("::ffff:"))
        assert address.is_loopback and port != "53", (name, text, port)
    assert not {".ray", "ray_bootstrap_config.yaml"} & {path.name for path in home.iterdir()}
    return {name for name, _, _ in calls}


@pytest.mark.parametrize(
    "words",
    [SMALL_RUN, [*ON_TWO_NODES, "--dashboard"]],
    ids=["embedded", "nodes with a dashboard"],
)
def test_our_own_ray_binds_and_connects_to_loopback_only(tmp_path, words):
    assert {"bind", "connect"} <= traced(tmp_path, *QSTEER, *words, "--out", tmp_path / "run")


def test_s3_asks_no_metadata_address_here_or_where_it_is_sent(tmp_path):
    source = """
import pickle, qsteer.formats.s3 as s3
sent = pickle.dumps(s3.from_uri("s3://runs"))
s3.connect.cache_clear()
try:
    pickle.loads(sent).get_file_info("runs")
except OSError:
    pass
"""
    url = "http://127.0.0.1:9000"
    assert traced(tmp_path, sys.executable, "-c", source, AWS_ENDPOINT_URL=url) == {"connect"}


@pytest.mark.parametrize(
    ("moment", "how", "code", "status"),
    [
        ("run.json", signal.SIGINT, 130, "interrupted"),
        ("samples/00000.safetensors", signal.SIGINT, 130, "interrupted"),
        ("samples/00000.safetensors", signal.SIGKILL, -9, "running"),
    ],
)
def test_no_ray_process_outlives_its_driver(tmp_path, moment, how, code, status):
    command = [
        *QSTEER,
        "run",
        "drn-data",
        "model=harmonic",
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
        (os.killpg if how == signal.SIGINT else os.kill)(driver.pid, how)
        errors = driver.communicate(timeout=120)[1]
    finally:
        if driver.poll() is None:
            driver.kill()
    assert driver.returncode == code, errors
    assert "Traceback" not in errors
    assert ended(family)
    assert json.loads((tmp_path / "run.json").read_text())["status"] == status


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
    print(ray.get(ray.remote(lambda: "alive").remote()))
qsteer.run("drn-data", "afterwards", samples=10)
print(ray.is_initialized(), {{name for name in os.environ if name not in before and "RAY" in name}})
""",
        cwd=tmp_path,
    )
    assert printed.split("\n")[-3:] == ["alive", "False set()", ""]
    assert "Joined Ray at 127.0.0.1" in (tmp_path / "flag" / "log.txt").read_text()
    assert " Ray" not in (tmp_path / "used" / "log.txt").read_text()


def test_an_address_where_nothing_answers_is_refused_at_once(command, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        code, _, errors = command(*SMALL_RUN, "--address", f"127.0.0.1:{closed.getsockname()[1]}")
    assert (code, list(tmp_path.iterdir())) == (2, [])
    assert "No Ray cluster answers at 127.0.0.1" in errors
