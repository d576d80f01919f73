"""Brings each step's rows to the device."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from scipy import sparse

from jaxda.data.batches import Order
from jaxda.data.split import dense
from jaxda.methods.base import Batch
from jaxda.models.layers import Module
from jaxda.models.sparse import SparsePool, SparseRows
from jaxda.models.stages import Stages
from jaxda.runtime.devices import memory_share
from jaxda.training.inference import stays_sparse

#: The most that one domain may take: on the CPU, and of an accelerator's memory. Larger ones are
#: gathered on the host.
RESIDENT_BYTES, _RESIDENT_SHARE = 256 << 20, 1 / 8

_PADDED_ROWS, _PADDED_VALUES = (4096, 32_768), 1 << 25
_SPARSE_DENSITY, _SPARSE_WIDTH = 0.05, 2048

RowNumbers = tuple[Any, Any]


def fits(shape: tuple[int, ...], dtype: Any) -> bool:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return size <= memory_share(_RESIDENT_SHARE, RESIDENT_BYTES)


def take(pool: Batch, rows: RowNumbers) -> Batch:
    """The batch at these source and target row numbers."""
    source, target = rows
    numbers = Batch(source, source, target, source)
    return Batch(*(None if x is None else x[at] for x, at in zip(pool, numbers, strict=True)))


class Feed:
    """The training rows, on the device if they fit, and the order that they are visited in."""

    def __init__(self, module: Module, pool: Batch, batch_size: int, seed: int) -> None:
        both = pool.source, pool.target
        is_sparse = any(_trains_sparse(module, rows) for rows in both)
        if is_sparse:  # they are stacked as one batch
            source, target = (None if rows is None else sparse.csr_array(rows) for rows in both)
            pool = pool._replace(source=source, target=target)
        self.module, self.pool, self.batch_size = module, pool, batch_size
        domains = [rows for rows in (pool.source, pool.target) if rows is not None]
        are_amounts = pool.labels is not None and pool.labels.dtype.kind == "f"
        self._orders = (
            Order(domains[0].shape[0], (seed, 0), None if are_amounts else pool.labels),
            Order(domains[-1].shape[0], (seed, 1)),
        )
        self._capacity = None
        self.fits = all(fits(rows.shape, rows.dtype) for rows in domains)
        if is_sparse:
            self._capacity = max(_most_entries(rows, batch_size) for rows in domains)
            self.fits = all(fits((2, rows.nnz), rows.dtype) for rows in domains)

    @functools.cached_property
    def resident(self) -> Batch | None:
        """All the rows as one batch on the device, if they fit."""
        if not self.fits:
            return None
        if self._capacity:
            return jax.device_put(_convert(self.pool, SparsePool.from_scipy, self._capacity))
        domains = (
            self.pool.inputs,
            self.pool.inputs if self.pool.target is None else self.pool.target,
        )
        return self._to_device(take(self.pool, (_padded(domains[0]), _padded(domains[1]))))

    def rows(self, step: int, count: int) -> RowNumbers:
        """The source's and the target's row numbers, each of shape (count, batch_size)."""
        source, target = (order.batches(step, count, self.batch_size) for order in self._orders)
        return source, target

    def batch(self, step: int) -> Batch:
        if not self.fits:
            return self.gather(step)
        source, target = self.rows(step, 1)
        return jax.jit(take)(self.resident, (source[0], target[0]))

    def gather(self, step: int) -> Batch:
        """The step's batch, put together on the host."""
        source, target = self.rows(step, 1)
        return self._to_device(take(self.pool, (source[0], target[0])))

    def _to_device(self, batch: Batch) -> Batch:
        if self._capacity:
            return jax.device_put(_convert(batch, SparseRows.from_scipy, self._capacity))
        return jax.device_put(_convert(batch, dense))


def _trains_sparse(module: Module, rows: Any) -> bool:
    """On the CPU a sparse first layer is the faster well below the width that needs one."""
    if not (sparse.issparse(rows) and isinstance(module, Stages)):
        return False
    thin = rows.shape[1] >= _SPARSE_WIDTH and rows.nnz < _SPARSE_DENSITY * math.prod(rows.shape)
    return stays_sparse(module, rows) or (thin and jax.default_backend() == "cpu")


def _convert(batch: Batch, function: Callable[..., Any], *arguments: Any) -> Batch:
    source, target = (
        None if rows is None else function(rows, *arguments)
        for rows in (batch.source, batch.target)
    )
    return batch._replace(source=source, target=target)


def _padded(rows: Any) -> Any:
    """An index of all the rows. Small sets are padded to a few sizes, to share a compilation."""
    count, *shape = rows.shape
    for size in _PADDED_ROWS:
        if count < size and size * math.prod(shape) <= _PADDED_VALUES:
            return np.arange(size) % count
    return slice(None)


def _most_entries(matrix: Any, batch_size: int) -> int:
    """A bound on a batch's non-zeros. A row recurs in a batch once for each epoch it touches."""
    longest = np.sort(np.diff(matrix.indptr))[::-1][:batch_size]
    most = int(np.repeat(longest, batch_size // matrix.shape[0] + 2)[:batch_size].sum())
    return (most // 4096 + 1) * 4096  # rounded, to share a compilation
