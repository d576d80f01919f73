"""Sparse batches with a fixed shape, and their product with a dense matrix."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array


class SparseRows(struct.PyTreeNode):
    """A matrix as a list of distinct entries in any order. Entries of value zero are padding."""

    rows: Array
    columns: Array
    values: Array
    shape: tuple[int, int] = struct.field(pytree_node=False)

    @classmethod
    def from_scipy(cls, matrix: Any, capacity: int | None = None) -> "SparseRows":
        """Pads to `capacity` entries, or else to a power of two."""
        entries = matrix.tocoo()
        entries.sum_duplicates()
        rows, columns = (_pad(x.astype(np.int32), capacity) for x in entries.coords)
        return cls(rows, columns, _pad(entries.data, capacity), matrix.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __matmul__(self, matrix: Array) -> Array:
        return _product(self, matrix)

    def transpose(self) -> "SparseRows":
        return SparseRows(self.columns, self.rows, self.values, self.shape[::-1])


class SparsePool(struct.PyTreeNode):
    """A CSR matrix on the device. Indexing it with row numbers gives `capacity` entries."""

    starts: Array
    columns: Array
    values: Array
    width: int = struct.field(pytree_node=False)
    capacity: int = struct.field(pytree_node=False)

    @classmethod
    def from_scipy(cls, matrix: Any, capacity: int) -> "SparsePool":
        matrix.sum_duplicates()
        starts, columns = (_pad(x.astype(np.int32)) for x in (matrix.indptr, matrix.indices))
        return cls(starts, columns, _pad(matrix.data), matrix.shape[1], capacity)

    def __getitem__(self, numbers: Array) -> SparseRows:
        lengths = self.starts[numbers + 1] - self.starts[numbers]
        shifts = self.starts[numbers + 1] - jnp.cumsum(lengths)
        rows = jnp.repeat(jnp.arange(len(numbers)), lengths, total_repeat_length=self.capacity)
        places = jnp.arange(self.capacity)
        entries = places + shifts[rows]
        values = jnp.where(places < lengths.sum(), self.values[entries], 0)
        return SparseRows(rows, self.columns[entries], values, (len(numbers), self.width))


def count_rows(batch: Any) -> int:
    """How many examples a batch holds. It may be sparse, or a pytree."""
    return jax.tree.leaves(batch, is_leaf=_is_sparse)[0].shape[0]


def stack_rows(top: Any, bottom: Any) -> Any:
    """Two batches as one. They may be sparse, or pytrees."""
    return jax.tree.map(_stack, top, bottom, is_leaf=_is_sparse)


def _is_sparse(batch: Any) -> bool:
    return isinstance(batch, SparseRows)


def _stack(top: Any, bottom: Any) -> Any:
    if not isinstance(top, SparseRows):
        return jnp.concatenate([top, bottom])
    return SparseRows(
        jnp.concatenate([top.rows, bottom.rows + len(top)]),
        jnp.concatenate([top.columns, bottom.columns]),
        jnp.concatenate([top.values, bottom.values]),
        (len(top) + len(bottom), top.shape[1]),
    )


@jax.custom_vjp
def _product(x: SparseRows, matrix: Array) -> Array:
    from jax.experimental.sparse import BCSR

    return BCSR(_compress(x), shape=x.shape) @ matrix


# The CPU's fast kernel takes only CSR on the left, so the gradient is a second such product.
_product.defvjp(
    lambda x, matrix: (x @ matrix, x), lambda x, cotangent: (None, x.transpose() @ cotangent)
)


def _compress(x: SparseRows) -> tuple[Array, Array, Array]:
    """CSR's values, columns and row starts.

    An entry's place is the number of bits before its own in a bitmap of the matrix, which is
    several times faster to find than by sorting.
    """
    words = -(-x.shape[1] // 32)
    real = x.values != 0
    word = x.rows * words + x.columns // 32
    bit = real.astype(jnp.uint32) << (x.columns % 32).astype(jnp.uint32)
    bitmap = jnp.zeros(len(x) * words, jnp.uint32).at[word].add(bit)
    before = jnp.cumulative_sum(_count_bits(bitmap), include_initial=True)
    place = jnp.where(real, before[word] + _count_bits(bitmap[word] & (bit - 1)), len(real))
    values, columns = (
        jnp.zeros_like(part).at[place].set(part, mode="drop") for part in (x.values, x.columns)
    )
    return values, columns, before[::words]


def _count_bits(words: Array) -> Array:
    return jax.lax.population_count(words).astype(jnp.int32)


def _pad(array: np.ndarray, size: int | None = None) -> Array:
    """By default to a power of two, so that arrays of like size share a compilation."""
    return jnp.asarray(np.pad(array, (0, (size or 1 << len(array).bit_length()) - len(array))))
