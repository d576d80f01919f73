"""LDC's residual corrections (Li et al., 2018, Fig. 2)."""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
from jax import Array

from jaxda.errors import InputError
from jaxda.models.convolution import Conv
from jaxda.models.layers import Layers, Module, Variables, activations


class Correction(nn.Module):
    """Δh: two weight layers, each followed by BatchNorm, with a ReLU between them.

    The weights are 3×3 convolutions on feature maps and dense on anything else. With
    `identity_start`, the last scale starts at zero, and so does Δh.

    Attributes:
        width: the channels between the two layers.
    """

    width: int
    identity_start: bool = True

    @nn.compact
    def __call__(self, h: Array, train: bool = False) -> Array:
        settings: dict[str, Any] = {"use_bias": False, "kernel_init": nn.initializers.he_normal()}
        if h.ndim == 4:
            weights: Any = functools.partial(Conv, kernel_size=3, padding="SAME", **settings)
        else:
            weights = functools.partial(nn.Dense, **settings)
        norm = functools.partial(nn.BatchNorm, use_running_average=not train, momentum=0.9)
        scale = nn.initializers.zeros if self.identity_start else nn.initializers.ones
        hidden = nn.relu(norm(name="norm1")(weights(self.width, name="weights1")(h)))
        return norm(name="norm2", scale_init=scale)(weights(h.shape[-1], name="weights2")(hidden))


class Corrected(NamedTuple):
    """A corrected pass.

    Attributes:
        deltas: each Δh.
        corrections: with their updated statistics.
        first: the earliest corrected layer before its correction, as the frozen module has it too.
    """

    layers: Layers
    deltas: Layers
    corrections: Variables
    first: Layers


def init_corrections(
    key: Array, layers: dict[str, Array], identity_start: bool, min_width: int = 1
) -> Variables:
    """A correction for each of these activations, as {collection: {layer: ...}}."""
    for name, h in layers.items():
        if h.ndim < 2:
            raise InputError(f"layer {name!r} has shape {h.shape}, and so no channels to correct")
        if h.shape[-1] > 16_384:
            raise InputError(f"layer {name!r} is {h.shape[-1]:,} wide; the limit is 16,384")
    keys = dict(zip(layers, jax.random.split(key, len(layers)), strict=True))
    each = {
        name: Correction(max(h.shape[-1], min_width), identity_start).init(keys[name], h)
        for name, h in layers.items()
    }
    return {kind: {name: each[name][kind] for name in each} for kind in ("params", "batch_stats")}


def corrected_activations(
    module: Module, variables: Variables, corrections: Variables, inputs: Any, train: bool
) -> Corrected:
    """Runs the frozen module with h + Δh in place of each corrected layer h."""
    deltas, statistics, first = Layers(), {}, Layers()

    def correct(name: str, h: Array) -> Array:
        if not first:
            first[name] = h
        own = {kind: tree[name] for kind, tree in corrections.items()}
        width = own["params"]["weights1"]["kernel"].shape[-1]
        deltas[name], updates = Correction(width, parent=None).apply(
            own, h, train, mutable=["batch_stats"]
        )
        statistics[name] = updates["batch_stats"]
        return (h + deltas[name]).astype(h.dtype)

    edits = {name: functools.partial(correct, name) for name in corrections["params"]}
    layers, _ = activations(module, variables, inputs, edits=edits)
    return Corrected(layers, deltas, {**corrections, "batch_stats": statistics}, first)
