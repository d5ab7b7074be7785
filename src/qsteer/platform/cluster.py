"""Starts a private Ray, or joins a cluster.

Stock Ray listens on every interface, reports usage and asks cloud metadata addresses where it is.
No public setting stops all of that, so the embedded start reaches into Ray's private modules.
"""

import logging
import os
import secrets
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from qsteer.errors import InputError
from qsteer.platform.janitor import janitor, marks

log = logging.getLogger(__name__)

# Ray's sockets lie 70 characters below its folder, and a socket's path may have only 103.
_LONGEST_TEMPORARY_PATH = 20
_SECONDS_TO_CONNECT = 5


def checked_address(address: str | None) -> str | None:
    """The cluster to join, from `address` or RAY_ADDRESS, once it is known to answer; or None."""
    address = address or os.environ.get("RAY_ADDRESS")
    if address in (None, "", "local", "auto"):
        return "auto" if address == "auto" else None
    try:
        parts = urlsplit(address if "://" in str(address) else f"//{address}")
        if parts.scheme not in ("", "ray") or not (parts.hostname and parts.port):
            raise ValueError("it is not HOST:PORT, ray://HOST:PORT or auto")
        with socket.create_connection((parts.hostname, parts.port), _SECONDS_TO_CONNECT) as server:
            if _speaks_http(server):
                raise ValueError(
                    "that is a web page, such as the dashboard; the usual port is 6379"
                )
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Ray cluster answers at {address}: {error}. Give the head node's address, "
            "or leave out --address and RAY_ADDRESS to run on this machine."
        ) from None
    return address


def _speaks_http(server: socket.socket) -> bool:
    """Ray would wait a minute for such a server, and ignore Ctrl-C meanwhile."""
    with suppress(OSError):
        server.sendall(b"HEAD / HTTP/1.0\r\n\r\n")
        return server.recv(5) == b"HTTP/"
    return False


@contextmanager
def ray_session(
    address: str | None = None, cpus: int = 0, dashboard: bool = False
) -> Iterator[None]:
    """Ray for the length of the block: the caller's own, the cluster at `address`, or embedded.

    An embedded Ray has `cpus` processors, or all for 0. A Ray that was already running stays so.
    """
    import ray

    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        options: dict[str, Any] = {"address": address}
        if not address:
            folder = stack.enter_context(confined())
            options = {"address": "local", "_temp_dir": folder, "num_cpus": cpus or None}
            options["include_dashboard"] = dashboard
        stack.callback(_shut_down, signal.getsignal(signal.SIGTERM))
        try:
            with _interrupts_deferred(not address):
                context = ray.init(**options, logging_level=logging.ERROR)
        except ray.exceptions.AuthenticationError:
            raise InputError(
                f"The cluster at {address} refused this token. Set RAY_AUTH_MODE=token, and give "
                "the cluster's own in RAY_AUTH_TOKEN or in the file RAY_AUTH_TOKEN_PATH."
            ) from None
        except ConnectionError as error:
            if not address:
                raise
            raise InputError(
                f"Cannot join Ray at {address}: {error}. Run this on one of the cluster's nodes, "
                "or send it there with ray job submit."
            ) from None
        log.info(f"Joined Ray at {address}" if address else "Started an embedded Ray")
        if dashboard and not context.dashboard_url:
            log.info("This cluster was started without a dashboard")
        elif dashboard:
            log.info("Dashboard: http://%s", context.dashboard_url)
            if not address:
                log.info("It asks for the token in %s", os.environ["RAY_AUTH_TOKEN_PATH"])
        yield


def processors(kind: str) -> int:
    """How many of the kind "CPU" or "GPU" the running Ray has now."""
    import ray

    return int(ray.cluster_resources().get(kind, 0))


@contextmanager
def confined(new_token: bool = True) -> Iterator[str]:
    """Keeps any Ray that starts in the block to loopback. Yields a folder for its files."""
    from ray._private import ray_constants, services

    start_process = services.start_ray_process

    def start_privately(command: Any, kind: str, *rest: Any, **options: Any) -> Any:
        changes = options["env_updates"] = (options.get("env_updates") or {}) | marks(folder)
        if kind == ray_constants.PROCESS_TYPE_DASHBOARD:
            changes["HOME"] = folder
        return start_process(command, kind, *rest, **options)

    parent = None if len(tempfile.gettempdir()) <= _LONGEST_TEMPORARY_PATH else "/tmp"
    with janitor(folder := tempfile.mkdtemp(prefix="qs", dir=parent)):
        # The dashboard process always starts. It skips its metadata query if HOME has this file.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        environment = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        environment["RAY_USAGE_STATS_REPORT_URL"] = "nowhere:"
        if new_token:
            Path(folder, "token").write_text(_token())
            environment["RAY_AUTH_TOKEN_PATH"] = f"{folder}/token"
        with (
            patch.dict(os.environ, environment),
            patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
            patch.object(services, "start_ray_process", start_privately),
        ):
            yield folder


@cache
def _token() -> str:
    return secrets.token_hex(32)


def _shut_down(on_terminate: Any) -> None:
    import ray

    with _interrupts_deferred(True):
        ray.shutdown(wait_for_processes=True)
    if on_terminate is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, on_terminate)


@contextmanager
def _interrupts_deferred(wanted: bool) -> Iterator[None]:
    """Holds Ctrl-C until the block ends. A half-started Ray would leave processes behind."""
    if not wanted or threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    previous = signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if held:
            signal.raise_signal(signal.SIGINT)
