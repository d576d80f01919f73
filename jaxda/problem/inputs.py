"""From raw input to the rows that a network takes."""

import dataclasses
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from jaxda.data.dataset import Dataset, Rows
from jaxda.data.images.collection import Images
from jaxda.data.images.encoder import ImageEncoder
from jaxda.data.matrices import as_matrix
from jaxda.data.matrix_encoder import MatrixEncoder
from jaxda.data.read import read_chunks
from jaxda.data.tables.encoder import TableEncoder
from jaxda.data.tables.options import TableOptions
from jaxda.errors import InputError
from jaxda.problem.embedding import Embedder

Encoder = MatrixEncoder | TableEncoder | ImageEncoder
_CHUNK_VALUES = 1 << 24


@dataclasses.dataclass(frozen=True)
class Inputs:
    """How a model reads its input: the table options, the encoder and any frozen backbone."""

    options: TableOptions
    encoder: Encoder
    embedder: Embedder | None = None

    def encode(self, dataset: Dataset, cached: bool = False) -> Rows:
        if isinstance(self.encoder, TableEncoder) and dataset.kind != "table":
            raise InputError(
                f"{dataset.name} holds {dataset.contents}, but the model takes a table, "
                "whose columns it finds by name"
            )
        if self.embedder is None:
            return self.encoder.encode(dataset)
        assert isinstance(self.encoder, ImageEncoder)
        embed = self.embedder.embed_cached if cached else self.embedder.embed
        return embed(dataset, self.encoder)

    def chunks(self, raw: Any) -> Iterator[Dataset]:
        """A data entry, or anything `as_dataset` takes, a bounded number of rows at a time."""
        if isinstance(raw, str | os.PathLike):
            yield from read_chunks(os.fspath(raw), self.options)
        elif isinstance(raw, np.ndarray) and raw.ndim >= 2 and raw.size:
            step = max(1, _CHUNK_VALUES // raw[0].size)
            for start in range(0, len(raw), step):
                yield as_dataset(raw[start : start + step], "the input", self.options, start)
        else:
            yield as_dataset(raw, "the input", self.options)


def as_dataset(raw: Any, name: str, options: TableOptions, first_row: int = 0) -> Dataset:
    """A DataFrame, a dense or sparse matrix, an array of images, or a list of image files."""
    if hasattr(raw, "columns"):
        from jaxda.data.tables.read import from_frame

        return from_frame(raw, options, name)
    if isinstance(raw, list | tuple) and raw and isinstance(raw[0], str | os.PathLike):
        return Dataset(name, Images.from_paths(raw))
    values = raw if sparse.issparse(raw) else np.asarray(raw)
    if values.ndim < 2 or 0 in values.shape:
        raise InputError(f"{name} has shape {values.shape}; it needs a row for each example")
    if values.ndim > 2:
        return Dataset(name, Images.from_array(values, name=name, first_row=first_row))
    return Dataset(name, as_matrix(values, name, first_row))
