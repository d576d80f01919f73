"""A table's columns of prose, as features: all their word counts, and then all their vectors."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from jaxda.data import split
from jaxda.data.dataset import Dataset
from jaxda.data.tables.cells import warn_once
from jaxda.data.tables.prose import Prose, texts_of

if TYPE_CHECKING:  # it imports JAX, which a table may not need
    from jaxda.problem.text_encoder import TextEncoder

#: Beside other columns, a text's vector varies as much as this many of them.
_WORTH = 16


@dataclasses.dataclass(frozen=True)
class Texts:
    columns: tuple[Prose, ...] = ()
    encoder: "TextEncoder | None" = None

    @classmethod
    def fit(
        cls,
        names: Sequence[Any],
        source: Dataset,
        target: Dataset,
        encoder: "TextEncoder | None",
        *,
        revision: int = 2,
    ) -> Self:
        columns, alone = [], len(names) == len(source.inputs.columns)
        for name in names:
            texts = texts_of(source, name)
            column = Prose.fit(str(name), texts, texts_of(target, name), revision=revision)
            if encoder:
                some = [texts[row] for row in split.sample(len(texts), 5000)]
                vectors = encoder.embed_cached(some, source.name)
                scale = np.sqrt(vectors.var(axis=0).sum() / (encoder.width if alone else _WORTH))
                mean = tuple(vectors.mean(axis=0).astype(float).round(5).tolist())
                column = column.model_copy(update={"mean": mean, "scale": float(scale) or 1.0})
            columns.append(column)
        return cls(tuple(columns), encoder)

    @property
    def words(self) -> int:
        return sum(len(column.words) for column in self.columns)

    @property
    def owners(self) -> np.ndarray:
        """For each feature, the number of its column."""
        widths = [len(c.words) for c in self.columns] + [len(c.mean) for c in self.columns]
        return np.repeat(np.tile(np.arange(len(self.columns)), 2), np.array(widths, int))

    def blocks(self, table: Dataset, cached: bool) -> list[Any]:
        counts, vectors = [], []
        for column in self.columns:
            texts = texts_of(table, column.name)
            if len(texts) > 1 and not any(texts):
                warn_once(table, f"empty {column.name}", f"column {column.name!r} has no text")
            counts.append(column.counts(texts))
            if encoder := self.encoder:
                found = encoder.embed_cached(texts, table.name) if cached else encoder.embed(texts)
                vectors.append((found - np.array(column.mean, np.float32)) / column.scale)
        return [*counts, *vectors]
