"""A run's files. Each changes all at once, or not at all."""

import contextlib
import errno
import functools
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from jaxda.errors import DiskError, InputError, reading
from jaxda.store.lease import Lease

_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.ETIMEDOUT, errno.ESTALE)
_settlers: list[tuple[Path, Callable[[Path], None]]] = []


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
        settle(path)
        partial.replace(path)
        settle(path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


@contextlib.contextmanager
def replacing_folder(path: Path, last: tuple[str, ...]) -> Iterator[Path]:
    """An empty folder whose files take the place of those in `path`, once they are all complete.

    A mounted bucket can't rename a folder. So the files that refer to others go `last`, by the
    beginnings of their names and in that order.
    """
    partial = path.with_name(f".{path.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        with writing(path):
            partial.mkdir(parents=True)
            yield partial
            path.mkdir(exist_ok=True)
            names = {file.name for file in partial.iterdir()}
            groups = [{name for name in names if name.startswith(start)} for start in last]
            for group in names.difference(*groups), *groups:
                settle(path)
                for name in group:
                    flush(partial / name)
                    (partial / name).replace(path / name)
            settle(path)
            for old in [file for file in path.iterdir() if file.name not in names]:
                old.unlink()
            settle(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def is_partial(path: Path) -> bool:
    return any(part.startswith(".") and part.endswith(".partial") for part in path.parts)


def settle(path: Path) -> None:
    """A barrier: what has been written beside `path` is safe, and the folder is still ours."""
    beside = path.parent.resolve()
    for folder, action in [*_settlers]:
        if beside.is_relative_to(folder):
            action(beside)
        elif path.resolve() == folder:
            action(folder)


@contextlib.contextmanager
def settling(folder: Path, action: Callable[[Path], None]) -> Iterator[None]:
    """Has `settle` do this for whatever is in the folder."""
    _settlers.append(settler := (folder.resolve(), action))
    try:
        yield
    finally:
        _settlers.remove(settler)


def flush(path: Path) -> None:
    """Waits until the file would outlast the loss of this machine."""
    # Windows syncs only what is open for writing, and a linked file may be read-only.
    with path.open("r+b" if os.name == "nt" else "rb") as file:
        os.fsync(file.fileno())


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other jobs out, until this one ends or dies."""
    import fsspec

    guard = functools.partial(writing, folder)
    with guard():
        folder.mkdir(parents=True, exist_ok=True)
    lease = Lease(fsspec.filesystem("file"), folder.resolve().as_posix(), str(folder), guard)
    with lease.held(), settling(folder, lambda _: lease.check()):
        yield
