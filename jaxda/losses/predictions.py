"""Losses on the logits of unlabelled rows, of shape (rows, classes)."""

import chex
import jax
import jax.numpy as jnp
from jax import Array


def entropy(logits: Array) -> Array:
    """The mean entropy of the predictions, in nats (Grandvalet and Bengio, 2004)."""
    return _entropies(logits).mean()


def mutual_information(logits: Array) -> Array:
    """The entropy of the mean prediction, less the mean entropy (Liang et al., 2020, Eq. 3)."""
    log_mean = jax.nn.logsumexp(jax.nn.log_softmax(logits), axis=0, keepdims=True)
    return entropy(log_mean) - entropy(logits)


def nuclear_norm(logits: Array) -> Array:
    """‖P‖_* / n for the predictions P: high if they are confident and varied (Cui et al., 2020)."""
    chex.assert_rank(logits, 2)
    return jnp.linalg.svd(jax.nn.softmax(logits), compute_uv=False).sum() / len(logits)


def class_confusion(logits: Array, temperature: float | Array = 2.5) -> Array:
    """The share of each class's probability that falls on rows of others (Jin et al., 2020).

    Confident rows count for more, by a weight of 1 + exp(−entropy).
    """
    logits = logits / temperature
    p = jax.nn.softmax(logits)
    weights = 1 + jnp.exp(-jax.lax.stop_gradient(_entropies(logits)))
    confusion = p.T @ (weights[:, None] * p)
    return 1 - jnp.mean(jnp.diagonal(confusion) / jnp.maximum(confusion.sum(axis=1), 1e-12))


def _entropies(logits: Array) -> Array:
    chex.assert_rank(logits, 2)
    log_p = jax.nn.log_softmax(logits)
    return -jnp.sum(jnp.exp(log_p) * log_p, axis=1)
