"""Models that are fitted without gradients: trees, nearest neighbours and a readout of scores."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxda.models.host import LEAST_PROBABILITY, LEAST_VOTE
from jaxda.models.sparse import SparseRows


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

        rows = x.shape[0]
        roots = trees["roots"]
        nodes = jnp.broadcast_to(roots.ravel(), (rows, roots.size))
        leaves = ~jax.lax.fori_loop(0, trees["depth"], descend, nodes)
        sums = trees["values"][leaves.reshape(rows, *roots.shape)].sum(axis=2)
        sums = sums.reshape(rows, sums.shape[1] * sums.shape[2])
        return jnp.log(jnp.maximum(sums, LEAST_VOTE)) if self.votes else sums


def _columns(x: Array | SparseRows, used: Array) -> Array:
    """Those columns, as a dense array."""
    if not isinstance(x, SparseRows):
        return x[:, used]
    places = jnp.minimum(jnp.searchsorted(used, x.columns), len(used) - 1)
    values = jnp.where(used[places] == x.columns, x.values, 0)
    return jnp.zeros((len(x), len(used)), values.dtype).at[x.rows, places].add(values)


class Projection(nn.Module):
    """The linear map that TCA or GFK fitted. With `unit_norm`, its outputs have length 1."""

    unit_norm: bool

    @nn.compact
    def __call__(self, x: Any, train: bool = False) -> Array:
        z = x @ self.get_variable("params", "matrix")
        return z / optax.safe_norm(z, 1e-12, axis=1, keepdims=True) if self.unit_norm else z


class NearestNeighbour(nn.Module):
    """Scores each class by its nearest stored row, so that the best class is 1-NN's.

    With one output, for regression, it gives the mean of the nearest rows' labels.
    """

    num_classes: int

    @nn.compact
    def __call__(self, z: Array, train: bool = False) -> Array:
        stored = self.variables["params"]
        labels = stored["labels"]
        temperature = stored["temperature"]
        # Centring keeps the products from cancelling when the rows are far from the origin.
        centre = stored["rows"].mean(axis=0, keepdims=True)
        rows = stored["rows"] - centre
        z = z - centre
        products = jnp.matmul(rows, z.T, precision=jax.lax.Precision.HIGHEST)
        # ‖z‖² is the same for every class, so the softmax has no need of it.
        distances = jnp.sum(rows**2, axis=1, keepdims=True) - 2 * products
        if self.num_classes == 1:
            return jax.nn.softmax(-10 * distances / temperature, axis=0).T @ labels[:, None]
        return -jax.ops.segment_min(distances, labels, self.num_classes).T / temperature


class Reading(nn.Module):
    """Reads another model's output out of the columns that hold it.

    It is an affine map to each class's logit, or with `probabilities`, to its probability.
    """

    probabilities: bool

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        stored = self.variables["params"]
        found = jnp.matmul(x, stored["kernel"], precision="highest") + stored["bias"][None]
        return jnp.log(jnp.maximum(found, LEAST_PROBABILITY)) if self.probabilities else found
