"""From raw input to the rows that a network takes."""

import dataclasses
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from jaxda.data.arrays import as_chunk, converted
from jaxda.data.dataset import Dataset, Rows
from jaxda.data.images import IMAGE_SUFFIXES
from jaxda.data.images.collection import Images
from jaxda.data.images.encoder import ImageEncoder
from jaxda.data.matrix_encoder import MatrixEncoder
from jaxda.data.read import read_chunks
from jaxda.data.signals import are_signals
from jaxda.data.tables.encoder import TableEncoder
from jaxda.data.tables.options import TABLE_SUFFIXES, TableOptions
from jaxda.errors import InputError
from jaxda.problem.texts import Texts

if TYPE_CHECKING:  # it imports JAX, which a table may not need
    from jaxda.problem.embedding import Embedder

Encoder = MatrixEncoder | TableEncoder | ImageEncoder
TEXT_COLUMN = "text"
_CHUNK_VALUES = 1 << 24


@dataclasses.dataclass(frozen=True)
class Inputs:
    """How a model reads its input: the table options, the encoder and any frozen backbone.

    The features of a table's `texts` come before those of its other columns.
    """

    options: TableOptions
    encoder: Encoder
    embedder: "Embedder | None" = None
    texts: Texts = dataclasses.field(default_factory=Texts)

    @property
    def window(self) -> tuple[int, ...] | None:
        """The steps and sensors that each row was flattened from, if it is of signals."""
        return self.encoder.window if isinstance(self.encoder, MatrixEncoder) else None

    @property
    def column_names(self) -> list[str]:
        """A table's, in the order that `owners` counts in."""
        assert isinstance(self.encoder, TableEncoder)
        return [*(x.name for x in self.texts.columns), *(x.name for x in self.encoder.columns)]

    @property
    def owners(self) -> np.ndarray:
        """For each feature of a table or a matrix, the number of the column that it stands for."""
        if isinstance(self.encoder, MatrixEncoder):
            features = np.arange(self.encoder.width)
            return features % self.encoder.window[1] if self.encoder.window else features
        assert isinstance(self.encoder, TableEncoder)
        widths = np.array([column.width for column in self.encoder.columns], int)
        own = np.repeat(np.arange(len(widths)), widths)
        return np.r_[self.texts.owners, len(self.texts.columns) + own]

    @property
    def score_features(self) -> int:
        """How many of the last features hold the output of the user's own model."""
        count = len(self.options.scores)
        if count and isinstance(self.encoder, TableEncoder):
            return sum(column.width for column in self.encoder.columns[-count:])
        return count

    def encode(self, dataset: Dataset, cached: bool = False) -> Rows:
        if isinstance(self.encoder, TableEncoder) and dataset.kind != "table":
            raise InputError(
                f"{dataset.name} holds {dataset.contents}, but the model takes a table, "
                "whose columns it finds by name"
            )
        if self.texts.columns:
            blocks = [*self.texts.blocks(dataset, cached), self.encoder.encode(dataset)]
            return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        if self.embedder is None:
            return self.encoder.encode(dataset)
        assert isinstance(self.encoder, ImageEncoder)
        embed = self.embedder.embed_cached if cached else self.embedder.embed
        return embed(dataset, self.encoder)

    def chunks(self, raw: Any) -> Iterator[Dataset]:
        """A data entry, or anything `as_dataset` takes, a bounded number of rows at a time."""
        if isinstance(raw, str | os.PathLike):
            yield from read_chunks(os.fspath(raw), self.options)
        elif (
            sparse.issparse(raw)
            and isinstance(self.encoder, MatrixEncoder)
            and self.encoder.sparse is False
        ):
            whole = as_dataset(raw, "the input", self.options)
            step = max(1, _CHUNK_VALUES // self.encoder.width)  # since encoding makes them dense
            yield from (whole.take(slice(at, at + step)) for at in range(0, len(whole), step))
        elif isinstance(raw, np.ndarray) and raw.ndim >= 2 and raw.size:
            step = max(1, _CHUNK_VALUES // raw[0].size)
            for start in range(0, len(raw), step):
                yield as_chunk(Dataset("the input", raw[start : start + step]), start)
        else:
            yield as_dataset(raw, "the input", self.options)


def as_dataset(raw: Any, name: str, options: TableOptions, every_row: bool = True) -> Dataset:
    """A DataFrame, a dense or sparse matrix, an array of images, or a list of image files.

    Unless `every_row` is needed, a DataFrame's totals are left out.
    """
    if hasattr(raw, "collect_schema"):  # Polars, whose frame may still be a query
        raw = raw.lazy().collect()
    if hasattr(raw, "to_pandas"):  # Polars and Arrow
        raw = raw.to_pandas()
    raw = texts_as_table(raw)
    check_list(raw, name)
    if hasattr(raw, "columns"):
        from jaxda.data.tables.read import from_frame

        return from_frame(raw, options, name, every_row=every_row)
    if isinstance(raw, list | tuple) and raw and isinstance(raw[0], str | os.PathLike):
        return Dataset(name, Images.from_paths(raw))
    values = raw if sparse.issparse(raw) else np.asarray(raw)
    if values.ndim < 2 or 0 in values.shape:
        raise InputError(f"{name} has shape {values.shape}; it needs a row for each example")
    dataset = Dataset(name, values)
    return dataset if are_signals(values, options.array) else converted(dataset)


def texts_as_table(raw: Any) -> Any:
    """A list, a Series or an array of texts as a table of one column. All else stays as it is."""
    if not (isinstance(raw, list | tuple) or getattr(raw, "ndim", None) == 1):
        return raw
    first = next((x for x in raw if not isinstance(x, float | None)), None)
    if not isinstance(first, str) or first.lower().endswith((*IMAGE_SUFFIXES, *TABLE_SUFFIXES)):
        return raw
    if os.path.isfile(first):  # noqa: PTH113, as text may be too long for a path
        return raw
    import pandas as pd

    return pd.DataFrame({TEXT_COLUMN: list(raw)})


def check_list(raw: Any, name: str) -> None:
    """Refuses a list of tables, which would pass for an array or for image files."""
    if not isinstance(raw, list | tuple) or not raw:
        return
    if hasattr(first := raw[0], "columns"):
        raise InputError(f"{name} is a list of DataFrames; join them with pandas.concat")
    if not isinstance(first, str | os.PathLike) or str(first).lower().endswith(IMAGE_SUFFIXES):
        return
    if str(first).lower().endswith(TABLE_SUFFIXES):
        raise InputError(f"{name} is a list of table files; read them into one DataFrame")
