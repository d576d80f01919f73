"""How each column's values are spread: enough to compare two files, without keeping a row."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from jaxda.data import split
from jaxda.data.dataset import Dataset, Rows
from jaxda.data.tables.columns import OneHot
from jaxda.data.tables.encoder import TableEncoder
from jaxda.data.tables.prose import Prose, texts_of, words_in
from jaxda.problem.inputs import Inputs

LEVELS = (np.arange(100) + 0.5) / 100
SUMMARISED = 5000  # rows
_WORDS = 1000
#: Stands for a missing value among the categories.
BLANK = ""


@dataclasses.dataclass(frozen=True)
class Summary:
    """Of a sample of one file. A matrix's columns are known by their positions.

    Attributes:
        numbers: a table's columns of numbers and dates, in the order of the arrays.
        quantiles: (columns, `LEVELS`) of the values that are present, or NaN if none is.
        missing: each column's share of missing values, or for sparse rows, of zeros. Those have
            no quantiles.
        categories: for a table's other columns, each category's share.
        words: for its columns of prose, the share of the rows that have each common word.
    """

    rows: int
    missing: np.ndarray
    quantiles: np.ndarray
    numbers: Sequence[str] = ()
    categories: dict[str, dict[str, float]] = dataclasses.field(default_factory=dict)
    words: dict[str, dict[str, float]] = dataclasses.field(default_factory=dict)

    @classmethod
    def from_table(cls, table: Dataset, inputs: Inputs) -> Self:
        table = table.take(split.sample(len(table), SUMMARISED))
        encoder = inputs.encoder
        assert isinstance(encoder, TableEncoder)
        numbers, categories = {}, {}
        for column, cells in encoder.cells(table):
            if isinstance(column, OneHot):
                counts = collections.Counter(cells.by_row(column.spellings(cells), BLANK).tolist())
                categories[column.name] = {x: n / len(table) for x, n in counts.most_common()}
            else:
                numbers[column.name] = column.values(cells)
        words = {column.name: _word_shares(table, column) for column in inputs.texts.columns}
        values = np.reshape([*numbers.values()], (len(numbers), len(table)))
        missing = np.isnan(values).mean(axis=1)
        return cls(len(table), missing, _quantiles(values), tuple(numbers), categories, words)

    @classmethod
    def from_rows(
        cls, inputs: Inputs, rows: Rows, features: np.ndarray, *, like: "Summary | None" = None
    ) -> Self:
        """Of a matrix, or else of images' `features`, and in the same way as `like`."""
        if inputs.encoder.kind != "matrix":
            return cls._from_matrix(features[split.sample(len(features), SUMMARISED)])
        some = rows[split.affordable(rows, SUMMARISED)]
        if inputs.window:
            # Its columns are the channels. The steps of one window are no independent rows.
            steps = some.reshape(-1, inputs.window[1])[:: 1 + some.size // 10**6]
            return dataclasses.replace(cls._from_matrix(steps), rows=len(some))
        by_presence = like.by_presence if like else sparse.issparse(rows)
        return cls._from_matrix(some, by_presence=by_presence)

    @classmethod
    def _from_matrix(cls, rows: Any, *, by_presence: bool = False) -> Self:
        """`by_presence` is for rows that are mostly zeros, as word counts are."""
        count, width = rows.shape
        if by_presence:
            zeros = 1 - np.asarray((rows != 0).sum(axis=0), np.float32) / count
            return cls(count, zeros, np.zeros((0, len(LEVELS)), np.float32))
        return cls(count, np.zeros(width), _quantiles(split.dense(rows).T))

    @property
    def by_presence(self) -> bool:
        return len(self.quantiles) < len(self.missing)

    def position(self, column: str | int) -> int:
        """In the arrays, of a table's numeric column or of a matrix's."""
        return self.numbers.index(column) if self.numbers else int(column)

    def constants(self) -> dict[str, Any]:
        """A table's columns that have one value, with that value."""
        ends = zip(self.numbers, self.quantiles, strict=False)
        numbers = {name: float(values[0]) for name, values in ends if values[0] == values[-1]}
        return numbers | {name: [*x] for name, x in self.categories.items() if len(x) == 1}


def _word_shares(table: Dataset, column: Prose) -> dict[str, float]:
    texts = texts_of(table, column.name)
    words = ({*words_in(text, column.revision)} or {BLANK} for text in texts)
    counts = collections.Counter(word for own in words for word in own)
    common = column.plain_words[:_WORDS]
    return {word: counts[word] / len(texts) for word in (BLANK, *common)}


def _quantiles(columns: np.ndarray) -> np.ndarray:
    ordered = np.sort(columns, axis=1)  # which puts NaN last
    present = np.sum(~np.isnan(ordered), axis=1, keepdims=True)
    return np.take_along_axis(ordered, (present * LEVELS).astype(int), axis=1)
