"""Keeps a second job out of a folder, on a disk or in a bucket, until the first one dies.

The holder rewrites the file `.lease.N`. A job that sees it stand still for long enough creates
`.lease.N+1`, which only one can. No clocks are compared, and the file system needs no locks.
"""

import contextlib
import itertools
import logging
import re
import socket
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import filelock

from jaxda.errors import InputError, Stopped

_log = logging.getLogger(__name__)
PREFIX = ".lease."
#: Longer than the minute for which NFS and gcsfuse may show an old file.
SECONDS = 120.0
_BEATS = 12


class Lease:
    """On `folder` of the fsspec file system `files`, whose errors `guard` puts into words."""

    def __init__(
        self, files: Any, folder: str, name: str, guard: Callable[[], AbstractContextManager[None]]
    ) -> None:
        self._files, self._folder, self._name, self._guard = files, folder, name, guard
        self._owner = f"{uuid.uuid4().hex} {socket.gethostname()}"
        self._number = 0

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Raises `InputError` if a job on this machine has it, and `Stopped` for one elsewhere."""
        done = threading.Event()
        beating = threading.Thread(target=self._beat, args=(done,), daemon=True)
        with _pulse(self._owner):
            self._take()
            beating.start()
            try:
                yield
            finally:
                done.set()
                beating.join()
                with contextlib.suppress(Exception):  # it would expire
                    self.check()
                    self._files.rm_file(self._path(self._number))

    def check(self) -> None:
        """Comes before each write, since a job that was paused or cut off may have lost it."""
        # Numbers start again once a folder is free. The file is empty for a moment in a beat.
        holder = (self._read() or self._owner).partition("\n")[0]
        if max(self._numbers(), default=0) != self._number or holder != self._owner:
            raise Stopped(f"another job has taken {self._name} over")

    def _take(self) -> None:
        self._number = max(self._numbers(), default=0)
        while self._number and not self._has_expired():
            self._number = max(self._numbers(), default=0)
        self._number += 1
        if not self._create():
            raise Stopped(f"another job has just started in {self._name}")
        self.check()
        with self._guard():
            for number in self._numbers():
                if number < self._number:
                    self._files.rm_file(self._path(number))

    def _create(self) -> bool:
        path, content = self._path(self._number), f"{self._owner}\n".encode()
        with self._guard():
            try:
                # A bucket's client makes only the first atomic, and a disk only the second.
                if self._files.async_impl:
                    self._files.pipe_file(path, content, mode="create")
                else:
                    with self._files.open(path, "xb") as file:
                        file.write(content)
            except OSError:
                if (found := self._read()) is None:
                    raise
                return found.startswith(self._owner)  # if so, only the answer was lost
        return True

    def _has_expired(self) -> bool:
        """False if the lease has been given up meanwhile."""
        if (first := self._read()) is None:
            return False
        match _is_alive_here(first.partition("\n")[0]):
            case True:
                raise InputError(f"another job is running in {self._name}")
            case False:
                return True
        _log.info("Waiting up to %.0f s, to see if the job in %s is alive", SECONDS, self._name)
        for _ in range(2 * _BEATS):
            time.sleep(SECONDS / _BEATS / 2)
            if (latest := self._read()) is None:
                return False
            if latest != first:
                raise Stopped(f"another job is running in {self._name}, on another machine")
        return True

    def _beat(self, done: threading.Event) -> None:
        for count in itertools.count():
            if done.wait(SECONDS / _BEATS):
                return
            with contextlib.suppress(Exception):  # the next write finds out
                self.check()
                self._files.pipe_file(self._path(self._number), f"{self._owner}\n{count}".encode())

    def _read(self) -> str | None:
        with self._guard(), contextlib.suppress(FileNotFoundError):
            return self._files.cat_file(self._path(self._number)).decode(errors="replace")
        return None

    def _numbers(self) -> list[int]:
        with self._guard(), contextlib.suppress(FileNotFoundError):
            names = (path.rpartition("/")[2] for path in self._files.ls(self._folder, detail=False))
            return [int(found[1]) for x in names if (found := re.fullmatch(r"\.lease\.(\d+)", x))]
        return []

    def _path(self, number: int) -> str:
        return f"{self._folder}/{PREFIX}{number}"


def _pulse_file(owner: str) -> Path:
    return Path(tempfile.gettempdir(), f"jaxda-{owner.partition(' ')[0]}.lock")


@contextlib.contextmanager
def _pulse(owner: str) -> Iterator[None]:
    """A lock that the system drops when this job dies, so that one here need not wait."""
    try:
        with filelock.FileLock(_pulse_file(owner)):
            yield
    finally:
        _pulse_file(owner).unlink(missing_ok=True)


def _is_alive_here(owner: str) -> bool | None:
    """None if it is not known to this machine."""
    is_local = re.fullmatch(rf"[0-9a-f]{{32}} {re.escape(socket.gethostname())}", owner)
    if not is_local or not _pulse_file(owner).exists():
        return None
    try:
        with filelock.FileLock(_pulse_file(owner), blocking=False):
            return False
    except filelock.Timeout:
        return True
    except PermissionError:  # another user's
        return None
