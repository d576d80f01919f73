"""Reads `gs://` and `s3://` addresses, through copies on the local disk."""

import contextlib
import gzip
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from jaxda.errors import DiskError, InputError
from jaxda.runtime.cache import cache_folder

_EXTRAS = {"gs": "gcs", "s3": "s3"}
#: s3fs calls these a lack of permission, but a new job gets new credentials, or another clock.
_PASSING_REFUSALS = ("ExpiredToken", "RequestTimeTooSkewed")
#: The address that each local copy stands for.
origins: dict[str, str] = {}


def is_address(entry: str | os.PathLike[str]) -> bool:
    return bool(re.match(r"[A-Za-z][\w+.-]+://", str(entry)))


def as_addresses(text: object) -> str:
    """The text, with each local copy called what the user called it."""
    text = str(text)
    for copy, address in [*origins.items()]:
        text = text.replace(copy, address)
    return text


class Place:
    """An object in a bucket, or all those under a prefix."""

    def __init__(self, address: str) -> None:
        import fsspec

        self.address = address.rstrip("/")
        scheme, _, self.path = self.address.partition("://")
        if scheme not in _EXTRAS or not self.path:
            raise InputError(f"{address} is not a local path, gs://BUCKET/… or s3://BUCKET/…")
        self.name = PurePosixPath(self.path).name
        #: The keys that Google Cloud Storage unpacks on the way.
        self._transcoded: set[str] = set()
        try:
            self.files = fsspec.filesystem(scheme, use_listings_cache=False)
        except ImportError:
            raise InputError(
                f'for {address}, run pip install ".[{_EXTRAS[scheme]}]" in jaxda\'s folder'
            ) from None

    @contextlib.contextmanager
    def reaching(self) -> Iterator[None]:
        """Names the address in any error that outlasts the client's own retries."""
        try:
            yield
        except (InputError, DiskError):
            raise
        except Exception as error:  # each client has its own, and so has its HTTP library
            if _is_lasting(error):
                raise InputError(f"{self.address} cannot be opened: {error}") from error
            cause = f"{error!s:.200}" or type(error).__name__
            raise DiskError(f"cannot reach {self.address}: {cause}") from error

    def versions(self) -> dict[str, str]:
        """Each object's version, by its path from here. That of the place itself is `.`."""
        with self.reaching():
            found = self._listed()
        self._transcoded = {key for key, x in found.items() if x.get("contentEncoding") == "gzip"}
        return {
            str(PurePosixPath(key).relative_to(self.path)): about.get("ETag") or about["etag"]
            for key, about in found.items()
            if about["type"] == "file" and not key.endswith("/") and ".." not in key.split("/")
        }

    def _listed(self) -> dict[str, Any]:
        try:
            return self.files.find(self.path, detail=True)
        except OSError as error:
            if not _is_lasting(error):
                raise
            # One object can be read without the permission to list its bucket.
            about = self.files.info(self.path)
            if about["type"] != "file":
                raise
            return {self.path: about}

    def key(self, name: str) -> str:
        return str(PurePosixPath(self.path, name))

    def download(self, names: Iterable[str], copy: Path) -> None:
        from concurrent.futures import ThreadPoolExecutor

        def get(name: str) -> None:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            self.files.get_file(self.key(name), str(copy / name))
            if self.key(name) in self._transcoded and self.key(name).lower().endswith(".gz"):
                _pack(copy / name)

        with self.reaching(), ThreadPoolExecutor(16) as threads:
            list(threads.map(get, names))

    def upload(self, file: Path, name: str) -> None:
        """The object appears whole, or not at all."""
        with self.reaching():
            self.files.put_file(str(file), self.key(name))


def _is_lasting(error: Exception) -> bool:
    """Whether the same job would fail again. The launchers start it again if it might not."""
    answer = getattr(error.__cause__, "response", None)
    if isinstance(answer, dict) and answer.get("Error", {}).get("Code") in _PASSING_REFUSALS:
        return False
    is_forbidden = str(error).startswith("Forbidden: ")  # gcsfs has no class for a 403
    return is_forbidden or isinstance(error, FileNotFoundError | PermissionError)


def _pack(file: Path) -> None:
    packed = file.with_name(f"{file.name}.packed")
    with file.open("rb") as plain, gzip.open(packed, "wb", compresslevel=1) as output:
        shutil.copyfileobj(plain, output)
    packed.replace(file)


def local(entry: str | os.PathLike[str], leave_out: tuple[str, ...] = ()) -> Path:
    """The path itself, or for an address an up-to-date copy in the cache.

    Args:
        leave_out: the beginnings of paths under it that are not wanted.
    """
    if not is_address(entry):
        return Path(entry)
    import filelock

    place = Place(str(entry))
    wanted = {name: x for name, x in place.versions().items() if not name.startswith(leave_out)}
    if not wanted:
        raise InputError(f"{entry} does not exist")
    folder = cache_folder() / "buckets" / hashlib.sha256(place.address.encode()).hexdigest()[:16]
    copy, record = folder / "copy" / place.name, folder / "versions.json"
    origins[str(copy)] = place.address
    with place.reaching(), filelock.FileLock(folder / "lock"):
        held: dict[str, Any] = json.loads(record.read_bytes()) if record.exists() else {}
        for name in held.keys() - wanted.keys():
            (copy / name).unlink(missing_ok=True)
        stale = [x for x in wanted if held.get(x) != wanted[x] or not (copy / x).is_file()]
        place.download(stale, copy)
        record.with_suffix(".new").write_text(json.dumps(wanted))
        record.with_suffix(".new").replace(record)
    return copy


def local_run(run: str | os.PathLike[str]) -> Path:
    return local(run, leave_out=("checkpoints/", "tensorboard/", ".lease."))


def local_entry(entry: str) -> str:
    """A data entry, which may end in `#keys`."""
    if not is_address(entry):
        return entry
    address, mark, keys = entry.partition("#")
    return f"{local(address)}{mark}{keys}"


def exists(name: str) -> bool:
    return bool(Place(name).versions()) if is_address(name) else Path(name).exists()
