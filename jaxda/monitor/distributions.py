"""One column's values in two files, as a page draws them."""

from collections.abc import Iterable, Mapping

import numpy as np

from jaxda.monitor.summary import LEVELS
from jaxda.result import Distributions

_BINS = 20
_NAMED = 6


def of_numbers(old: np.ndarray, new: np.ndarray) -> Distributions:
    """From their quantiles. The tails count in the outermost bins."""
    values = np.unique(np.r_[old, new])
    if len(values) <= _NAMED:
        before, after = (np.mean(x[:, None] == values, axis=0) for x in (old, new))
        return Distributions(_rounded(before), _rounded(after), tuple(f"{x:.4g}" for x in values))
    low, high = float(min(old[2], new[2])), float(max(old[-3], new[-3]))
    if low == high:
        low, high = float(values[0]), float(values[-1])
    bins = _BINS
    if np.all(values % 1 == 0):  # each bin must hold equally many whole numbers
        step = np.ceil((high - low + 1) / _BINS)
        bins = int(np.ceil((high - low + 1) / step))
        high = float(low + bins * step - 1)
        edges = np.linspace(low - 0.5, high + 0.5, bins + 1)
    else:
        edges = np.linspace(low, high, bins + 1)
    before, after = (np.diff(_share_below(edges[1:-1], x), prepend=0, append=1) for x in (old, new))
    return Distributions(_rounded(before), _rounded(after), span=(low, high))


def of_shares(old: Mapping[str, float], new: Mapping[str, float]) -> Distributions:
    """Of the categories or words whose shares differ most, the commonest first."""
    gaps = {name: abs(old.get(name, 0) - new.get(name, 0)) for name in {**old, **new}}
    names = sorted(gaps, key=gaps.__getitem__, reverse=True)[:_NAMED]
    names.sort(key=lambda name: old.get(name, 0), reverse=True)
    before, after = ([shares.get(name, 0) for name in names] for shares in (old, new))
    return Distributions(_rounded(before), _rounded(after), tuple(names))


def of_one_share(old: float, new: float) -> Distributions:
    """It has no name, as the shift's kind tells what it is of."""
    return Distributions(_rounded([old]), _rounded([new]))


def _share_below(edges: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """It rises evenly between quantiles that differ, and at once at a value that recurs."""
    values, counts = np.unique(quantiles, return_counts=True)
    if np.median(counts) > 1 or len(values) == 1:
        return np.searchsorted(quantiles, edges) / len(quantiles)
    return np.interp(edges, quantiles, LEVELS, left=0, right=1)


def _rounded(shares: Iterable[float]) -> tuple[float, ...]:
    return tuple(round(float(share), 3) for share in shares)
