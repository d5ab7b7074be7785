"""Each kind of work meets every fault in turn, and ends as an undisturbed run does."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import pandas as pd
import psutil
import pytest
import torch

import qsteer
from qsteer.formats.array_file import read_arrays
from qsteer.formats.network_file import read_history
from qsteer.platform.actor_pool import ActorPool
from qsteer.platform.local_cluster import local_cluster
from running import ended
from small_runs import write_curves, write_images

# The command line, with a fit that saves after each chunk, and one step to a call. After each step
# it waits for new input or the end of it, so the work cannot outrun a test that is held up.
EAGER = """
import os, rich.progress
import qsteer.cli, qsteer.fitting.checkpoints as checkpoints, qsteer.platform.dispatch as dispatch
checkpoints.SECONDS_BETWEEN_SAVES, dispatch.MOST_STEPS_PER_CALL = 0, 1
rich.progress.Progress.advance = lambda *_: os.read(0, 2**20)
qsteer.cli.main()
"""


@pytest.fixture(scope="module")
def cluster():
    with local_cluster([0, 1]) as nodes:
        yield nodes


def is_actor(process):
    try:
        name, status = process.name(), process.status()
    except psutil.NoSuchProcess:
        return False
    is_worker = name.startswith("ray::") and name != "ray::IDLE" and "Agent" not in name
    return is_worker and status != psutil.STATUS_ZOMBIE


class Ordeal:
    """A command on the cluster's one worker, which is hit whenever it has made new `progress`."""

    def __init__(self, cluster, *words):
        self.cluster = cluster
        self.command = [sys.executable, "-c", EAGER, *map(str, words), "--address", cluster.address]
        self.start()

    def start(self):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        self.driver = psutil.Popen(self.command, stdin=subprocess.PIPE, **pipes)
        os.set_blocking(self.driver.stdin.fileno(), False)

    def wait_for(self, progress):
        """Leaves the driver suspended, at a moment when it has `actors`."""
        before, deadline = progress(), time.monotonic() + 300
        while True:
            assert self.driver.poll() is None, self.driver.stdout.read()
            assert time.monotonic() < deadline
            if progress() > before:
                self.driver.suspend()
                self.actors = list(filter(is_actor, self.on_the_node()))
                if self.actors:
                    return
                self.driver.resume()
            with suppress(BlockingIOError, BrokenPipeError):
                os.write(self.driver.stdin.fileno(), b".")
            time.sleep(0.002)

    def on_the_node(self):
        node = psutil.Process(self.cluster.nodes[-1].pid)
        return [node, *node.children(recursive=True)]

    def kill_actor(self):
        for actor in self.actors:
            with suppress(psutil.NoSuchProcess):
                actor.kill()
        assert ended(self.actors)

    def kill_node(self):
        family = self.on_the_node()
        os.killpg(family[0].pid, signal.SIGKILL)
        assert ended(family)
        self.cluster.add_node(1)

    def kill_driver(self, how=signal.SIGKILL, code=-signal.SIGKILL):
        self.driver.send_signal(how)
        self.driver.resume()
        printed = self.driver.communicate(timeout=120)[0]
        assert (self.driver.returncode, "Traceback" in printed) == (code, False), printed
        assert ended(self.actors)
        self.start()

    def interrupt(self):
        self.kill_driver(signal.SIGINT, 130)

    def suffer(self, progress, finished):
        """What `finished` gives may grow, but nothing in it may change."""
        kept = {}
        for fault in (self.kill_actor, self.kill_node, self.kill_driver, self.interrupt):
            self.wait_for(progress)
            now = finished()
            fault()
            self.driver.resume()
            assert kept.items() <= now.items()
            kept = now
        return kept

    def finish(self):
        printed = self.driver.communicate(timeout=300)[0]
        assert self.driver.returncode == 0, printed
        return printed


@pytest.fixture
def ordeal(cluster):
    begun = []
    yield lambda *words: begun.append(Ordeal(cluster, *words)) or begun[-1]
    for each in begun:
        if each.driver.poll() is None:
            each.driver.kill()
            each.driver.communicate()


def stamps(folder, pattern):
    return {path: path.stat().st_mtime_ns for path in folder.glob(pattern)}


def test_generation(ordeal, tmp_path, without_ray):
    calm, out = (
        qsteer.run("drn-data", tmp_path / "calm", model="harmonic", samples=200_000),
        tmp_path / "run",
    )
    run = ordeal("run", out.parent / "calm/config.toml", "--out", out)

    def shards():
        return stamps(out, "samples/0*")

    # The newest may have been written by an actor that died before it could say so.
    kept = run.suffer(
        lambda: len(shards()), lambda: dict(sorted(shards().items(), key=lambda each: each[1])[:-1])
    )
    run.finish()
    assert kept.items() <= shards().items()
    assert [each.read_bytes() for each in sorted(shards())] == [
        each.read_bytes() for each in sorted(calm.path.glob("samples/*"))
    ]


def test_training(ordeal, tmp_path, without_ray, request):
    settings = {"models": ["harmonic"], "samples": 1500, "network": {"epochs": 20, "width": 8}}
    settings |= {"methods": ["dqmp"], "curves": 5, "seeds": 1, "walk.max_steps": 3}
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)
    calm, out = qsteer.run("dqmp", tmp_path / "calm", **settings), tmp_path / "run"
    run = ordeal("run", calm.path / "config.toml", "--out", out)
    network = "models/harmonic.safetensors"

    def epochs():
        """Each has its speed, which a second training would change."""
        return dict(enumerate(read_history(out / network)))

    kept = run.suffer(lambda: len(epochs()), epochs)
    run.finish()
    assert kept.items() <= epochs().items()
    ours, theirs = read_arrays(out / network), read_arrays(calm.path / network)
    assert all((ours[name] == theirs[name]).all() for name in theirs)


def test_a_search(ordeal, tmp_path, monkeypatch):
    monkeypatch.setenv("TUNE_GLOBAL_CHECKPOINT_S", "0.01")
    out, data = tmp_path / "run", write_images(tmp_path / "images.npz")
    settings = "methods=steer", "seeds=1", "epochs=3", "budget_epochs=45", f"data={data}"
    run = ordeal("run", "roa-cnn", *settings, "--out", out)

    def reported():
        return sum(
            len(path.read_bytes().splitlines()) for path in out.glob("tune/steer-0/*/result.json")
        )

    kept = run.suffer(reported, lambda: stamps(out, "searches/*"))
    run.finish()
    assert kept and kept.items() <= stamps(out, "searches/*").items()
    spent = pd.read_csv(out / "results.csv").set_index("method")["epochs_spent"]
    assert 30 <= spent["steer"] <= 45
    assert json.loads((out / "summary.json").read_text())["failed_trials"] == 0


def test_a_large_fit(ordeal, tmp_path, command):
    write_curves(tmp_path / "curves.npy", 40_000)
    words = "fit", tmp_path / "curves.npy", "--x", tmp_path / "curves.txt", "--model", "t2", "--out"
    assert command(*words, "calm")[0] == 0
    run = ordeal(*words, out := tmp_path / "run")

    def chunks():
        return stamps(out, ".chunks*/[!.]*")

    run.suffer(lambda: len(chunks()), chunks)
    assert "Resuming after" in run.finish()
    assert (out / "params.csv").read_bytes() == (tmp_path / "calm/params.csv").read_bytes()
    assert sorted(path.name for path in out.iterdir()) == ["fit.json", "params.csv", "report.html"]


def test_work_for_gpus_goes_to_cpus_when_the_last_gpu_is_lost(cluster):
    def step():
        import ray

        if ray.get_gpu_ids() and seen:
            os.killpg(node, signal.SIGKILL)
            os._exit(1)
        return len(ray.get_gpu_ids())

    node, seen = cluster.add_node(0, gpus=1).pid, []
    with ActorPool(0, cluster.address, False) as pool:
        pool.run("First", [[step]], gpu=True, finish=seen.append)
        pool.run("Second", [[step, step]], gpu=True, finish=seen.append)
    assert seen == [1, 0, 0]
