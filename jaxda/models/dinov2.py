"""DINOv2's vision transformers, ViT-S/14 and ViT-B/14 (Oquab et al., 2024)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxda.models.convolution import Conv
from jaxda.models.precision import Dense
from jaxda.models.stages import Stage, stage

HEAD_WIDTH, DEPTH, PATCH = 64, 12, 14
GRID = 37  # the position embeddings were learnt on 518-pixel images


def _bicubic(size: int) -> np.ndarray:
    """The (size, GRID) matrix that resamples one axis as PyTorch's bicubic mode does.

    `jax.image.resize` differs: its cubic has a = −0.5, and it drops the taps beyond the edge.
    """
    a = -0.75
    centres = (np.arange(size)[:, None] + 0.5) * GRID / size - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    d = np.abs(centres - taps)
    weights = np.where(d <= 1, ((a + 2) * d - (a + 3)) * d**2 + 1, a * (((d - 5) * d + 8) * d - 4))
    return np.einsum("ot,oti->oi", weights, np.eye(GRID)[taps.clip(0, GRID - 1)]).astype(np.float32)


class Embed(nn.Module):
    """Images to tokens: the class token, then one for each patch."""

    width: int

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        init = nn.initializers.normal(0.02)
        token = self.param("cls_token", init, (1, 1, self.width))
        positions = self.param("position_embeddings", init, (1, 1 + GRID**2, self.width))
        x = Conv(self.width, PATCH, PATCH, "VALID", name="projection")(x)
        n, h, w, _ = x.shape
        grid = positions[:, 1:].reshape(1, GRID, GRID, self.width)
        x += jnp.einsum("hi,wj,nijc->nhwc", _bicubic(h), _bicubic(w), grid)
        token = jnp.broadcast_to(token + positions[:, :1], (n, 1, self.width))
        return jnp.concatenate([token, x.reshape(n, h * w, self.width)], axis=1)


class Attention(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        query, key, value = (
            Dense(x.shape[-1], name=name)(x).reshape(
                *x.shape[:2], x.shape[-1] // HEAD_WIDTH, HEAD_WIDTH
            )
            for name in ("query", "key", "value")
        )
        mixed = nn.dot_product_attention(query, key, value)
        return Dense(x.shape[-1], name="output")(mixed.reshape(x.shape))


class LayerScale(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return x * self.param("lambda1", nn.initializers.ones, (x.shape[-1],))[None, None]


class Block(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        y = Attention(name="attention")(nn.LayerNorm(name="norm1")(x))
        x += LayerScale(name="layer_scale1")(y)
        y = Dense(4 * x.shape[-1], name="fc1")(nn.LayerNorm(name="norm2")(x))
        y = Dense(x.shape[-1], name="fc2")(nn.gelu(y, approximate=False))
        return x + LayerScale(name="layer_scale2")(y)


class ClassToken(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        return nn.LayerNorm(name="norm")(x[:, 0])


def dinov2(width: int = 384) -> tuple[Stage, ...]:
    """Stages embed, block1 to block12 and pool, which gives the class token's features."""
    blocks = (stage(f"block{i + 1}", Block) for i in range(DEPTH))
    return stage("embed", Embed, width=width), *blocks, stage("pool", ClassToken)


def transformers_name(module: str) -> str:
    """What transformers calls the module at a path such as `block3.attention.key`."""
    match module.split("."):
        case ["embed"]:
            return "embeddings"
        case ["embed", "projection"]:
            return "embeddings.patch_embeddings.projection"
        case ["pool", "norm"]:
            return "layernorm"
        case [block, "attention", "output"]:
            part = "attention.output.dense"
        case [block, "attention", projection]:
            part = f"attention.attention.{projection}"
        case [block, layer]:
            part = f"mlp.{layer}" if layer.startswith("fc") else layer
    return f"encoder.layer.{int(block.removeprefix('block')) - 1}.{part}"
