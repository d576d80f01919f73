"""Gradient reversal."""

import jax
from jax import Array


def reverse_gradient(x: Array, scale: float | Array = 1.0) -> Array:
    """The identity, with its derivative multiplied by −scale (Ganin and Lempitsky, 2015)."""
    constant = jax.lax.stop_gradient(x)
    return constant - scale * (x - constant)
