"""A process that clears up after a private Ray, however its parent ends.

After a SIGKILL, Ray's agents would keep trying to tell a control store that is gone.
"""

import contextlib
import shutil
import subprocess
import sys
from collections.abc import Iterator

_MARK = "QSTEER_RAY_FOLDER"


def marks(folder: str) -> dict[str, str]:
    """For the environment of each process of the Ray in `folder`."""
    return {_MARK: folder, "SPT_NOENV": "1"}  # Else a new process title overwrites the environment.


@contextlib.contextmanager
def janitor(folder: str) -> Iterator[None]:
    command = [sys.executable, "-P", __file__, folder]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    try:
        yield
    finally:
        process.communicate(b"\n")


def _clear_up(folder: str) -> None:
    import psutil

    def marked() -> list[psutil.Process]:
        everyone = psutil.process_iter(["environ"])
        return [each for each in everyone if (each.info["environ"] or {}).get(_MARK) == folder]

    for _ in range(2):  # One of them may have been starting another.
        for process in marked():
            with contextlib.suppress(psutil.Error):
                process.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.readline()
    _clear_up(sys.argv[1])
