"""Runs a network over any number of rows, in batches of one shape."""

import collections
import itertools
import math
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax import Array
from scipy import sparse

from jaxda.data.dataset import Rows
from jaxda.data.split import dense
from jaxda.models.layers import Module, Variables, without_weights
from jaxda.models.sparse import SparseRows
from jaxda.models.stages import Stages
from jaxda.runtime.devices import memory_share
from jaxda.training.forward import forward, infer

# Up to this width, a dense product on one batch is faster than gathering weights.
_DENSE_WIDTH = 16_384
# Rows larger than this go in small batches, to bound the activations' memory.
_PHOTO_VALUES, _PHOTO_BYTES = 50_000, 32 << 20


def infer_rows(
    module: Module,
    variables: Variables,
    corrections: Variables | None,
    rows: Rows,
    name: str = "logits",
) -> np.ndarray:
    """One layer's activations for all the rows.

    The local devices take them in turn. The last batch is padded, so a row's result is the same
    whichever rows come with it.
    """
    module = without_weights(module)
    count, size, result = rows.shape[0], _batch_size(rows), None
    devices = jax.local_devices()[: -(-count // size)]
    # The first is left to JAX, since naming a device would compile again.
    copies = [jax.device_put((variables, corrections), x) for x in (None, *devices[1:])]

    def begin(start: int) -> Array:
        batch = as_input(module, pad_rows(rows[start : start + size], size))
        weights, own_corrections = copies[start // size % len(copies)]
        if len(rows.shape) == 2:  # vectors' layers are small, so one compilation serves them all
            return forward(module, weights, own_corrections, batch)[0][name]
        return infer(module, weights, own_corrections, batch, (name,))[0]

    starts = range(0, count, size)
    for start, output in zip(starts, _ahead(map(begin, starts), len(devices)), strict=True):
        if result is None:
            result = np.empty((count, *output.shape[1:]), output.dtype)
        result[start : start + size] = np.asarray(output)[: count - start]
    assert result is not None, "the readers refuse empty input"
    return result


def _batch_size(rows: Rows) -> int:
    if math.prod(rows.shape[1:]) <= _PHOTO_VALUES:
        return 256
    return int(np.clip(memory_share(1 / 8, 0) // _PHOTO_BYTES, 16, 128))


def _ahead(outputs: Iterator[Array], count: int) -> Iterator[Array]:
    """Begins this many more before one is waited for, so that no device is idle."""
    begun = collections.deque(itertools.islice(outputs, count))
    for output in outputs:
        begun.append(output)
        yield begun.popleft()
    yield from begun


def pad_rows(batch: Any, size: int) -> Any:
    count = batch.shape[0]
    return batch if count == size else batch[np.minimum(np.arange(size), count - 1)]


def stays_sparse(module: Module, rows: Any) -> bool:
    """Whether the module takes batches of these rows in sparse form."""
    return sparse.issparse(rows) and isinstance(module, Stages) and rows.shape[1] > _DENSE_WIDTH


def as_input(module: Module, batch: Any) -> Any:
    """A batch from the host, in a form that the module takes."""
    if stays_sparse(module, batch):
        return SparseRows.from_scipy(batch)
    return dense(batch)
