"""What every contestant implements. It imports no framework, since each peer has its own."""

import contextlib
import ctypes
import platform
import re
import time
from pathlib import Path
from typing import Any

Outputs = dict[str, Any]


class Unavailable(Exception):
    """A peer can't take part in a case. The message is reported in place of its time."""


class Runner:
    """One implementation of one piece of work.

    Attributes:
        first_calls: how many calls `first` makes.
        long_turns: how often a call of many seconds is timed.
        compile_seconds: if known. Otherwise it is the time that `first` takes beyond its calls'.
    """

    first_calls = 1
    long_turns = 1
    compile_seconds: float | None = None

    def run(self, calls: int) -> None:
        """Does the work this many times, and returns only when the device has finished."""
        raise NotImplementedError

    def first(self) -> Outputs:
        """Makes the first calls, which compile, and returns what a peer's must agree with."""
        self.run(self.first_calls)
        return {}

    def time(self, calls: int) -> float:
        started = time.perf_counter()
        self.run(calls)
        return time.perf_counter() - started

    def time_and_memory(self) -> tuple[float, int | None]:
        """One call's seconds, and the most memory that it adds to what the process holds."""
        before = _reset_peak()
        seconds = self.time(1)
        peak = peak_memory()
        return seconds, None if before is None or peak is None else max(peak - before, 0)

    def close(self) -> None:
        """Lets go of any process or folder."""


def peak_memory(process: int | str = "self") -> int | None:
    """A running process's highest resident size, where Linux tells it."""
    with contextlib.suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process}/status").read_text()):
            return 1024 * int(found[1])
    return None


def _reset_peak() -> int | None:
    if platform.libc_ver()[0] != "glibc":
        return None
    ctypes.CDLL(None).malloc_trim(0)  # or a call would reuse freed pages, and seem to need none
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None
    return peak_memory()
