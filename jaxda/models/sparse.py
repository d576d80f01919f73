"""A sparse batch with a fixed shape."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array


class SparseRows(struct.PyTreeNode):
    """A matrix as a list of entries, padded with zeros so that batches share one compilation."""

    rows: Array
    columns: Array
    values: Array
    shape: tuple[int, int] = struct.field(pytree_node=False)

    @classmethod
    def from_scipy(cls, matrix: Any, capacity: int | None = None) -> "SparseRows":
        """Pads to `capacity` entries, or else to a power of two."""
        entries = matrix.tocoo()
        padding = (0, (capacity or 1 << int(entries.nnz).bit_length()) - entries.nnz)
        rows, columns = (jnp.asarray(np.pad(x, padding), jnp.int32) for x in entries.coords)
        return cls(rows, columns, jnp.asarray(np.pad(entries.data, padding)), matrix.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __matmul__(self, matrix: Array) -> Array:
        terms = self.values[:, None] * matrix[self.columns]
        return jax.ops.segment_sum(terms, self.rows, num_segments=len(self))


def stack_rows(top: Any, bottom: Any) -> Any:
    """Two batches, dense or sparse, as one."""
    if not isinstance(top, SparseRows):
        return jnp.concatenate([top, bottom])
    return SparseRows(
        jnp.concatenate([top.rows, bottom.rows + len(top)]),
        jnp.concatenate([top.columns, bottom.columns]),
        jnp.concatenate([top.values, bottom.values]),
        (len(top) + len(bottom), top.shape[1]),
    )
