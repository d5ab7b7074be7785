"""A cluster of several nodes, and an S3 server, both on loopback."""

import os
import secrets
import shutil
import socket
import time
from contextlib import suppress

import psutil
import pytest

from qsteer.formats.s3 import from_uri
from running import require


def listening(folder, environment):
    """MinIO and its address. Another process may take a free port first, and MinIO then ends."""
    for _ in range(5):
        with socket.create_server(("127.0.0.1", 0)) as free:
            place = free.getsockname()
        address = "{}:{}".format(*place)
        command = ["minio", "server", "--quiet", "--address", address, folder / "data"]
        server = psutil.Popen(command, env=environment)
        while server.poll() is None:
            with suppress(psutil.Error):
                if any(each.laddr == place for each in server.net_connections()):
                    return server, address
            time.sleep(0.05)
    pytest.fail("MinIO does not start")


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    require(shutil.which("minio"), "needs MinIO's server")
    folder, secret = tmp_path_factory.mktemp("minio"), secrets.token_hex(8)
    settings = {"MINIO_ROOT_USER": "tester", "MINIO_ROOT_PASSWORD": secret}
    settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "HOME": str(folder)}
    server, address = listening(folder, os.environ | settings)
    with pytest.MonkeyPatch.context() as patch, server:
        patch.setenv("AWS_ACCESS_KEY_ID", "tester")
        patch.setenv("AWS_SECRET_ACCESS_KEY", secret)
        patch.setenv("AWS_ENDPOINT_URL", f"http://{address}")
        try:
            owner, deadline = from_uri("s3://runs?allow_bucket_creation=true"), time.time() + 120
            while True:
                try:
                    owner.create_dir("runs")
                    break
                except OSError:  # It listens before it is ready.
                    assert time.time() < deadline
                    time.sleep(0.2)
            yield "s3://runs"
        finally:
            server.kill()
