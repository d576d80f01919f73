"""Bounds on each feature, so that one odd column can move a prediction only so far.

A feature's *span* runs from the source's least value to its greatest, without the wild ones. Its
*reach* is the width of its middle 90%, so a feature that barely varies has next to none. A model
extrapolates by one reach beyond the span, and by up to three where the target's bulk lies there.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from jaxda.data import split

Arrays = dict[str, np.ndarray]

_SAMPLED_VALUES = 1_000_000
_WILD_SHARE = 0.06
_FEWEST_ORDINARY = 15
_MOST_REACHES = 3
#: In reaches. It keeps a wild value apart from the others, and gives it no leverage.
_WILD_MARGIN = 0.1
#: A deviation, once scaled. It lets through a flag or a word that only the target has.
_LEAST_REACH = 1.0


class Guard(NamedTuple):
    """What a scaler must know to keep odd columns from misleading a model.

    Attributes:
        amounts: the source's labels, for regression.
        timelike: a mask of the features that tell the time. A later domain is not rescaled there.
        muted: a mask of those that the target has lost. They are 0 in both domains.
    """

    amounts: np.ndarray | None = None
    timelike: np.ndarray | None = None
    muted: np.ndarray | None = None


class _Sample(NamedTuple):
    """Some rows, dense, and each feature's extremes. Mostly empty sparse features are left out."""

    columns: np.ndarray
    values: np.ndarray
    least: np.ndarray
    most: np.ndarray

    @classmethod
    def from_rows(cls, rows: Any) -> Self:
        count, width = rows.shape
        least = split.dense(rows.min(axis=0)).ravel().astype(float)
        most = split.dense(rows.max(axis=0)).ravel().astype(float)
        columns = np.arange(width)
        if sparse.issparse(rows):
            columns = np.flatnonzero(filled_shares(rows) >= 0.05)
        size = np.clip(_SAMPLED_VALUES // (len(columns) + 1), 200, 20_000)
        values = split.dense(rows[split.sample(count, size)][:, columns]).astype(float)
        if count > size:
            values = np.vstack([values, least[columns], most[columns]])
        return cls(columns, values, least, most)

    def quantiles(self, *levels: float) -> np.ndarray:
        found = np.zeros((len(levels), len(self.least)))
        places = np.round(np.multiply(levels, len(self.values) - 1)).astype(int)
        found[:, self.columns] = np.sort(self.values, axis=0)[places]
        return found

    def extremes(self, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest of the values that are masked."""
        low = np.full(len(self.least), np.inf)
        high = -low
        low[self.columns] = np.where(kept, self.values, np.inf).min(axis=0)
        high[self.columns] = np.where(kept, self.values, -np.inf).max(axis=0)
        return low, high

    def span(self, trusted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's extremes, without its wild values unless it is `trusted`."""
        (median,) = self.quantiles(0.5)
        distances = np.abs(self.values - median[self.columns])
        low, high = self.extremes(distances <= _widest_ordinary(distances))
        is_whole = trusted | np.isinf(low)
        return np.where(is_whole, self.least, low), np.where(is_whole, self.most, high)


def filled_shares(rows: Any) -> np.ndarray:
    """For each feature of a CSR array, the share of the rows in which it is not zero."""
    return np.bincount(rows.indices[rows.data != 0], minlength=rows.shape[1]) / rows.shape[0]


def _widest_ordinary(distances: np.ndarray) -> np.ndarray:
    """For each column, the distance at which a wide gap parts a few far values from the rest.

    Zeros do not count, so that a column that is mostly one value is measured by its others.
    """
    count, width = distances.shape
    ordered = np.sort(distances, axis=0)
    zeros = np.sum(ordered == 0, axis=0)
    typical = ordered[np.minimum((zeros + count) // 2, count - 1), np.arange(width)]
    places = np.arange(count - math.ceil(_WILD_SHARE * count), count)
    inner, outer = ordered[places - 1], ordered[places]
    has_bulk = places[:, None] - zeros >= np.maximum(_FEWEST_ORDINARY, count - places)[:, None]
    # The longer the tail below it, the wider a gap must be to stand out.
    unit = np.where(typical > 0, typical, 1)
    tail = np.sqrt(inner / unit)
    is_gap = has_bulk & (outer > 8 * typical) & (outer > inner * np.maximum(2.5, tail))
    return np.where(is_gap, inner, np.inf).min(axis=0)


def trusted_features(rows: Any, amounts: np.ndarray | None) -> np.ndarray:
    """A mask of those whose far values are real, since the label follows them out there."""
    trusted = np.zeros(rows.shape[1], bool)
    if amounts is None or np.ptp(amounts) == 0:
        return trusted
    sample = _Sample.from_rows(rows)
    low, high = sample.span(trusted)
    for at in np.flatnonzero((low > sample.least) | (high < sample.most)):
        values = split.dense(rows[:, [at]]).ravel()
        bounded = np.clip(values, low[at], high[at])
        correlations = np.corrcoef([amounts, values, bounded])
        whole, clipped = np.abs(correlations[0, 1:])
        trusted[at] = whole > clipped + 2 / np.sqrt(len(values))
    return trusted


def without_wild(rows: Any, trusted: np.ndarray) -> Any:
    """With NaN for each wild value, which scikit-learn's moments pass over."""
    sample = _Sample.from_rows(rows)
    low, high = sample.span(trusted)
    if np.array_equal(low, sample.least) and np.array_equal(high, sample.most):
        return rows
    rows = rows.astype(np.float32)
    if sparse.issparse(rows):
        rows.data[(rows.data < low[rows.indices]) | (rows.data > high[rows.indices])] = np.nan
    else:
        rows[(rows < low) | (rows > high)] = np.nan
    return rows


def fit_source(rows: Any, *, trusted: np.ndarray, muted: np.ndarray) -> Arrays:
    """The bounds, and the fences up to which a target may move them."""
    sample = _Sample.from_rows(rows)
    low, high = sample.span(trusted)
    lower, upper = sample.quantiles(0.05, 0.95)
    reach = np.maximum(upper - lower, _LEAST_REACH)
    fitted = {
        "low": low - reach * np.where(low > sample.least, _WILD_MARGIN, 1),
        "high": high + reach * np.where(high < sample.most, _WILD_MARGIN, 1),
        "low_fence": low - _MOST_REACHES * reach,
        "high_fence": high + _MOST_REACHES * reach,
    }
    if sparse.issparse(rows):  # a zero is not stored, so it can't be clipped
        fitted["low"] = np.minimum(fitted["low"], 0)
        fitted["high"] = np.maximum(fitted["high"], 0)
    return {name: np.where(muted, 0, x).astype(np.float32) for name, x in fitted.items()}


def fit_target(rows: Any, source: Arrays) -> dict[str, Arrays]:
    """The `target`'s bounds, and `both`, which hold its bulk however far off that lies."""
    sample = _Sample.from_rows(rows)
    lower, upper = sample.quantiles(0.1, 0.9)
    bulk_low = lower - (upper - lower)
    bulk_high = upper + (upper - lower)
    floor = np.maximum(bulk_low, source["low_fence"])[sample.columns]
    ceiling = np.minimum(bulk_high, source["high_fence"])[sample.columns]
    near = sample.extremes((sample.values >= floor) & (sample.values <= ceiling))
    return {"target": _widened(source, *near), "both": _widened(source, bulk_low, bulk_high)}


def _widened(bounds: Arrays, low: np.ndarray, high: np.ndarray) -> Arrays:
    is_muted = (bounds["low"] == 0) & (bounds["high"] == 0)
    return {
        "low": np.where(is_muted, 0, np.minimum(bounds["low"], low)).astype(np.float32),
        "high": np.where(is_muted, 0, np.maximum(bounds["high"], high)).astype(np.float32),
    }


def clip(rows: Any, bounds: Arrays) -> Any:
    """Of a NumPy, JAX or CSR array."""
    low, high = bounds["low"], bounds["high"]
    if sparse.issparse(rows):
        data = np.clip(rows.data, low[rows.indices], high[rows.indices])
        return sparse.csr_array((data, rows.indices, rows.indptr), rows.shape)
    if isinstance(rows, np.ndarray) and not ((rows < low).any() or (rows > high).any()):
        return rows  # a copy would double a large table's memory
    return rows.clip(low[None], high[None])
