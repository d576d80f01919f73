"""Applies trees, linear models and small MLPs with NumPy, so that nothing is compiled.

On a few thousand rows, importing JAX and compiling such a model would take many times longer than
applying it. Their Linen modules serve training, the inner layers and exports.

Sums are in float64, so that rounding doesn't make a row's result depend on its batch.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from jaxda.models.architectures import Forest, Network, Readout

#: What a forest's and a readout's probabilities are raised to, since 0 has no logarithm.
LEAST_VOTE = 1e-12
LEAST_PROBABILITY = 1e-6

#: A larger network is left to XLA, and so to any accelerator.
_MOST_WEIGHTS = 1 << 20
#: Wider features are a sparse input, which must not be made dense.
_MOST_FEATURES = 16_384
_DENSE_BATCH = 512
#: A forest's batch has this many pairs of a row and a tree, unless it would have more values.
_PATHS, _VALUES = 1 << 16, 1 << 22
#: The levels between two searches for the paths that have ended.
_LEVELS = 3
_MOST_THREADS = 8

Params = dict[str, Any]


def feature_count(architecture: object, variables: Params, shape: tuple[int, ...]) -> int | None:
    """The width of the last layer's input, or None if this is no model for NumPy."""
    match architecture:
        case Forest() | Readout():
            return shape[1]
        case Network(name="mlp") if len(shape) == 2:
            kernels = [layer["kernel"] for layer in _layers(architecture, variables["params"])]
            if sum(kernel.size for kernel in kernels) <= _MOST_WEIGHTS:
                return len(kernels[-1])
    return None


def layer(architecture: object, variables: Params, rows: Any, name: str) -> np.ndarray | None:
    """The `logits` or the `features` of dense or sparse rows. None if it takes JAX."""
    width = feature_count(architecture, variables, rows.shape)
    if width is None or name not in ("logits", "features"):
        return None
    if name == "features" and width > _MOST_FEATURES:
        return None
    params = variables["params"]
    match architecture, name:
        case Network() as network, "logits":
            *hidden, last = _layers(network, params)
            return _perceptron(rows, hidden, last)
        case Network() as network, "features":
            return _perceptron(rows, _layers(network, params)[:-1], None)
        case Forest(votes=votes), "logits":
            sums = _Trees.from_params(params["logits"]).sums(rows)
            return np.log(np.maximum(sums, LEAST_VOTE)) if votes else sums
        case Readout(probabilities=probabilities), "logits":
            found = _perceptron(rows, [], params["logits"])
            return np.log(np.maximum(found, LEAST_PROBABILITY)) if probabilities else found
    return _perceptron(rows, [], None)


def _layers(network: Network, params: Params) -> list[Params]:
    hidden = [params[f"hidden{number + 1}"]["linear"] for number in range(len(network.hidden))]
    return [*hidden, params["logits"]]


def _perceptron(rows: Any, hidden: list[Params], last: Params | None) -> np.ndarray:
    """Affine layers with a ReLU after each, and then any `last` one."""
    layers = [
        (np.asarray(layer["kernel"], float), np.asarray(layer["bias"], float))
        for layer in filter(None, [*hidden, last])
    ]

    @np.errstate(all="ignore")  # the callers refuse what is not finite
    def apply(x: Any) -> np.ndarray:
        for number, (kernel, bias) in enumerate(layers):
            x = x @ kernel
            x += bias
            if number < len(hidden):
                np.maximum(x, 0, out=x)
        return _dense(x)

    return _in_batches(apply, rows, _DENSE_BATCH, threads=1)  # BLAS has its own


class _Trees(NamedTuple):
    """The parameters of `shallow.Trees`, laid out so that a level takes four gathers.

    The splits come first, and then the leaves, each of which leads to itself. A node has two
    places in each table, and goes by its first, so its successor is at `node + goes_right`.
    """

    columns: np.ndarray
    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    successor: np.ndarray
    values: np.ndarray

    @classmethod
    def from_params(cls, params: Params) -> Self:
        params = {name: np.asarray(array) for name, array in params.items()}
        splits, leaves = len(params["feature"]), len(params["values"])

        def place(nodes: np.ndarray) -> np.ndarray:
            return 2 * np.where(nodes < 0, splits + ~nodes, nodes).astype(np.intp)

        def table(of_splits: np.ndarray) -> np.ndarray:
            return np.pad(of_splits, (0, leaves)).repeat(2)

        loops = place(~np.arange(leaves)).repeat(2)
        return cls(
            columns=params["columns"],
            roots=place(params["roots"]),
            feature=table(params["feature"].astype(np.intp)),
            threshold=table(params["threshold"]),
            successor=np.concatenate([place(params["children"]).ravel(), loops]),
            values=params["values"],
        )

    def sums(self, rows: Any) -> np.ndarray:
        """For each row, the sum of its leaves in each group of trees, side by side."""
        values = max(self.roots.size * self.values.shape[1], len(self.columns))
        size = max(min(_PATHS // self.roots.size, _VALUES // values), 1)
        return _in_batches(self._sums, rows, size, min(os.cpu_count() or 1, _MOST_THREADS))

    def _sums(self, batch: Any) -> np.ndarray:
        leaves = self._leaves(_dense(batch[:, self.columns]))
        sums = self.values.take(leaves, axis=0).sum(axis=1, dtype=float)
        return sums.swapaxes(0, 1).reshape(batch.shape[0], -1).astype(np.float32)

    def _leaves(self, x: np.ndarray) -> np.ndarray:
        """(groups, trees, rows). Most paths are short, so those that have ended are dropped."""
        roots = self.roots.ravel()
        # At the roots all rows are still together, so whole columns are compared.
        goes_right = x.T[self.feature[roots]] > self.threshold[roots, None]
        nodes = _take(self.successor, roots[:, None] + goes_right).ravel()
        starts = np.tile(np.arange(0, x.size, x.shape[1]), len(roots))
        cells = x.ravel()

        first_leaf = len(self.successor) - 2 * len(self.values)
        ends = self._descend(nodes, cells, starts)
        paths = np.flatnonzero(ends < first_leaf)
        while len(paths):
            nodes = self._descend(_take(ends, paths), cells, _take(starts, paths))
            ends[paths] = nodes
            paths = _take(paths, np.flatnonzero(nodes < first_leaf))
        return (ends.reshape(*self.roots.shape, len(x)) - first_leaf) >> 1

    def _descend(self, nodes: np.ndarray, cells: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Some levels down. Each path's row is in `cells`, from its place in `starts`."""
        for _ in range(_LEVELS):
            places = _take(self.feature, nodes)
            places += starts
            nodes += _take(cells, places) > _take(self.threshold, nodes)
            nodes = _take(self.successor, nodes)
        return nodes


def _take(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    return table.take(places, mode="wrap")  # the fastest gather, as it never raises


def _dense(x: Any) -> np.ndarray:
    return np.asarray(x.toarray() if sparse.issparse(x) else x, np.float32)


def _in_batches(
    function: Callable[[Any], np.ndarray], rows: Any, size: int, threads: int
) -> np.ndarray:
    first = function(rows[:size])
    if rows.shape[0] <= size:
        return first
    result = np.empty((rows.shape[0], first.shape[1]), first.dtype)
    result[:size] = first

    def fill(start: int) -> None:
        result[start : start + size] = function(rows[start : start + size])

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, range(size, rows.shape[0], size)))
    return result
