"""The precision of a network's products. Weights, activations and losses stay float32."""

import contextlib
import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

Precision = Literal["float32", "bfloat16"]

# JAX's names. The first is an algorithm that a device must have, and the second only a wish.
_BFLOAT16, _BFLOAT16_IF_ABLE = "BF16_BF16_F32", "bfloat16"
_BEFORE_AMPERE = ("5.", "6.", "7.")


def multiplying_in(precision: Precision) -> AbstractContextManager[Any]:
    """Applies to the products that are traced within it, and later to their gradients.

    JAX's own setting reaches the matrix products of any module. It leaves out convolutions, and
    gains nothing on the CPU, so the built-in layers also go through `product`.
    """
    if precision != "bfloat16":
        return contextlib.nullcontext()
    capability = getattr(jax.local_devices()[0], "compute_capability", "")
    is_old = capability.startswith(_BEFORE_AMPERE)
    return jax.default_matmul_precision(_BFLOAT16_IF_ABLE if is_old else _BFLOAT16)


def predicting() -> AbstractContextManager[Any]:
    """True float32, unless bfloat16 is in force. JAX's default is coarser on a GPU or a TPU."""
    return contextlib.nullcontext() if _is_bfloat16() else jax.default_matmul_precision("highest")


def product(function: Callable[..., Array], x: Array, y: Array, *args: Any, **kwargs: Any) -> Array:
    """`function(x, y, ...)`, in the precision that is in force."""
    if not _is_bfloat16():
        return function(x, y, *args, **kwargs)
    with jax.default_matmul_precision("default"):
        result = function(x.astype(jnp.bfloat16), y.astype(jnp.bfloat16), *args, **kwargs)
    return result.astype(jnp.result_type(x, y))


def _is_bfloat16() -> bool:
    setting = jax.config.jax_default_matmul_precision  # type: ignore[attr-defined]
    return setting in (_BFLOAT16, _BFLOAT16_IF_ABLE)


Dense = functools.partial(nn.Dense, dot_general=functools.partial(product, jax.lax.dot_general))
