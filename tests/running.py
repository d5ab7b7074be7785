"""Runs qsteer in other processes, and says what a test needs to do so."""

import contextlib
import os
import shutil
import subprocess
import sys
import time

import psutil
import pytest

QSTEER = [sys.executable, "-m", "qsteer"]


def require(present, reason):
    """Skips the test where something that it needs is absent, except in CI, where it must run."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def run_process(command, cwd=None, **environment):
    """Runs a command that must succeed, and returns what it printed."""
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_python(source, **options):
    return run_process([sys.executable, "-c", source], **options)


def in_own_mounts(folder, size="64m"):
    """A command's prefix, under which `folder` is an empty disk that no other process sees."""
    mount = f'mount -t tmpfs -o size={size} disk "$0" && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, str(folder)]
    works = shutil.which("unshare") and subprocess.run([*prefix, "true"]).returncode == 0
    require(works, "needs unshare, and leave to mount")
    return prefix


def ended(processes):
    """Whether they all end within seconds."""
    deadline = time.monotonic() + 20
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.05)
    return True
