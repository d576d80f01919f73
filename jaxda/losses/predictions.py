"""Losses on the logits of unlabelled rows.

`logits` has shape (n, classes), and −inf rules a class out. `weights` has shape (n,), and 0 masks
a row.
"""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxda.losses.samples import (
    Sample,
    as_sample,
    floating,
    gathered,
    positive,
    safe_sqrt,
    unless_empty,
)

# Its probability is exactly 0, as that of −inf is, but 0 times it is not NaN.
_LOWEST_LOGIT = -1e30


def entropy(logits: Array, *, weights: ArrayLike | None = None) -> Array:
    """The mean of H(p) = −Σ p log p over the predictions, in nats (Grandvalet and Bengio, 2004)."""
    sample = _as_logits(logits, weights)
    return unless_empty(sample.mean(_entropies(sample.rows)), sample)


def mutual_information(logits: Array, *, weights: ArrayLike | None = None) -> Array:
    """H(mean p) − mean H(p), for the predictions p (Liang et al., 2020, Eq. 3)."""
    sample = _as_logits(logits, weights)
    log_p = jax.nn.log_softmax(sample.rows)
    if sample.weights is None:
        log_total = jax.nn.logsumexp(log_p, axis=0, keepdims=True)
    else:
        log_total = jax.nn.logsumexp(log_p, axis=0, keepdims=True, b=sample.weights[:, None])
    information = _entropies(log_total)[0] - sample.mean(_entropies(sample.rows))
    return unless_empty(information, sample)


def nuclear_norm(logits: Array, *, weights: ArrayLike | None = None) -> Array:
    """‖P‖_* / n for the predictions P: high if they are confident and varied (Cui et al., 2020)."""
    sample = _as_logits(logits, weights)
    p = jax.nn.softmax(sample.rows)
    if sample.weights is not None:
        # The singular values depend on PᵀP alone, to which w copies of a row add w · ppᵀ.
        p = safe_sqrt(sample.weights)[:, None] * p
    return unless_empty(jnp.linalg.svd(p, compute_uv=False).sum() / sample.size, sample)


def class_confusion(
    logits: Array, temperature: float | Array = 2.5, *, weights: ArrayLike | None = None
) -> Array:
    """The share of each class's probability that falls on rows of others (Jin et al., 2020).

    The predictions are softmax(logits / temperature). Confident rows count for more, by a factor
    of 1 + exp(−H(p)) that has no gradient.
    """
    sample = _as_logits(logits, weights)
    logits = sample.rows / positive("temperature", temperature, sample.rows.dtype)
    p = jax.nn.softmax(logits)
    confidence = 1 + jnp.exp(-jax.lax.stop_gradient(_entropies(logits)))
    confusion = p.T @ (sample.weigh(confidence)[:, None] * p)
    unconfused = jnp.diagonal(confusion) / jnp.maximum(confusion.sum(axis=1), 1e-12)
    return unless_empty(1 - unconfused.mean(), sample)


def _as_logits(logits: Array, weights: ArrayLike | None) -> Sample:
    logits = gathered(logits)
    chex.assert_rank(logits, 2)
    logits = logits.astype(floating(logits))
    return as_sample(jnp.where(logits < _LOWEST_LOGIT, _LOWEST_LOGIT, logits), weights)


def _entropies(logits: Array) -> Array:
    log_p = jax.nn.log_softmax(logits)
    return -jnp.sum(jnp.exp(log_p) * log_p, axis=1)
