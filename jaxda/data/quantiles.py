"""Replaces each number by its rank in its own column."""

from typing import Any

import numpy as np
from scipy import sparse

from jaxda.data.split import dense
from jaxda.errors import InputError

_KNOTS, _SAMPLE = 65, 20_000
_MAX_SPARSE_COLUMNS = 2000
_UNIT_VARIANCE = 12**0.5


def ordered_columns(rows: Any) -> np.ndarray:
    """Those with over two values. A flag's share says nothing of its unit, so flags are left."""
    sample = _sample(rows)
    if not sparse.issparse(sample):
        inner = (sample != sample.min(axis=0)) & (sample != sample.max(axis=0))
        return np.flatnonzero(inner.any(axis=0)).astype(np.int32)
    peaks = sample.max(axis=0).toarray().ravel()
    columns = np.unique(sample.indices[sample.data != peaks[sample.indices]])
    if len(columns) > _MAX_SPARSE_COLUMNS:
        raise InputError(
            f"quantiles would make {len(columns):,} sparse columns dense, and the limit is "
            f"{_MAX_SPARSE_COLUMNS:,}; use standardize_per_domain"
        )
    return columns.astype(np.int32)


def fit(rows: Any, columns: np.ndarray) -> dict[str, np.ndarray]:
    """Knots, and their ranks, of shape (columns, knots). Equal values share their middle rank."""
    ordered = np.sort(dense(_sample(rows)[:, columns]), axis=0).T
    count = ordered.shape[1]
    knots = ordered[:, np.linspace(0, count - 1, _KNOTS).round().astype(int)]
    ranks = np.empty(knots.shape, np.float32)
    for at, (values, own) in enumerate(zip(ordered, knots, strict=True)):
        middle = (values.searchsorted(own, "left") + values.searchsorted(own, "right")) / 2
        ranks[at] = _UNIT_VARIANCE * (middle / count - 0.5)
    return {"columns": columns, "knots": knots.astype(np.float32), "ranks": ranks}


def apply(rows: Any, fitted: dict[str, np.ndarray]) -> Any:
    """Ranks a NumPy, JAX or CSR array."""
    columns, knots, ranks = fitted["columns"], fitted["knots"], fitted["ranks"]
    if hasattr(rows, "at"):
        xp = rows.__array_namespace__()
        interpolate = xp.vectorize(xp.interp, signature="(n),(k),(k)->(n)")
        return rows.at[:, columns].set(interpolate(rows[:, columns].T, knots, ranks).T)
    if sparse.issparse(rows):
        others = np.setdiff1d(np.arange(rows.shape[1]), columns)
        ranked = apply(rows[:, columns].toarray(), fitted | {"columns": np.arange(len(columns))})
        joined = sparse.hstack([sparse.csr_array(ranked), rows[:, others]], format="csr")
        return joined[:, np.argsort(np.r_[columns, others])]
    result = rows.astype(np.float32)
    for column, *curve in zip(columns, knots, ranks, strict=True):
        result[:, column] = np.interp(rows[:, column], *curve)
    return result


def _sample(rows: Any) -> Any:
    if rows.shape[0] <= _SAMPLE:
        return rows
    return rows[np.random.default_rng(0).choice(rows.shape[0], _SAMPLE, replace=False)]
