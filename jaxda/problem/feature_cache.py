"""Lets a frozen network see each image or text once."""

import contextlib
import hashlib
import logging
import sqlite3
from collections.abc import Callable, Iterator

import numpy as np

from jaxda.errors import InputError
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
    with _opened(name, identity) as cache, progress_bar() as bar:
        known = {key: found[0] for key in keys if (found := _look_up(cache, key))}
        missing = list({key: row for row, key in enumerate(keys) if key not in known}.values())
        if missing:
            _log.info("Embedding %d %s with %s", len(missing), what, name)
        task = bar.add_task("embedding", total=len(missing))
        for start in range(0, len(missing), step):
            rows = missing[start : start + step]
            new = {keys[row]: x.tobytes() for row, x in zip(rows, embed(rows), strict=True)}
            with cache:
                cache.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", new.items())
            known |= new
            bar.advance(task, len(rows))
    return np.stack([np.frombuffer(known[key], np.float32) for key in keys])


@contextlib.contextmanager
def _opened(name: str, identity: str) -> Iterator[sqlite3.Connection]:
    digest = hashlib.sha256(identity.encode()).hexdigest()
    path = cache_folder() / "embeddings" / f"{name}-{digest[:16]}.sqlite"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(path, timeout=600)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS features (image TEXT PRIMARY KEY, x BLOB)")
            yield cache
    except (sqlite3.Error, PermissionError) as error:
        raise InputError(
            f"the feature cache {path} can't be used ({error}); "
            "delete it, or set JAXDA_CACHE to another folder"
        ) from error


def _look_up(cache: sqlite3.Connection, key: str) -> tuple[bytes] | None:
    return cache.execute("SELECT x FROM features WHERE image = ?", (key,)).fetchone()
