"""BERT's encoder (Devlin et al., 2019), of any size, from tokens to one vector for each text."""

from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pydantic
from flax import traverse_util
from jax import Array

from jaxda.errors import InputError
from jaxda.models.precision import Dense

Pooling = Literal["mean", "mean_sqrt_length", "max", "cls"]

_IN_A_LAYER = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "mix": "attention.output.dense",
    "norm1": "attention.output.LayerNorm",
    "fc1": "intermediate.dense",
    "fc2": "output.dense",
    "norm2": "output.LayerNorm",
}


class Sizes(pydantic.BaseModel, frozen=True):
    """The part of transformers' `config.json` that matters."""

    model_type: Literal["bert", "roberta", "xlm-roberta"]
    hidden_act: Literal["gelu"] = "gelu"
    position_embedding_type: Literal["absolute"] = "absolute"
    vocab_size: int
    type_vocab_size: int
    max_position_embeddings: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    layer_norm_eps: float = 1e-12

    @property
    def first_position(self) -> int:
        return 0 if self.model_type == "bert" else 2


class Embeddings(nn.Module):
    sizes: Sizes

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        sizes = self.sizes

        def look_up(name: str, count: int, numbers: Array) -> Array:
            return nn.Embed(count, sizes.hidden_size, name=f"{name}_embeddings")(numbers)

        positions = sizes.first_position + jnp.arange(tokens.shape[1])[None]
        x = look_up("word", sizes.vocab_size, tokens)
        x += look_up("position", sizes.max_position_embeddings, positions)
        x += look_up("token_type", sizes.type_vocab_size, jnp.zeros_like(positions))
        return nn.LayerNorm(sizes.layer_norm_eps, use_fast_variance=False, name="LayerNorm")(x)


class Layer(nn.Module):
    sizes: Sizes

    @nn.compact
    def __call__(self, x: Array, mask: Array) -> Array:
        width, heads = self.sizes.hidden_size, self.sizes.num_attention_heads

        def norm(name: str, y: Array) -> Array:
            return nn.LayerNorm(self.sizes.layer_norm_eps, use_fast_variance=False, name=name)(y)

        query, key, value = (
            Dense(width, name=name)(x).reshape(*x.shape[:2], heads, width // heads)
            for name in ("query", "key", "value")
        )
        mixed = nn.dot_product_attention(query, key, value, mask=mask[:, None, None])
        x = norm("norm1", x + Dense(width, name="mix")(mixed.reshape(x.shape)))
        y = nn.gelu(Dense(self.sizes.intermediate_size, name="fc1")(x), approximate=False)
        return norm("norm2", x + Dense(width, name="fc2")(y))


class Bert(nn.Module):
    """The last layer, pooled over a text's tokens. Padding is −1."""

    sizes: Sizes
    pooling: Pooling = "mean"

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        mask = tokens >= 0
        x = Embeddings(self.sizes, name="embeddings")(jnp.maximum(tokens, 0))
        for number in range(self.sizes.num_hidden_layers):
            x = Layer(self.sizes, name=str(number))(x, mask)
        return _pooled(x, mask[:, :, None], self.pooling)


def _pooled(x: Array, mask: Array, pooling: Pooling) -> Array:
    """A text without tokens gives zeros."""
    if pooling == "cls":
        return x[:, 0] * mask[:, 0]
    if pooling == "max":
        return jnp.where(mask.any(axis=1), x.max(axis=1, where=mask, initial=-jnp.inf), 0)
    count = jnp.maximum(mask.sum(axis=1), 1)
    return (x * mask).sum(axis=1) / (count if pooling == "mean" else jnp.sqrt(count))


def from_transformers(tensors: dict[str, np.ndarray], sizes: Sizes, origin: str) -> dict[str, Any]:
    """The module's variables, from a state dict. A task's head is left out."""
    tensors = {_plain(name): array for name, array in tensors.items()}
    tokens = jax.ShapeDtypeStruct((1, 2), np.int32)
    shapes = jax.eval_shape(Bert(sizes).init, jax.random.key(0), tokens)
    variables = {}
    for path, expected in traverse_util.flatten_dict(shapes).items():
        _, stage, part, variable = path
        module = f"embeddings.{part}"
        if stage != "embeddings":
            module = f"encoder.layer.{stage}.{_IN_A_LAYER[part]}"
        name = f"{module}.{'bias' if variable == 'bias' else 'weight'}"
        array = tensors.get(name, np.zeros(0))
        variables[path] = np.ascontiguousarray(array.T if variable == "kernel" else array)
        if variables[path].shape != expected.shape:
            raise InputError(f"{origin} has no tensor {name!r} of the shape that its config gives")
    return traverse_util.unflatten_dict(variables)


def _plain(name: str) -> str:
    """Without a task model's prefix, or the names that the first checkpoints had."""
    name = name.removeprefix("bert.").removeprefix("roberta.")
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")
