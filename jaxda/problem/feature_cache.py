"""Lets a frozen network see each image or text once."""

import contextlib
import hashlib
import logging
import sqlite3
from collections.abc import Callable, Iterator

import jax
import numpy as np

from jaxda.runtime.cache import cache_folder
from jaxda.runtime.progress import progress_bar

_log = logging.getLogger(__name__)


def through_cache(
    name: str,
    identity: str,
    keys: list[str],
    embed: Callable[[list[int]], np.ndarray],
    what: str,
    step: int,
) -> np.ndarray:
    """Each key's features. Those that are not there yet are made, and kept, `step` at a time.

    Args:
        name, identity: the network's, and all else that its features depend on.
        embed: makes the features at these positions among the keys.
        what: the examples, for the log.
    """
    with contextlib.closing(_Cache(name, identity)) as cache, progress_bar() as bar:
        known = cache.find(keys)
        missing = list({key: row for row, key in enumerate(keys) if key not in known}.values())
        if missing:
            _log.info("Embedding %d %s with %s", len(missing), what, name)
        task = bar.add_task("embedding", total=len(missing))
        for start in range(0, len(missing), step):
            rows = missing[start : start + step]
            new = {keys[row]: x.tobytes() for row, x in zip(rows, embed(rows), strict=True)}
            cache.add(new)
            known |= new
            bar.advance(task, len(rows))
    return np.stack([np.frombuffer(known[key], np.float32) for key in keys])


class _Cache:
    """A SQLite file for each process, since its locks are not safe over NFS. It may fail."""

    def __init__(self, name: str, identity: str) -> None:
        digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
        own = f"-{number}" if (number := jax.process_index()) else ""
        self._path = cache_folder() / "embeddings" / f"{name}-{digest}{own}.sqlite"
        self._file: sqlite3.Connection | None = None
        with self._optional():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = sqlite3.connect(self._path, timeout=60)
            self._file.execute(
                "CREATE TABLE IF NOT EXISTS features (image TEXT PRIMARY KEY, x BLOB)"
            )

    def find(self, keys: list[str]) -> dict[str, bytes]:
        query = "SELECT image, x FROM features WHERE image = ?"
        with self._optional():
            if self._file:
                return dict(row for key in keys for row in self._file.execute(query, (key,)))
        return {}

    def add(self, new: dict[str, bytes]) -> None:
        if self._file:
            with self._optional(), self._file as file:
                file.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", new.items())

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    @contextlib.contextmanager
    def _optional(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            _log.warning("the cache %s failed (%s); going on without it", self._path, error)
            self.close()
