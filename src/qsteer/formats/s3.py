"""pyarrow's S3 filesystem, which asks no cloud metadata address in any process that it reaches."""

import json
import os
from functools import cache
from typing import Any
from unittest.mock import patch

from pyarrow.fs import FileSystem, S3FileSystem


def from_uri(uri: str) -> S3FileSystem:
    with _without_metadata():
        filesystem = FileSystem.from_uri(uri)[0]
    return connect(json.dumps(filesystem.__reduce__()[1][0]))


@cache
def connect(options: str) -> S3FileSystem:
    """One filesystem for each JSON text of its `options`."""
    with _without_metadata():
        filesystem = _Travelling(**json.loads(options))
    filesystem.options = options
    return filesystem


class _Travelling(S3FileSystem):
    def __reduce__(self) -> tuple[Any, ...]:
        return connect, (self.options,)


def _without_metadata() -> Any:
    """Amazon's library would ask for a region even when it has keys and another server."""
    name = "AWS_EC2_METADATA_DISABLED"
    return patch.dict(os.environ, {name: os.environ.get(name, "true")})
