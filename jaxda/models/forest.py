"""Decision trees, as arrays that every row descends at once."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxda.models.sparse import SparseRows

_LEAST_PROBABILITY = 1e-12


class Trees(nn.Module):
    """Sums the leaves that a row reaches, for each group of trees, and lays the sums side by side.

    A node is a split's number, or else −1 less a leaf's number. The parameters are:

        columns: (used,) the input's columns that any split reads, in order.
        roots: (groups, trees) nodes.
        feature, threshold: (splits,) a row goes right if its `columns[feature]` is greater.
        children: (splits, 2) nodes, left and right.
        values: (leaves, classes / groups).
        depth: () the most splits above any leaf.

    Attributes:
        votes: the sums are probabilities, as in a random forest. Otherwise they are logits.
    """

    votes: bool

    @nn.compact
    def __call__(self, x: Array | SparseRows, train: bool = False) -> Array:
        trees = jax.tree.map(jnp.asarray, dict(self.variables["params"]))
        x = _columns(x, trees["columns"])

        def descend(_: Array, nodes: Array) -> Array:
            splits = jnp.maximum(nodes, 0)
            cells = jnp.take_along_axis(x, trees["feature"][splits], axis=1)
            side = (cells > trees["threshold"][splits]).astype(jnp.int32)
            return jnp.where(nodes < 0, nodes, trees["children"][splits, side])

        rows, roots = x.shape[0], trees["roots"]
        nodes = jnp.broadcast_to(roots.ravel(), (rows, roots.size))
        leaves = ~jax.lax.fori_loop(0, trees["depth"], descend, nodes)
        sums = trees["values"][leaves.reshape(rows, *roots.shape)].sum(axis=2)
        sums = sums.reshape(rows, sums.shape[1] * sums.shape[2])
        return jnp.log(jnp.maximum(sums, _LEAST_PROBABILITY)) if self.votes else sums


def _columns(x: Array | SparseRows, used: Array) -> Array:
    """Those columns, as a dense array."""
    if not isinstance(x, SparseRows):
        return x[:, used]
    places = jnp.minimum(jnp.searchsorted(used, x.columns), len(used) - 1)
    values = jnp.where(used[places] == x.columns, x.values, 0)
    return jnp.zeros((len(x), len(used)), values.dtype).at[x.rows, places].add(values)
