"""Pads narrow rows with columns of zeros, so that users' tables share a few compilations.

The weights of those columns start at zero and get no gradient, so they change nothing.
"""

import jax
import numpy as np

from jaxda.methods.base import Batch
from jaxda.models.layers import Module, Variables
from jaxda.models.stages import Stages

_WIDTHS = 64, 128, 256


def widened(module: Module, variables: Variables, pool: Batch) -> tuple[Variables, Batch]:
    """Both stay as they are unless dense rows go straight into a hidden layer."""
    is_plain = isinstance(module, Stages) and module.names[0] == "hidden1"
    is_dense = all(isinstance(rows, np.ndarray | None) for rows in (pool.source, pool.target))
    if not (is_plain and is_dense) or pool.inputs.shape[1] > _WIDTHS[-1]:
        return variables, pool
    width = min(width for width in _WIDTHS if width >= pool.inputs.shape[1])
    source, target = (
        None if rows is None else np.pad(rows, ((0, 0), (0, width - rows.shape[1])))
        for rows in (pool.source, pool.target)
    )
    variables = jax.tree.map(np.asarray, variables)
    first = variables["params"]["hidden1"]["linear"]
    first["kernel"] = np.pad(first["kernel"], ((0, width - len(first["kernel"])), (0, 0)))
    return variables, pool._replace(source=source, target=target)


def narrowed(variables: Variables, like: Variables) -> Variables:
    """Without the weights that `widened` added to `like`."""
    params = jax.tree.map(lambda x, own: x[: len(own)], variables["params"], like["params"])
    return {**variables, "params": params}
