"""Where compiled models and trained networks are kept between runs."""

import hashlib
import os
from pathlib import Path

from platformdirs import user_cache_path


def digest(*parts: object) -> str:
    """A short name that differs whenever the `repr` of any part does."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def cache_entry(kind: str, *key: object) -> Path:
    """The folder, made if need be, for the thing of this `kind` that `key` identifies."""
    root = Path(os.environ.get("QSTEER_CACHE_DIR") or user_cache_path("qsteer"))
    folder = root.absolute() / kind / digest(*key)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
