"""Settings for the whole process, which only a program of its own may change."""

import contextlib
import ctypes
import logging
import os
import platform
import signal
import sys
import threading
from collections.abc import Iterator

from jaxda.runs.cache import cache_folder

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looks standard error up each time, since a progress bar redirects it.
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


def set_up() -> None:
    logger = logging.getLogger("jaxda")
    logger.handlers, logger.propagate = [_Notes()], False
    logger.setLevel(logging.INFO)
    # JAX reads these when it is imported. A repeated command then compiles nothing.
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_folder() / "compiled"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
    if platform.libc_ver()[0] == "glibc":
        # Otherwise XLA's working memory goes back to the kernel after each step, and faulting it
        # in again takes a third of a convolutional step's time.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 512 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 << 20)
        libc.mallopt(_M_ARENA_MAX, 1)


@contextlib.contextmanager
def stopping_on_signal(stop: threading.Event) -> Iterator[None]:
    """SIGTERM and Ctrl-C set `stop`. A second one has its usual effect."""

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def ask_to_stop(*_: object) -> None:
        stop.set()
        restore()

    previous = {n: signal.signal(n, ask_to_stop) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        restore()
