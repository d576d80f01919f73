"""Writes to a bucket through a local folder, whose changes are sent in the order they are made.

So after a crash the bucket holds what a disk would, and the same code resumes from both.
"""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from jaxda.errors import InputError
from jaxda.runtime import buckets, hosts
from jaxda.store import lease
from jaxda.store.files import is_partial, settling


class Mirror:
    def __init__(self, place: buckets.Place, folder: Path) -> None:
        self._place, self._folder = place, folder
        self.lease = lease.Lease(place.files, place.path, place.address, place.reaching)
        self._sent: dict[Path, tuple[int, ...]] = {}

    def pull(self) -> None:
        names = [name for name in self._place.versions() if not name.startswith(lease.PREFIX)]
        if "." in names:
            raise InputError(f"{self._place.address} is a file, not a folder")
        self._place.download(names, self._folder)
        self._sent = _stamps(self._folder)

    def push(self, within: Path) -> None:
        now = _stamps(within)
        changed = sorted(file for file in now if self._sent.get(file) != now[file])
        gone = [file for file in self._sent if file not in now and file.is_relative_to(within)]
        if changed or gone:
            self.lease.check()
        for file in changed:
            self._place.upload(file, self._name(file))
            self._sent[file] = now[file]
        for file in gone:
            with self._place.reaching(), contextlib.suppress(FileNotFoundError):
                self._place.files.rm_file(self._place.key(self._name(file)))
            del self._sent[file]

    def _name(self, file: Path) -> str:
        return file.relative_to(self._folder).as_posix()


@contextlib.contextmanager
def writable_folder(name: str | os.PathLike[str]) -> Iterator[Path]:
    """The folder itself, or for an address a leased mirror. Of several hosts, the first writes."""
    if not buckets.is_address(name):
        yield Path(name)
        return
    place = buckets.Place(str(name))
    with _stand_in(place) as folder, contextlib.ExitStack() as held:
        mirror = Mirror(place, folder)
        hosts.on_first(lambda: held.enter_context(mirror.lease.held()))
        mirror.pull()
        if hosts.is_first():
            held.enter_context(settling(folder, mirror.push))
        yield folder
        if hosts.is_first():
            mirror.push(folder)


@contextlib.contextmanager
def writable_file(name: str) -> Iterator[Path]:
    """The file itself, or for an address one that is sent there once it is complete."""
    if not buckets.is_address(name):
        yield Path(name)
        return
    place = buckets.Place(name)
    with _stand_in(place) as file:
        yield file
        for made in sorted(file.parent.iterdir(), reverse=True):  # an export has several files
            buckets.Place(place.address.removesuffix(file.name) + made.name).upload(made, ".")


@contextlib.contextmanager
def _stand_in(place: buckets.Place) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="jaxda-") as scratch:
        path = Path(scratch).resolve() / place.name
        buckets.origins[str(path)] = place.address
        yield path


def _stamps(folder: Path) -> dict[Path, tuple[int, ...]]:
    files = (file for file in folder.rglob("*") if not is_partial(file.relative_to(folder)))
    stats = {x: x.stat() for x in files if not x.name.startswith(lease.PREFIX) and x.is_file()}
    return {file: (x.st_ino, x.st_size, x.st_mtime_ns) for file, x in stats.items()}
