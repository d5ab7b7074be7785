"""A run's log.txt."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from qsteer.formats.atomic import write_text
from qsteer.formats.locations import Location, S3Path

log = logging.getLogger(__name__)


class _Appender(logging.Handler):
    def __init__(self, path: Location) -> None:
        super().__init__()
        if not path.exists():
            write_text(path, "")
        self._path = path
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))

    def emit(self, record: logging.LogRecord) -> None:
        path, line = self._path, f"{self.format(record)}\n".encode(errors="backslashreplace")
        with suppress(OSError):  # The run's own next write reports it.
            if isinstance(path, S3Path):  # S3 cannot append, and a run logs few lines.
                path.write_bytes(path.read_bytes() + line)
            else:
                with path.open("ab") as file:
                    file.write(line)


@contextmanager
def logging_to(path: Location) -> Iterator[None]:
    logger, handler = logging.getLogger("qsteer"), _Appender(path)
    level = logger.level
    logger.setLevel(min(logger.getEffectiveLevel(), logging.INFO))
    logger.addHandler(handler)
    try:
        yield
    except Exception:
        log.info("The run failed", exc_info=True)
        raise
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
