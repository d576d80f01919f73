"""Scores that rank adapted models without target labels, as pure functions.

A risk is better when it is lower, and the others when they are higher. `logits` are a model's on
the target, of shape (n, classes).
"""

import chex
import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxda.losses.predictions import mutual_information

__all__ = [
    "agreement",
    "deep_embedded_risk",
    "importance_weighted_risk",
    "mutual_information",
    "soft_neighborhood_density",
]


def importance_weighted_risk(errors: ArrayLike, weights: ArrayLike) -> Array:
    """mean(w · ℓ), the target's risk if only the inputs have moved (Sugiyama et al., 2007).

    Args:
        errors: the loss ℓ on each held-out source row.
        weights: each one's density ratio w = p_target(x) / p_source(x). For a classifier that tells
            the domains apart and weighs them equally, it is the odds of the target.
    """
    errors, weights = _as_vectors(errors, weights)
    return jnp.mean(weights * errors)


def deep_embedded_risk(errors: ArrayLike, weights: ArrayLike) -> Array:
    """mean(w · ℓ) + η (mean(w) − 1), with η = −Cov(w · ℓ, w) / Var(w): DEV (You et al., 2019).

    The true weights have mean 1, so the second term only removes variance. They are the density
    ratios of the model's own features.
    """
    errors, weights = _as_vectors(errors, weights)
    weighted, centred = weights * errors, weights - weights.mean()
    variance = jnp.mean(centred**2)
    slope = jnp.mean((weighted - weighted.mean()) * centred) / jnp.maximum(variance, 1e-12)
    return weighted.mean() - slope * (weights.mean() - 1)


def soft_neighborhood_density(logits: ArrayLike, temperature: float | Array = 0.05) -> Array:
    """The mean entropy of each row's softmax over its likeness to the others (Saito et al., 2021).

    Likeness is the cosine of two rows' probabilities, over `temperature`. It takes n² memory.
    """
    chex.assert_rank(logits, 2)
    p = jax.nn.softmax(jnp.asarray(logits, jnp.float32))
    directions = p / optax.safe_norm(p, 0.0, axis=1, keepdims=True)
    likeness = jnp.matmul(directions, directions.T, precision="highest") / temperature
    others = ~jnp.eye(len(p), dtype=bool)
    return jax.scipy.special.entr(jax.nn.softmax(likeness, where=others)).sum(axis=1).mean()


def agreement(logits: ArrayLike) -> Array:
    """For each model, the share of rows that it labels as the models' mean does (Hu et al., 2024).

    Args:
        logits: of shape (models, n, classes).
    """
    chex.assert_rank(logits, 3)
    p = jax.nn.softmax(jnp.asarray(logits, jnp.float32))
    return jnp.mean(p.argmax(axis=2) == p.mean(axis=0, keepdims=True).argmax(axis=2), axis=1)


def _as_vectors(*arrays: ArrayLike) -> list[Array]:
    vectors = [jnp.asarray(array, jnp.float32) for array in arrays]
    chex.assert_rank(vectors, 1)
    chex.assert_equal_shape(vectors)
    return vectors
