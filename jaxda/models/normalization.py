"""Finds any module's normalisation layers, and gives its BatchNorm other statistics.

Layers and parameters go by their paths, as in `block1/norm` and `block1/norm/scale`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import traverse_util
from jax import Array

from jaxda.errors import InputError
from jaxda.models.calls import Path, Variables
from jaxda.models.layers import Module, functional, logits_of

_EPSILON = 1e-5  # BatchNorm's default in Flax and in PyTorch


class Moments(NamedTuple):
    """Each channel's mean and variance."""

    mean: Array
    var: Array

    @classmethod
    def from_rows(cls, x: Array, weights: Array | None = None) -> "Moments":
        """Over all axes but the last, with a weight for each row."""
        x = x.reshape(len(x), -1, x.shape[-1])
        mean = jnp.average(x.mean(axis=1), axis=0, weights=weights)
        squares = jnp.square(x - mean[None, None]).mean(axis=1)
        return cls(mean, jnp.average(squares, axis=0, weights=weights))

    def mixed(self, other: "Moments", share: Array) -> "Moments":
        """Those of a mixture, in which the other has this share."""
        gap = other.mean - self.mean
        var = self.var + share * (other.var - self.var) + share * (1 - share) * gap**2
        return Moments(self.mean + share * gap, var)


#: Gives a BatchNorm layer's statistics, from its path and its input.
Statistics = Callable[[str, Array], Moments]


def stored_moments(variables: Variables) -> dict[str, Moments]:
    """The running statistics of each BatchNorm layer."""
    return {
        path: Moments(layer["mean"], layer["var"])
        for path, layer in _layers(variables, "batch_stats").items()
        if layer.keys() >= {"mean", "var"}
    }


def affine_params(variables: Variables) -> dict[str, Array]:
    """The scales and biases of BatchNorm, LayerNorm and their kin, which have nothing else."""
    return {
        f"{path}/{name}": param
        for path, layer in _layers(variables, "params").items()
        if layer.keys() - {"bias"} == {"scale"}
        for name, param in layer.items()
    }


def with_params(variables: Variables, params: dict[str, Array]) -> Variables:
    def replaced(path: tuple[Any, ...], param: Array) -> Array:
        return params.get("/".join(path), param)

    return {**variables, "params": traverse_util.path_aware_map(replaced, variables["params"])}


def renormalized(
    module: Module, variables: Variables, inputs: Any, statistics: Statistics
) -> Array:
    """The module's logits in inference mode, had its BatchNorm layers these statistics.

    Each layer's input is moved so that the stored statistics normalise it as these would. So
    dropout stays off, and the module needs no switch for BatchNorm alone.
    """
    stored, network = stored_moments(variables), functional(module)

    def tap(path: Path, call: Callable[..., Any], args: tuple, kwargs: dict) -> Any:
        if (name := "/".join(path)) not in stored:
            return call(*args, **kwargs)
        (x, *rest), own = args, stored[name]
        if own.mean.shape != x.shape[-1:]:
            raise InputError(
                f"BatchNorm {name} has statistics of shape {own.mean.shape} for an input of shape "
                f"{x.shape}; it must normalise the last axis, outside any scan or vmap"
            )
        wanted = statistics(name, x.astype(jnp.float32))
        gain = jnp.sqrt(own.var + _EPSILON) * jax.lax.rsqrt(wanted.var + _EPSILON)
        offset = own.mean - gain * wanted.mean
        moved = x * jnp.broadcast_to(gain, x.shape) + jnp.broadcast_to(offset, x.shape)
        return call(moved.astype(x.dtype), *rest, **kwargs)

    outputs, _ = network.apply(variables, inputs, None, tap)
    return logits_of(network, outputs)


def _layers(variables: Variables, collection: str) -> dict[str, dict[str, Array]]:
    layers: dict[str, dict[str, Array]] = {}
    for (*path, name), array in traverse_util.flatten_dict(variables.get(collection, {})).items():
        layers.setdefault("/".join(path), {})[name] = array
    return layers
