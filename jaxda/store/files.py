"""A run's files. Each changes all at once, or not at all."""

import contextlib
import errno
import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import filelock

from jaxda.errors import DiskError, InputError, reading

_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


def read_json(path: Path) -> dict[str, Any]:
    with reading(path, "JSON"):
        return json.loads(path.read_text(encoding="utf-8"))


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Names the path in any error from the file system."""
    try:
        yield
    except DiskError:
        raise
    except OSError as error:
        kind = DiskError if error.errno in _DISK_FAULTS else InputError
        raise kind(f"cannot write {path}: {error.strerror}") from error


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path`, or of what it links to, only once it is complete.

    A pipe or a device has no place to take, and is written to directly.
    """
    with writing(path):
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        # Appending keeps what the shell's >> has put in /dev/stdout.
        opened = path.open("ab") if _is_stream(path) else _staged(Path(os.path.realpath(path)))
        with opened as file:
            yield file


def _is_stream(path: Path) -> bool:
    if path.exists() and not path.is_file():
        return True
    # /dev/stdout may lead to a regular file, which the shell holds open.
    return bool(re.fullmatch(r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+", str(path.absolute())))


@contextlib.contextmanager
def _staged(path: Path) -> Iterator[IO[bytes]]:
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
        flush(partial)
        with contextlib.suppress(OSError):  # there may be no old file, or no modes on this disk
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


@contextlib.contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """An empty folder that takes the place of `path` only once it is complete."""
    partial = path.with_name(f".{path.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        with writing(path):
            partial.mkdir(parents=True)
            yield partial
            for file in partial.iterdir():
                flush(file)
            remove_folder(path)
            partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def remove_folder(path: Path) -> None:
    """Renames it first, so that a job killed meanwhile leaves no half of it under its own name."""
    removed = path.with_name(f".{path.name}.removed")
    shutil.rmtree(removed, ignore_errors=True)
    with contextlib.suppress(FileNotFoundError):
        path.rename(removed)
    shutil.rmtree(removed, ignore_errors=True)


def flush(path: Path) -> None:
    """Waits until the file would outlast the loss of this machine."""
    # Windows syncs only what is open for writing, and a linked file may be read-only.
    with path.open("r+b" if os.name == "nt" else "rb") as file:
        os.fsync(file.fileno())


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other jobs out. The operating system lets go of the lock if this job dies."""
    lock = filelock.FileLock(folder / ".lock", blocking=False)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"another job is running in {folder}") from None
    try:
        yield
    finally:
        lock.release()
