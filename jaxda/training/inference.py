"""Runs a network over any number of rows, in batches of one shape."""

import functools
import math
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jax import Array
from scipy import sparse

from jaxda.data.dataset import Rows
from jaxda.data.split import select
from jaxda.models.correction import corrected_activations
from jaxda.models.layers import Layers, Variables, activations
from jaxda.models.sparse import SparseRows
from jaxda.models.stages import Stages
from jaxda.runtime import hosts

# Up to this width, a dense product on one batch is faster than gathering weights.
_DENSE_WIDTH = 16_384
# Rows larger than this go in small batches, to bound the activations' memory.
_PHOTO_VALUES = 50_000


@functools.partial(jax.jit, static_argnames="module")
def forward(
    module: nn.Module, variables: Variables, corrections: Variables | None, inputs: Any
) -> tuple[Layers, Layers]:
    """Every layer's activations in inference mode, and each correction's Δh."""
    if corrections:
        return corrected_activations(module, variables, corrections, inputs, train=False)[:2]
    return activations(module, variables, inputs)[0], Layers()


@functools.partial(jax.jit, static_argnames=("module", "names"))
def infer(
    module: nn.Module,
    variables: Variables,
    corrections: Variables | None,
    inputs: Any,
    names: tuple[str, ...],
) -> tuple[Array, ...]:
    """The named layers alone, so that the others need not be kept."""
    layers, _ = forward(module, variables, corrections, inputs)
    return tuple(layers[name] for name in names)


def infer_rows(
    module: nn.Module,
    variables: Variables,
    corrections: Variables | None,
    rows: Rows,
    name: str = "logits",
) -> np.ndarray:
    """One layer's activations for all the rows.

    The last batch is padded, so a row's result is the same whichever rows come with it.
    """
    variables, corrections = jax.device_put((variables, corrections))
    count, size = rows.shape[0], 16 if math.prod(rows.shape[1:]) > _PHOTO_VALUES else 256
    result, are_vectors = None, len(rows.shape) == 2
    for start in range(0, count, size):
        batch = pad_rows(rows[start : start + size], size)
        arguments = module, variables, corrections, as_input(module, batch)
        # Vectors' layers are small, so one compilation serves them all.
        output = forward(*arguments)[0][name] if are_vectors else infer(*arguments, (name,))[0]
        if result is None:
            result = np.empty((count, *output.shape[1:]), output.dtype)
        result[start : start + size] = np.asarray(output)[: count - start]
    assert result is not None, "the readers refuse empty input"
    return result


def by_shards(function: Callable[[Rows], np.ndarray], rows: Rows) -> np.ndarray:
    """`function(rows)`, with each process reading only its shard. Rows must be independent."""
    if hosts.count() == 1:
        return function(rows)
    return hosts.by_numbers(lambda numbers: function(select(rows, numbers)), rows.shape[0])


def pad_rows(batch: Any, size: int) -> Any:
    count = batch.shape[0]
    return batch if count == size else batch[np.minimum(np.arange(size), count - 1)]


def stays_sparse(module: nn.Module, rows: Any) -> bool:
    """Whether the module takes batches of these rows in sparse form."""
    return sparse.issparse(rows) and isinstance(module, Stages) and rows.shape[1] > _DENSE_WIDTH


def as_input(module: nn.Module, batch: Any) -> Any:
    """A batch from the host, in a form that the module takes."""
    if stays_sparse(module, batch):
        return SparseRows.from_scipy(batch)
    return batch.toarray() if sparse.issparse(batch) else batch
