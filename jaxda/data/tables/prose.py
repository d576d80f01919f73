"""Columns of prose: telling them from categories, and counting their words."""

import collections
import functools
import itertools
import re
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pydantic
from scipy import sparse

from jaxda.data import split
from jaxda.data.dataset import Dataset
from jaxda.data.folding import fold_name
from jaxda.data.tables.cells import Cells, column_names
from jaxda.data.tables.identifiers import exact_digest, is_digest
from jaxda.data.tables.kinds import UNIQUE, is_declared, kind_of
from jaxda.errors import InputError

# Scripts that leave no space between words count by the character.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+(?:['’][^\W{_UNSPACED}]+)?"
_WORDS_OF_PROSE = 4.5  # in an average row
_VOCABULARY = 20_000
_COUNTED_ROWS = 50_000
# A term is common if it is in so many different texts, and in this share of them.
_COMMON = 10
_COMMON_SHARE = 0.01
_NUMBER = re.compile(r"(\d\D*){3}")  # perhaps part of a phone number or an account


class Prose(pydantic.BaseModel, frozen=True, extra="forbid"):
    """One column.

    Attributes:
        words, rarity: the words and pairs of words that are counted, and their weights. Rare
            ones and numbers may identify someone, so their digests stand in.
        mean, scale: what standardises its vectors, if there is a text encoder.
    """

    name: str
    words: tuple[str, ...]
    rarity: tuple[float, ...]
    mean: tuple[float, ...] = ()
    scale: float = 1.0

    @classmethod
    def fit(cls, name: str, texts: Sequence[str], *, drops_numbers: bool = True) -> Self:
        """The commonest that are in two texts or more, with their inverse document frequency.

        With `drops_numbers`, rare numbers are left out: few guesses would undo their digests.
        """
        some = [texts[row] for row in split.sample(len(texts), _COUNTED_ROWS)]
        copies = collections.Counter(some)
        counts, in_different = collections.Counter[str](), collections.Counter[str]()
        for text, count in copies.items():
            terms = {*_terms(text)}
            in_different.update(terms)
            counts.update([*terms] * count)
        fewest = max(_COMMON, _COMMON_SHARE * len(copies))
        common = {term for term, count in in_different.items() if count >= fewest}
        ranked = sorted(counts, key=lambda term: (-counts[term], term))[:_VOCABULARY]
        if drops_numbers:
            ranked = [term for term in ranked if term in common or not _NUMBER.search(term)]
        words = [term for term in ranked if counts[term] > 1] or ranked or [""]
        rarity = 1 + np.log((1 + len(some)) / (1 + np.array([counts[term] for term in words])))
        stored = [x if x in common and not _NUMBER.search(x) else exact_digest(x) for x in words]
        return cls(name=name, words=tuple(stored), rarity=tuple(rarity.round(4).tolist()))

    @property
    def plain_words(self) -> list[str]:
        """The single words that are stored as text, the commonest first."""
        return [word for word in self.words if " " not in word and not is_digest(word)]

    def counts(self, texts: Sequence[str]) -> Any:
        """TF-IDF, with the log of each count, as rows of length 1."""
        numbers = _numbers(self.words)

        @functools.lru_cache(maxsize=4 * _VOCABULARY)
        def number_of(term: str) -> int | None:
            return numbers[term] if term in numbers else numbers.get(exact_digest(term))

        found = [[x for x in map(number_of, _terms(text)) if x is not None] for text in texts]
        starts = np.cumsum([0, *map(len, found)], dtype=np.int32)
        indices = np.array([number for own in found for number in own], np.int32)
        shape = len(texts), len(self.words)
        matrix = sparse.csr_array((np.ones(len(indices)), indices, starts), shape)
        matrix.sum_duplicates()
        matrix.data = (1 + np.log(matrix.data)) * np.array(self.rarity)[matrix.indices]
        matrix.data /= np.repeat(np.sqrt((matrix**2).sum(axis=1)), np.diff(matrix.indptr))
        return matrix.astype(np.float32)


def recognised(source: Dataset) -> list[str]:
    """The columns with several words in a row, and too many different rows for categories."""
    found = []
    for name in source.inputs.columns:
        cells = Cells(source, name)
        if cells.holds_numbers or cells.holds_times or is_declared(cells):
            continue
        distinct = cells.coded[1]
        if len(distinct) <= max(10, 0.3 * min(cells.series.count(), 3000)):
            continue
        some = distinct.take(split.sample(len(distinct), 500)).to_pylist()
        words = [[x for x in words_in(text) if not re.search(r"\d", x)] for text in some]
        # Paths, addresses of sites and the like have parts too, but no spaces.
        is_spaced = np.mean([bool(re.search(rf"[\s{_UNSPACED}]", text)) for text in some]) > 0.5
        is_long = np.mean([*map(len, words)]) >= _WORDS_OF_PROSE
        if is_spaced and is_long and kind_of(cells) in (UNIQUE, "category"):
            found.append(str(name))
    return found


def texts_of(table: Dataset, name: object) -> list[str]:
    """A missing one is empty."""
    if (own := column_names(table).get(fold_name(name))) is None:
        raise InputError(f"{table.name} lacks the column of text {name!r}")
    cells = Cells(table, own)
    return cells.by_row(np.array(cells.coded[1].to_pylist(), object), "").tolist()


def words_in(text: str) -> list[str]:
    return re.findall(_WORD, text.casefold())


def _terms(text: str) -> list[str]:
    words = words_in(text)
    return [*words, *map(" ".join, itertools.pairwise(words))]


@functools.lru_cache(maxsize=16)
def _numbers(words: tuple[str, ...]) -> dict[str, int]:
    return {word: number for number, word in enumerate(words)}
