"""A frozen backbone, and the cache that lets it see each image once."""

import contextlib
import dataclasses
import functools
import hashlib
import logging
import sqlite3
from collections.abc import Iterator

import jax
import numpy as np

from jaxda.data.dataset import Dataset
from jaxda.data.images.collection import Images
from jaxda.data.images.encoder import ImageEncoder
from jaxda.errors import InputError
from jaxda.models.layers import Variables
from jaxda.models.network import backbone_module
from jaxda.models.pretrained import BACKBONES, load_weights
from jaxda.runtime import hosts
from jaxda.runtime.cache import cache_folder
from jaxda.runtime.progress import progress_bar
from jaxda.store import tensors
from jaxda.training.inference import infer_rows

_log = logging.getLogger(__name__)
_IMAGES_PER_COMMIT = 64


def backbone_encoder(name: str, size: int | None = None) -> ImageEncoder:
    spec = BACKBONES[name]
    return ImageEncoder(size=size or spec.size, crop_fraction=spec.crop_fraction)


@dataclasses.dataclass(frozen=True, eq=False)
class Embedder:
    """A backbone, with its weights."""

    name: str
    variables: Variables

    @classmethod
    def pretrained(cls, name: str, weights: str | None = None) -> "Embedder":
        return cls(name, load_weights(name, weights))

    @functools.cached_property
    def digest(self) -> str:
        return tensors.digest(self.variables)

    def embed(self, dataset: Dataset, encoder: ImageEncoder) -> np.ndarray:
        """The images' features."""
        return infer_rows(
            backbone_module(self.name), self._on_device, None, encoder.encode(dataset)
        )

    def embed_cached(self, dataset: Dataset, encoder: ImageEncoder) -> np.ndarray:
        """The same, computed only for images whose content the cache hasn't seen."""
        images = dataset.inputs
        if not isinstance(images, Images):
            return self.embed(dataset, encoder)
        return hosts.by_numbers(
            lambda own: self._through_cache(dataset.name, images.take(own), encoder), len(images)
        )

    def _through_cache(self, name: str, images: Images, encoder: ImageEncoder) -> np.ndarray:
        keys = images.fingerprints(np.arange(len(images)))
        with self._cache(encoder) as cache, progress_bar() as bar:
            known = {key: found[0] for key in keys if (found := _look_up(cache, key))}
            missing = list({key: row for row, key in enumerate(keys) if key not in known}.values())
            if missing:
                _log.info("Embedding %d images of %s with %s", len(missing), name, self.name)
            task = bar.add_task("embedding", total=len(missing))
            for start in range(0, len(missing), _IMAGES_PER_COMMIT):
                rows = missing[start : start + _IMAGES_PER_COMMIT]
                features = self.embed(Dataset(name, images.take(rows)), encoder)
                new = {keys[row]: x.tobytes() for row, x in zip(rows, features, strict=True)}
                with cache:
                    cache.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", new.items())
                known |= new
                bar.advance(task, len(rows))
        return np.stack([np.frombuffer(known[key], np.float32) for key in keys])

    @functools.cached_property
    def _on_device(self) -> Variables:
        return jax.device_put(self.variables)

    @contextlib.contextmanager
    def _cache(self, encoder: ImageEncoder) -> Iterator[sqlite3.Connection]:
        identity = hashlib.sha256(f"{self.digest} {encoder.model_dump_json()}".encode())
        root = cache_folder()
        path = root / "embeddings" / f"{self.name}-{identity.hexdigest()[:16]}.sqlite"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.closing(sqlite3.connect(path, timeout=600)) as cache:
                cache.execute(
                    "CREATE TABLE IF NOT EXISTS features (image TEXT PRIMARY KEY, x BLOB)"
                )
                yield cache
        except (sqlite3.Error, PermissionError) as error:
            raise InputError(
                f"the feature cache {path} can't be used ({error}); "
                "delete it, or set JAXDA_CACHE to another folder"
            ) from error


def _look_up(cache: sqlite3.Connection, key: str) -> tuple[bytes] | None:
    return cache.execute("SELECT x FROM features WHERE image = ?", (key,)).fetchone()
