"""The quick commands, and the quickstart with nothing compiled yet."""

import os
import subprocess
import sys
import tempfile

from timing import timed


def python(*arguments, **environment):
    subprocess.run(
        [sys.executable, *arguments], check=True, capture_output=True, env=os.environ | environment
    )


def main():
    for arguments in (
        ["-c", "import qsteer"],
        ["-m", "qsteer", "--help"],
        ["-m", "qsteer", "list"],
    ):
        seconds = min(timed(python, *arguments)[0] for _ in range(5))
        print(f"python {' '.join(arguments)}: {seconds:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        caches = {"QSTEER_CACHE_DIR": f"{folder}/qsteer", "NUMBA_CACHE_DIR": f"{folder}/numba"}
        for state in ("cold", "warm"):
            command = ["-m", "qsteer", "run", "quickstart", "--out", f"{folder}/{state}"]
            print(f"qsteer run quickstart, {state}: {timed(python, *command, **caches)[0]:.0f} s")


if __name__ == "__main__":
    main()
