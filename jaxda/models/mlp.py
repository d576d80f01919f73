"""Dense layers, initialised as in WDGRL's reference code."""

import math
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from jaxda.models.precision import product
from jaxda.models.sparse import SparseRows
from jaxda.models.stages import Stage, stage


class Linear(nn.Module):
    """An affine map of each flattened example. The batch may be sparse."""

    features: int

    @nn.compact
    def __call__(self, x: Array | SparseRows, train: bool = False) -> Array:
        width = math.prod(x.shape[1:])
        weights = nn.initializers.truncated_normal(math.sqrt(2 / width))
        kernel = self.param("kernel", weights, (width, self.features))
        bias = self.param("bias", nn.initializers.constant(0.1), (self.features,))
        if isinstance(x, SparseRows):
            return x @ kernel + bias[None]
        return product(jnp.matmul, x.reshape(x.shape[0], width), kernel) + bias[None]


class Hidden(nn.Module):
    features: int
    dropout: float = 0.0

    @nn.compact
    def __call__(self, x: Array | SparseRows, train: bool = False) -> Array:
        hidden = nn.relu(Linear(self.features, name="linear")(x))
        return nn.Dropout(self.dropout, deterministic=not train)(hidden)


class Scorer(nn.Module):
    """One number for each example: WDGRL's critic, or DANN's discriminator."""

    width: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        return Linear(1, name="score")(Hidden(self.width, name="hidden")(x))[:, 0]

    @staticmethod
    def weights(variables: Any) -> tuple[Array, Array, Array]:
        """The hidden layer's kernel and bias, and the weights that sum its units."""
        hidden, score = variables["params"]["hidden"]["linear"], variables["params"]["score"]
        return hidden["kernel"], hidden["bias"], score["kernel"][:, 0]


def mlp(
    hidden: Sequence[int],
    num_classes: int,
    dropout: float = 0.0,
    *,
    classifier: type[nn.Module] = Linear,
) -> tuple[Stage, ...]:
    """The stages hidden1, hidden2, ... and logits."""
    layers = (
        stage(f"hidden{number}", Hidden, features=width, dropout=dropout)
        for number, width in enumerate(hidden, start=1)
    )
    return (*layers, stage("logits", classifier, features=num_classes))
