"""What a network needs to play against an adversary.

Gradient reversal serves a discriminator. The rest is the dual form of the Wasserstein-1 distance,
as WDGRL uses it (Shen et al., 2018).

`source` and `target` have shapes (n, ...) and (m, ...). Their weights have shapes (n,) and (m,),
and 0 masks a row. A critic f maps a batch to one number a row, and treats each row on its own.
"""

from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxda.losses.samples import (
    Sample,
    as_sample,
    by_row,
    floating,
    gathered,
    matmul,
    unless_empty,
)

Critic = Callable[[Array], Array]


def reverse_gradient(x: Array, scale: float | Array = 1.0) -> Array:
    """The identity, with its derivative multiplied by −scale (Ganin and Lempitsky, 2015)."""
    constant = jax.lax.stop_gradient(x)
    zero = jnp.where(jnp.isinf(x), 0, x - constant)
    return constant - scale * zero


def wasserstein_estimate(
    critic: Critic,
    source: Array,
    target: Array,
    *,
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
) -> Array:
    """mean f(source) − mean f(target), a lower bound on W₁ if f is 1-Lipschitz (Eq. 4)."""
    s, t = _as_inputs(source, target, source_weights, target_weights)
    scores = _scores(critic, jnp.concatenate([s.rows, t.rows]))
    estimate = s.mean(scores[: len(source)]) - t.mean(scores[len(source) :])
    return unless_empty(estimate, s, t)


def gradient_penalty(
    critic: Critic,
    source: Array,
    target: Array,
    key: Array,
    *,
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
) -> Array:
    """The mean of (‖∇f‖ − 1)² over source, target and random points between them (Eq. 5).

    Each sample's weights are scaled to a mean of 1 over its unmasked rows. A point between two
    rows has the product of their weights.
    """
    s, t = _as_inputs(source, target, source_weights, target_weights)
    between, weights = _interpolate(s, t, key)
    points = jnp.concatenate([s.rows, t.rows, between])
    gradients = gathered(jax.grad(lambda x: _scores(critic, x).sum())(points))
    squares = jnp.sum(gradients.reshape(len(points), -1) ** 2, axis=1)
    return unless_empty(_penalty(squares, weights), s, t)


def critic_loss(
    critic: Critic,
    source: Array,
    target: Array,
    key: Array,
    gamma: float | Array,
    *,
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
) -> Array:
    """γ · penalty − estimate, which the critic minimises (Eq. 6)."""
    weights = {"source_weights": source_weights, "target_weights": target_weights}
    penalty = gradient_penalty(critic, source, target, key, **weights)
    return gamma * penalty - wasserstein_estimate(critic, source, target, **weights)


def relu_critic_loss(
    params: tuple[Array, Array, Array],
    source: Array,
    target: Array,
    key: Array,
    gamma: float | Array,
    *,
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
) -> Array:
    """`critic_loss` of f(x) = relu(x · kernel + bias) · readout, with fewer products.

    The pre-activations are affine in x, so they are interpolated in its place, and ∇f is the sum
    of the active units' columns of kernel · diag(readout).
    """
    kernel, bias, readout = map(gathered, params)
    s, t = _as_inputs(source, target, source_weights, target_weights)
    points = jnp.concatenate([s.rows, t.rows])
    inner = points.reshape(len(points), -1) @ kernel + bias[None]
    s = s._replace(rows=inner[: len(source)])
    t = t._replace(rows=inner[len(source) :])
    between, weights = _interpolate(s, t, key)
    active = jnp.concatenate([inner, between]) > 0
    squares = _squared_norms(kernel, active * readout[None])
    estimate = (s.mean(jax.nn.relu(s.rows)) - t.mean(jax.nn.relu(t.rows))) @ readout
    return unless_empty(gamma * _penalty(squares, weights) - estimate, s, t)


def _as_inputs(
    source: Array, target: Array, source_weights: ArrayLike | None, target_weights: ArrayLike | None
) -> tuple[Sample, Sample]:
    """Samples that keep their rows' shape and type, which are the critic's business."""
    return as_sample(gathered(source), source_weights), as_sample(gathered(target), target_weights)


def _scores(critic: Critic, points: Array) -> Array:
    scores = gathered(critic(points))
    chex.assert_shape(scores, (len(points),))
    return scores.astype(floating(scores))


def _squared_norms(kernel: Array, rows: Array) -> Array:
    """‖kernel · r‖² for each row r. A narrow kernel's Gram matrix is the shorter way."""
    if 2 * kernel.shape[1] <= min(len(kernel), len(rows)):
        gram = matmul(kernel.T, kernel)
        return jnp.sum(matmul(rows, gram) * rows, axis=1)
    # A column for each point, which saves transposing the kernel and its gradient.
    return jnp.sum((kernel @ rows.T) ** 2, axis=0)


def _penalty(squares: Array, weights: Array | None) -> Array:
    """The mean of (‖∇f‖ − 1)², given each ‖∇f‖². A flat critic gets no gradient, and no NaN."""
    sloped = squares > 0
    norms = jnp.where(sloped, jnp.sqrt(jnp.where(sloped, squares, 1)), 0)
    return jnp.average((norms - 1) ** 2, weights=weights)


def _interpolate(s: Sample, t: Sample, key: Array) -> tuple[Array, Array | None]:
    """A uniform point on the line between each pair of rows; the smaller sample repeats.

    Also the weights of the source's rows, the target's and these points, if they differ.
    """
    count = max(len(s.rows), len(t.rows))
    if s.weights is None and t.weights is None:
        source = jnp.resize(s.rows, (count, *s.rows.shape[1:]))
        target = jnp.resize(t.rows, (count, *t.rows.shape[1:]))
        weights = None
    else:
        source, target, weights = _weighted_pairs(s, t, count)
    fraction = by_row(jax.random.uniform(key, (count,)), source)
    return target + fraction * (source - target), weights


def _weighted_pairs(s: Sample, t: Sample, count: int) -> tuple[Array, Array, Array]:
    """Pairs the rows as if the masked ones were absent. The pairs left over have no weight."""
    index = jnp.arange(count)
    source_order, n = s.order()
    target_order, m = t.order()
    i = source_order[index % n]
    j = target_order[index % m]
    source_weights = s.counts * (n / s.size)
    target_weights = t.counts * (m / t.size)
    between = jnp.where(index < jnp.maximum(n, m), source_weights[i] * target_weights[j], 0)
    return s.rows[i], t.rows[j], jnp.concatenate([source_weights, target_weights, between])
