"""Columns of prose: telling them from categories, and counting their words."""

import collections
import functools
import itertools
import re
import unicodedata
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
# Accents, and the vowels of Hebrew, Arabic and India's scripts, which `\w` takes for no letters.
_MARKS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[{_MARKS}])"
_SIGN = "[!?$£€¥\u2190-\u2bff\U0001f000-\U0001faff]|[:;]-?[()]"  # with emoji and smileys
_TOKEN = rf"[{_UNSPACED}]|{_LETTER}+(?:['’]{_LETTER}+)?|{_SIGN}"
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
        unseen: the numbers of the words that are in fewer than two of the source's texts. The
            others are weighted as if there were no target.
        revision: of the rules by which texts are split. In 1, only letters and digits count.
        mean, scale: what standardises its vectors, if there is a text encoder.
    """

    name: str
    words: tuple[str, ...]
    rarity: tuple[float, ...]
    unseen: tuple[int, ...] = ()
    revision: int = 1
    mean: tuple[float, ...] = ()
    scale: float = 1.0

    @classmethod
    def fit(
        cls, name: str, source: Sequence[str], target: Sequence[str] = (), *, revision: int = 2
    ) -> Self:
        """The commonest that are in two texts or more, with their inverse document frequency.

        From `revision` 2, rare numbers are left out: few guesses would undo their digests.
        """
        some = _sample([*source, *target])
        copies = collections.Counter(some)
        counts, in_different = collections.Counter[str](), collections.Counter[str]()
        for text, count in copies.items():
            terms = {*_terms(text, revision)}
            in_different.update(terms)
            counts.update([*terms] * count)
        fewest = max(_COMMON, _COMMON_SHARE * len(copies))
        common = {term for term, count in in_different.items() if count >= fewest}
        ranked = sorted(counts, key=lambda term: (-counts[term], term))[:_VOCABULARY]
        if revision >= 2:
            ranked = [term for term in ranked if term in common or not _NUMBER.search(term)]
        words = [term for term in ranked if counts[term] > 1] or ranked or [""]
        rarity = _rarity(np.array([counts[term] for term in words]), len(some))
        is_seen = np.ones(len(words), bool)
        if revision >= 2:
            own = _sample(source)
            in_source = collections.Counter(x for text in own for x in {*_terms(text, revision)})
            frequencies = np.array([in_source[term] for term in words])
            is_seen = frequencies > 1
            rarity = np.where(is_seen, _rarity(frequencies, len(own)), rarity)
        stored = [x if x in common and not _NUMBER.search(x) else exact_digest(x) for x in words]
        return cls(
            name=name,
            words=tuple(stored),
            rarity=tuple(rarity.round(4).tolist()),
            unseen=tuple(np.flatnonzero(~is_seen).tolist()),
            revision=revision,
        )

    @property
    def plain_words(self) -> list[str]:
        """The single words that are stored as text, the commonest first."""
        return [word for word in self.words if " " not in word and not is_digest(word)]

    def counts(self, texts: Sequence[str]) -> Any:
        """TF-IDF, with the log of each count. The source's own words make up length 1.

        If `unseen` words shared that length, a text on a new topic would have little of it left
        for what a model knows, and would get the commonest class.
        """
        numbers = _numbers(self.words)

        @functools.lru_cache(maxsize=4 * _VOCABULARY)
        def number_of(term: str) -> int | None:
            return numbers[term] if term in numbers else numbers.get(exact_digest(term))

        terms = (_terms(text, self.revision) for text in texts)
        found = [[x for x in map(number_of, own) if x is not None] for own in terms]
        starts = np.cumsum([0, *map(len, found)], dtype=np.int32)
        indices = np.array([number for own in found for number in own], np.int32)
        shape = len(texts), len(self.words)
        matrix = sparse.csr_array((np.ones(len(indices)), indices, starts), shape)
        matrix.sum_duplicates()
        matrix.data = (1 + np.log(matrix.data)) * np.array(self.rarity)[matrix.indices]
        is_seen = np.ones(len(self.words), bool)
        is_seen[[*self.unseen]] = False
        squares, sizes = matrix**2, np.diff(matrix.indptr)
        of_seen = np.repeat(squares @ is_seen, sizes)
        of_all = np.repeat(squares.sum(axis=1), sizes)
        matrix.data /= np.sqrt(np.where(is_seen[matrix.indices], of_seen, of_all))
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
        # Paths, addresses of sites and the like have parts too, but no spaces.
        is_spaced = np.mean([bool(re.search(rf"[\s{_UNSPACED}]", text)) for text in some]) > 0.5
        is_alone = len(source.inputs.columns) == 1
        if is_spaced and (is_alone or _are_prose(some)) and kind_of(cells) in (UNIQUE, "category"):
            found.append(str(name))
    return found


def _are_prose(texts: Sequence[str]) -> bool:
    """Long ones are. Short ones may be names or addresses, which have one form, and capitals."""
    words = [[x for x in re.findall(_WORD, text) if not re.search(r"\d", x)] for text in texts]
    lengths = np.array([*map(len, words)])
    capitals = sum(word[0].isupper() for own in words for word in own)
    is_free_form = lengths.mean() >= 2 and lengths.std() >= 1 and capitals < lengths.sum() / 2
    return bool(lengths.mean() >= _WORDS_OF_PROSE or is_free_form)


def texts_of(table: Dataset, name: object) -> list[str]:
    """A missing one is empty."""
    if (own := column_names(table).get(fold_name(name))) is None:
        raise InputError(f"{table.name} lacks the column of text {name!r}")
    cells = Cells(table, own)
    return cells.by_row(np.array(cells.coded[1].to_pylist(), object), "").tolist()


def words_in(text: str, revision: int = 1) -> list[str]:
    if revision < 2:
        return re.findall(_WORD, text.casefold())
    return re.findall(_TOKEN, unicodedata.normalize("NFKC", text).casefold())


def _terms(text: str, revision: int) -> list[str]:
    words = words_in(text, revision)
    return [*words, *map(" ".join, itertools.pairwise(words))]


def _sample(texts: Sequence[str]) -> list[str]:
    return [texts[row] for row in split.sample(len(texts), _COUNTED_ROWS)]


def _rarity(frequencies: np.ndarray, texts: int) -> np.ndarray:
    return 1 + np.log((1 + texts) / (1 + frequencies))


@functools.lru_cache(maxsize=16)
def _numbers(words: tuple[str, ...]) -> dict[str, int]:
    return {word: number for number, word in enumerate(words)}
