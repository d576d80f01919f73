"""Tells word counts from other rows of numbers by their values, however they are stored."""

from typing import Any

import numpy as np
from scipy import sparse

from jaxda.data import split

#: Rows are mostly zeros if at most this share of their values is not.
MOSTLY_ZEROS = 0.1
_SMALLEST_VOCABULARY = 100
_SAMPLED_VALUES = 20_000_000


def density(rows: Any) -> float:
    """The share of the values that are not zero."""
    filled = np.count_nonzero(rows.data if sparse.issparse(rows) else rows)
    return filled / (rows.shape[0] * rows.shape[1])


def are_counts(rows: Any, *, scores: int = 0) -> bool:
    """Whether they count or weigh words: many features of one kind, and few in any row.

    Args:
        scores: how many of the last features hold the output of the user's own model.
    """
    width = rows.shape[1] - scores
    if width < _SMALLEST_VOCABULARY:
        return False
    size = np.clip(_SAMPLED_VALUES // width, 500, 5000)
    sample = rows[split.sample(rows.shape[0], size)][:, :width]
    if not 0 < density(sample) <= MOSTLY_ZEROS:
        return False
    sample = sparse.csr_array(sample, dtype=float)
    sample.eliminate_zeros()
    # Only the features that occur, since hashed ones may be millions.
    occurring, indices = np.unique(sample.indices, return_inverse=True)
    shape = sample.shape[0], len(occurring)
    sample = sparse.csr_array((sample.data, indices, sample.indptr), shape)
    if _are_one_hot(sample):
        return False
    lengths = (sample * sample).sum(axis=1)
    if np.allclose(lengths[lengths > 0], 1, atol=0.01):  # as TF-IDF and hashing leave them
        return True
    return bool(sample.data.min() > 0) and not _has_larger_unit(sample)


def _are_one_hot(rows: Any) -> bool:
    """Texts differ in length, while each categorical column sets one flag, beside any numbers."""
    filled = np.bincount(rows.indices)
    peaks = abs(rows).max(axis=0).toarray().ravel()
    is_flag = np.bincount(rows.indices, rows.data != peaks[rows.indices]) == 0
    flags = (rows != 0) @ is_flag.astype(int)
    has_numbers = (~is_flag & (filled > rows.shape[0] / 2)).any()
    return bool((has_numbers or is_flag.all()) and flags.var() < flags.mean() / 2)


def _has_larger_unit(rows: Any) -> bool:
    """Words range smoothly from rare to common, while an age or a price towers over them."""
    # The addend keeps one text that repeats a word from counting.
    sizes = np.bincount(rows.indices, rows.data) / (np.bincount(rows.indices) + 10)
    typical = np.quantile(rows.data, 0.25)
    sizes = np.sort(np.r_[typical, np.maximum(sizes, typical)])
    return bool((sizes[1:] > 5 * sizes[:-1]).any())
