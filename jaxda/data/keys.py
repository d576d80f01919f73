"""Tells which rows have the same values."""

import collections
import math

import numpy as np
from scipy import sparse

from jaxda.data.dataset import Rows

_BATCH_VALUES = 1 << 22


def row_keys(rows: Rows) -> np.ndarray:
    """A 64-bit hash of each row in float32, the same whether it is stored dense or sparse."""
    width = math.prod(rows.shape[1:])
    factors = np.random.default_rng(0).integers(2**63, size=width)
    if sparse.issparse(rows):
        matrix = sparse.csr_array(rows)
        parts = _bits(matrix.data), matrix.indices, matrix.indptr
        return sparse.csr_array(parts, matrix.shape) @ factors
    step = 1 + _BATCH_VALUES // width
    batches = (rows[start : start + step] for start in range(0, rows.shape[0], step))
    return np.concatenate([_bits(batch).reshape(-1, width) @ factors for batch in batches])


def locate(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    """For each key, a place in `among` that has it, or −1. No place is given twice."""
    places = collections.defaultdict(list)
    for place in np.flatnonzero(np.isin(among, keys))[::-1]:
        places[among[place]].append(place)
    return np.array([places[key].pop() if places[key] else -1 for key in keys], int)


def _bits(values: np.ndarray) -> np.ndarray:
    unsigned_zeros = np.asarray(values, np.float32) + np.float32(0)
    return unsigned_zeros.view(np.int32).astype(np.int64)
