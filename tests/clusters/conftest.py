"""A cluster of several nodes, and an S3 server, both on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import time

import pytest

from qsteer.formats.s3 import from_uri
from running import require


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    require(shutil.which("minio"), "needs MinIO's server")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    url, secret = "http://{}:{}".format(*address), secrets.token_hex(8)
    settings = {"MINIO_ROOT_USER": "tester", "MINIO_ROOT_PASSWORD": secret}
    settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    folder = tmp_path_factory.mktemp("minio")
    server = subprocess.Popen(
        ["minio", "server", "--quiet", "--address", url.removeprefix("http://"), folder / "data"],
        env=os.environ | settings | {"HOME": str(folder)},
    )
    with pytest.MonkeyPatch.context() as patch, server:
        patch.setenv("AWS_ACCESS_KEY_ID", "tester")
        patch.setenv("AWS_SECRET_ACCESS_KEY", secret)
        patch.setenv("AWS_ENDPOINT_URL", url)
        try:
            owner = from_uri("s3://runs?allow_bucket_creation=true")
            for _ in range(100):
                try:
                    owner.create_dir("runs")
                    break
                except OSError:
                    time.sleep(0.2)
            yield "s3://runs"
        finally:
            server.kill()
