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
_BFLOAT16 = "BF16_BF16_F32"


def multiplying_in(precision: Precision) -> AbstractContextManager[Any]:
    """Applies to the products that are traced within it, and later to their gradients.

    JAX's own setting reaches the matrix products of any module. It leaves out convolutions, and
    gains nothing on the CPU, so the built-in layers also go through `product`.
    """
    if precision == "bfloat16":
        return jax.default_matmul_precision(_BFLOAT16)
    return contextlib.nullcontext()


def product(function: Callable[..., Array], x: Array, y: Array, *args: Any, **kwargs: Any) -> Array:
    """`function(x, y, ...)`, in the precision that is in force."""
    if jax.config.jax_default_matmul_precision != _BFLOAT16:  # type: ignore[attr-defined]
        return function(x, y, *args, **kwargs)
    with jax.default_matmul_precision("default"):
        result = function(x.astype(jnp.bfloat16), y.astype(jnp.bfloat16), *args, **kwargs)
    return result.astype(jnp.result_type(x, y))


Dense = functools.partial(nn.Dense, dot_general=functools.partial(product, jax.lax.dot_general))
