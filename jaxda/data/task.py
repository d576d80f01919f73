"""Whether numeric labels are amounts or classes, from their values and from the rows."""

import dataclasses
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from jaxda.data import numeric_labels
from jaxda.data.dataset import Dataset
from jaxda.data.labels import MAX_CLASSES, are_measurements, factorize
from jaxda.data.tables.cells import origin
from jaxda.data.tables.values import is_currency

_ALWAYS_CLASSES = 6  # values; a classifier serves so few, whatever they mean
_LONGEST_SCALE = 12  # of grades, or of months
_FEW = 20
_ROWS_PER_VALUE = 50
_COLUMNS = 256
_SHUFFLES = 20


@dataclasses.dataclass(frozen=True)
class _Histogram:
    """The labels' distinct numbers, in order, and how many rows have each."""

    values: np.ndarray
    counts: np.ndarray

    @classmethod
    def from_numbers(cls, numbers: np.ndarray) -> Self:
        return cls(*np.unique(numbers[np.isfinite(numbers)], return_counts=True))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_whole(self) -> bool:
        return bool((self.values == self.values.round()).all() and np.ptp(self.values) < 2**53)

    @property
    def span(self) -> float:
        return float(np.ptp(self.values)) + 1

    @property
    def is_thin(self) -> bool:
        """Whether a new row would often bring a new value (the Good-Turing estimate)."""
        return bool((self.counts == 1).sum() > 0.1 * self.counts.sum())

    @property
    def is_numbering(self) -> bool:
        """Whether it runs through whole numbers: a few, or from 0, 1, 101 and the like."""
        is_anchored = len(self) <= _FEW or self.values[0] % 100 in (0, 1)
        return is_anchored and len(self) >= 0.9 * self.span

    @property
    def is_scattered(self) -> bool:
        """Whether its whole numbers lie far apart, and not because they were rounded."""
        step = np.gcd.reduce(np.diff(self.values).astype(np.int64))
        is_round = np.mean(self.values % 5 == 0) > 0.8
        return bool(step == 1 and not is_round and len(self) < 0.3 * self.span)

    @property
    def is_well_filled(self) -> bool:
        return bool(np.quantile(self.counts, 0.1) >= 3)

    @property
    def tapers(self) -> bool:
        """Whether it thins out by degrees. Classes' sizes are even, or jump about."""
        if 4 * min(self.counts[0], self.counts[-1]) > np.quantile(self.counts, 0.9):
            return False
        heights = np.sqrt(self.counts)
        return bool(np.mean(np.diff(heights) ** 2) < heights.var())

    @property
    def is_of_counts(self) -> bool:
        """Whether it starts at 0 or 1, and trails off."""
        upper = self.counts[self.values > self.values[0] + self.span / 2].sum()
        return self.values[0] in (0, 1) and self.tapers and upper < 0.2 * self.counts.sum()


def distinct_numbers(source: Dataset) -> int:
    """How many numbers its labels take, or 0 if they leave no choice between the tasks."""
    histogram = _histogram(source)
    return len(histogram) if histogram and len(histogram) > 2 else 0


def is_regression(source: Dataset) -> bool:
    """Whether its labels are amounts. Grades and codes are classes."""
    histogram = _histogram(source)
    if histogram is None or len(histogram) <= _ALWAYS_CLASSES:
        return False
    labels = numeric_labels.from_dataset(source)
    if len(histogram) > MAX_CLASSES or is_currency(labels.unit):
        return True
    is_few = len(histogram) <= _FEW
    if histogram.is_whole:
        if histogram.span <= _LONGEST_SCALE:
            return histogram.is_of_counts and _follow_order(source, default=True)
        if histogram.is_numbering:
            return _follow_order(source, default=histogram.tapers or histogram.is_thin)
        if histogram.is_scattered and histogram.is_well_filled:
            return not is_few and _follow_order(source, default=False)
        is_few |= histogram.is_scattered
    return histogram.is_thin or not is_few or _follow_order(source, default=True)


def _histogram(source: Dataset) -> _Histogram | None:
    """None unless the labels are written as amounts might be."""
    if source.labels is None or (source.kind == "table" and origin(source).has_classes):
        return None
    _, distinct = factorize(source.labels)
    if source.kind == "images" and not are_measurements(distinct, len(source)):
        return None
    if any(isinstance(x, str) and x.isdecimal() and x[0] == "0" and x != "0" for x in distinct):
        return None
    labels = numeric_labels.from_dataset(source)
    histogram = _Histogram.from_numbers(labels.values)
    # A stray word or a second unit among many amounts is a mistake, which regression will name.
    words = np.isinf(labels.values).mean()
    if words > 0.2 or (words and len(histogram) <= _FEW) or not len(histogram):
        return None
    is_named = any(isinstance(x, str) and x[:1].isalpha() for x in distinct)
    are_codes = labels.unit and (labels.fault or is_named)  # 1A and 1B, or Bus 12
    if are_codes and not (is_currency(labels.unit) or histogram.is_thin):
        return None
    return histogram


def _follow_order(source: Dataset, *, default: bool) -> bool:
    """Whether rows with neighbouring labels are alike, or `default` if the rows do not tell.

    This is von Neumann's ratio, of the labels' mean rows. It is near 0 for an amount, and near 1
    for codes, whose order means nothing. Shuffled labels show what chance contributes.
    """
    rng = np.random.default_rng(0)
    numbers = pd.Series(numeric_labels.from_dataset(source).values)
    numbers = numbers[np.isfinite(numbers)].sample(frac=1, random_state=0)
    numbers = numbers[numbers.isin(np.unique(numbers)[:200])]
    numbers = numbers.groupby(numbers).head(_ROWS_PER_VALUE)
    codes = np.unique(numbers, return_inverse=True)[1]
    features = _features(source.take(numbers.index.to_numpy()).inputs)
    shuffled = np.array([_distances(features, rng.permutation(codes)) for _ in range(_SHUFFLES)])
    near, far = _distances(features, codes) - shuffled.mean(axis=0)
    near_noise, far_noise = shuffled.std(axis=0) + 1e-9
    if near > 4 * near_noise and near > 0.7 * far:
        return False
    if far > 4 * far_noise and near < 0.3 * far:
        return True
    return default


def _distances(features: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The mean squared distance between the mean rows of neighbouring labels, and of any two."""
    counts = np.bincount(codes)
    members = sparse.csr_array((1 / counts[codes], (codes, np.arange(len(codes)))))
    means = members @ features
    norms = (means**2).sum(axis=1)
    squares = np.add.outer(norms, norms) - 2 * means @ means.T
    weights = 1 / np.add.outer(1 / counts, 1 / counts)
    np.fill_diagonal(weights, 0)
    near = np.average(np.diag(squares, 1), weights=np.diag(weights, 1))
    return np.array([near, np.average(squares, weights=weights)])


def _features(inputs: Any) -> np.ndarray:
    """A rough encoding: the ranks of some columns, and hashed words for a table's text."""
    words = np.zeros((inputs.shape[0], 0))
    if isinstance(inputs, pd.DataFrame):
        words = _words(inputs.select_dtypes("category"))
        inputs = inputs.select_dtypes("number").to_numpy(float)
    elif sparse.issparse(inputs):
        fullest = np.argsort(-(inputs != 0).sum(axis=0))[:_COLUMNS]
        inputs = inputs[:, fullest].toarray()
    inputs = inputs.reshape(len(inputs), -1) if isinstance(inputs, np.ndarray) else words
    ranks = pd.DataFrame(inputs[:, :: 1 + inputs.shape[1] // _COLUMNS]).rank(pct=True)
    return np.hstack([ranks.fillna(0.5).to_numpy(float), words / 2])


def _words(text: pd.DataFrame) -> np.ndarray:
    found = np.zeros((len(text), _COLUMNS))
    for name, cells in text.reset_index(drop=True).items():
        words = cells.dropna().astype(str).str[:1000].str.findall(r"[^\W\d]\w*").explode().dropna()
        hashes = pd.util.hash_array(np.array([f"{name} {word}" for word in words], object))
        found[words.index.to_numpy(int), hashes % _COLUMNS] = 1
    return found
