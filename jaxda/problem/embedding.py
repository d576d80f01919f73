"""A frozen backbone for images."""

import dataclasses
import functools

import jax
import numpy as np

from jaxda.data.dataset import Dataset, Rows
from jaxda.data.images.collection import Images
from jaxda.data.images.encoder import ImageEncoder
from jaxda.models.layers import Variables
from jaxda.models.network import backbone_module
from jaxda.models.precision import Precision, multiplying_in
from jaxda.models.pretrained import BACKBONES, load_weights
from jaxda.problem.feature_cache import through_cache
from jaxda.runtime import hosts
from jaxda.store import tensors
from jaxda.training.inference import infer_rows

_IMAGES_PER_COMMIT = 64


def backbone_encoder(name: str, size: int | None = None, crop: float | None = None) -> ImageEncoder:
    spec = BACKBONES[name]
    return ImageEncoder(size=size or spec.size, crop_fraction=crop or spec.crop_fraction)


@dataclasses.dataclass(frozen=True, eq=False)
class Embedder:
    """A backbone, with its weights."""

    name: str
    variables: Variables
    precision: Precision = "float32"

    @classmethod
    def pretrained(
        cls, name: str, weights: str | None = None, precision: Precision = "float32"
    ) -> "Embedder":
        return cls(name, load_weights(name, weights), precision)

    @functools.cached_property
    def digest(self) -> str:
        return tensors.digest(self.variables)

    def embed(self, dataset: Dataset, encoder: ImageEncoder) -> np.ndarray:
        """The images' features."""
        return self.embed_pixels(encoder.encode(dataset))

    def embed_pixels(self, pixels: Rows) -> np.ndarray:
        with multiplying_in(self.precision):
            return infer_rows(backbone_module(self.name), self._on_device, None, pixels)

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

        def embed(rows: list[int]) -> np.ndarray:
            return self.embed(Dataset(name, images.take(rows)), encoder)

        identity = f"{self.digest} {encoder.model_dump_json()} {self.precision}"
        what, step = f"images of {name}", _IMAGES_PER_COMMIT
        if jax.default_backend() != "cpu":
            step *= 16 * jax.local_device_count()
        return through_cache(self.name, identity, keys, embed, what, step)

    @functools.cached_property
    def _on_device(self) -> Variables:
        return jax.device_put(self.variables)
