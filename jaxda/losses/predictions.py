"""Losses on unlabelled predictions."""

import chex
import jax
import jax.numpy as jnp
from jax import Array


def entropy(logits: Array) -> Array:
    """The mean entropy of the predictions, in nats (Grandvalet and Bengio, 2004)."""
    chex.assert_rank(logits, 2)
    log_p = jax.nn.log_softmax(logits)
    return -jnp.mean(jnp.sum(jnp.exp(log_p) * log_p, axis=1))
