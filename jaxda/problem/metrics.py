"""A classifier's metrics, for many sets of labels at once.

They are scikit-learn's, which takes longer to import than `jaxda check` takes to predict. `truth`
has shape (sets, rows), and a metric that a set does not define is NaN for it.
"""

from collections.abc import Callable

import numpy as np

_GROUPS = 30
_T = 2.045  # Student's 97.5% quantile, for 29 degrees of freedom


def of_one_class(name: str, truth: np.ndarray, given: np.ndarray, claims: np.ndarray) -> np.ndarray:
    """Of one class against the rest.

    Args:
        truth, given: whether each row is of the class, and whether the model gives it that.
        claims: the model's probabilities of it.
    """
    actual = truth.sum(axis=1)
    if name in ("auroc", "average_precision"):
        return _of_ranking(name, truth, claims)
    found = np.sum(truth & given, axis=1)
    if name == "recall":
        return _ratio(found, actual)
    if name == "precision":
        return _ratio(found, np.full(len(truth), given.sum()))
    assert name == "f1", name
    return _ratio(2 * found, actual + given.sum())


def jackknife_margin(statistic: Callable[[np.ndarray], float], rows: int) -> float:
    """Half the width of a statistic's 95% interval, from leaving out each group of rows in turn.

    Args:
        statistic: takes the numbers of the rows to go by.
    """
    groups = np.random.default_rng(0).permutation(rows) % _GROUPS
    without = [statistic(np.flatnonzero(groups != group)) for group in np.unique(groups)]
    return float(_T * np.sqrt((len(without) - 1) * np.var(without)))


def _of_ranking(name: str, truth: np.ndarray, claims: np.ndarray) -> np.ndarray:
    order = np.argsort(-claims, kind="stable")
    ends = np.flatnonzero(np.r_[np.diff(claims[order]) != 0, True])  # of each run of ties
    hits_so_far = truth[:, order].cumsum(axis=1)[:, ends]
    hits = np.diff(hits_so_far, axis=1, prepend=0)
    actual = hits_so_far[:, -1]
    if name == "average_precision":
        return _ratio(np.sum(hits * hits_so_far / (ends + 1), axis=1), actual)
    misses = np.diff(ends, prepend=-1) - hits
    ordered_pairs = np.sum(misses * (hits_so_far - hits / 2), axis=1)
    return _ratio(ordered_pairs, actual * (len(claims) - actual))


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.full(len(whole), np.nan), where=whole > 0)
