"""Computes a network's frozen first stages once, instead of at every step."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxda.data.dataset import Rows
from jaxda.data.shards import by_shards
from jaxda.data.split import select
from jaxda.methods.base import Batch
from jaxda.models.layers import Variables
from jaxda.models.precision import multiplying_in
from jaxda.models.stages import Stages
from jaxda.runtime import hosts
from jaxda.training.inference import as_input, infer_rows
from jaxda.training.trainer import Trainer

CACHE_BYTES = 2 << 30
_CHUNK_ROWS = 256


def cache_prefix(
    trainer: Trainer,
    variables: Variables,
    pool: Batch,
    visits: int,
    between_chunks: Callable[[], None] = lambda: None,
) -> tuple[Trainer, Batch]:
    """A trainer for the remaining stages, with the rows as they reach those stages.

    Nothing changes if no stage is frozen, if the activations would not fit, or if `visits` rows
    from each domain would never repeat one. The work may be long, so `between_chunks` gets the
    chance to stop it.
    """
    module = trainer.module
    if trainer.method.adabn or "target_stats" in variables or not isinstance(module, Stages):
        return trainer, pool
    if (cut := _last_cacheable(trainer, module)) is None:
        return trainer, pool
    prefix, rest = module.split(cut)
    counts = [rows.shape[0] for rows in (pool.source, pool.target) if rows is not None]
    output = jax.eval_shape(prefix.apply, variables, as_input(module, pool.inputs[:1]))
    has_weights = any(name in variables["params"] for name in prefix.names)
    size = sum(counts) * math.prod(output.shape) * output.dtype.itemsize
    if not has_weights or size > CACHE_BYTES or visits * len(counts) <= sum(counts):
        return trainer, pool
    infer = functools.partial(infer_rows, prefix, jax.device_put(variables), None)
    with multiplying_in(trainer.precision):
        source, target = (
            None if rows is None else _outputs(infer, rows, output, between_chunks)
            for rows in (pool.source, pool.target)
        )
    return trainer.replace(module=rest), pool._replace(source=source, target=target)


def _outputs(
    infer: Callable[[Rows], np.ndarray], rows: Rows, like: Any, between_chunks: Callable[[], None]
) -> np.ndarray:
    count, size = rows.shape[0], _CHUNK_ROWS * hosts.count()
    outputs = np.empty((count, *like.shape[1:]), like.dtype)
    for start in range(0, count, size):
        between_chunks()
        chunk = select(rows, np.arange(start, min(start + size, count)))
        outputs[start : start + size] = by_shards(infer, chunk)
    return outputs


def _last_cacheable(trainer: Trainer, module: Stages) -> str | None:
    """The last stage before one that trains, and no later than the first layer the method reads."""
    last = None
    for name in module.names[:-1]:
        if trainer.group(name, is_last=False) != "frozen":
            break
        if any(layer.startswith(f"{name}/") for layer in trainer.method.layers):
            break
        last = name
        if name in trainer.method.layers:
            break
    return last
