"""The dual form of the Wasserstein-1 distance, as WDGRL uses it (Shen et al., 2018).

A critic maps a batch to one number a row, shape (n,), and treats each row on its own.
"""

from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp
from jax import Array

from jaxda.losses.samples import EXACT

Critic = Callable[[Array], Array]


def wasserstein_estimate(critic: Critic, source: Array, target: Array) -> Array:
    """mean f(source) − mean f(target), a lower bound on W₁ if f is 1-Lipschitz (Eq. 4)."""
    scores = _scores(critic, jnp.concatenate([source, target]))
    return scores[: len(source)].mean() - scores[len(source) :].mean()


def gradient_penalty(critic: Critic, source: Array, target: Array, key: Array) -> Array:
    """The mean of (‖∇f‖ − 1)² over source, target and random points between them (Eq. 5)."""
    points = jnp.concatenate([source, target, _interpolate(source, target, key)])
    gradients = jax.grad(lambda x: _scores(critic, x).sum())(points)
    return _penalty(jnp.sum(gradients.reshape(len(points), -1) ** 2, axis=1))


def critic_loss(
    critic: Critic, source: Array, target: Array, key: Array, gamma: float | Array
) -> Array:
    """γ · penalty − estimate, which the critic minimises (Eq. 6)."""
    penalty = gradient_penalty(critic, source, target, key)
    return gamma * penalty - wasserstein_estimate(critic, source, target)


def relu_critic_loss(
    weights: tuple[Array, Array, Array],
    source: Array,
    target: Array,
    key: Array,
    gamma: float | Array,
) -> Array:
    """`critic_loss` of f(x) = relu(x · kernel + bias) · readout, with fewer products.

    The pre-activations are affine in x, so they are interpolated in its place, and ∇f is the sum
    of the active units' columns of kernel · diag(readout).
    """
    kernel, bias, readout = weights
    points = jnp.concatenate([source, target])
    inner = points.reshape(len(points), -1) @ kernel + bias[None]
    source, target = inner[: len(source)], inner[len(source) :]
    active = jnp.concatenate([inner, _interpolate(source, target, key)]) > 0
    squares = _squared_norms(kernel, active * readout[None])
    estimate = (jax.nn.relu(source).mean(axis=0) - jax.nn.relu(target).mean(axis=0)) @ readout
    return gamma * _penalty(squares) - estimate


def _squared_norms(kernel: Array, rows: Array) -> Array:
    """‖kernel · r‖² for each row r. A narrow kernel's Gram matrix is the shorter way."""
    if 2 * kernel.shape[1] <= min(len(kernel), len(rows)):
        gram = jnp.matmul(kernel.T, kernel, precision=EXACT)
        return jnp.sum(jnp.matmul(rows, gram, precision=EXACT) * rows, axis=1)
    # A column for each point, which saves transposing the kernel and its gradient.
    return jnp.sum((kernel @ rows.T) ** 2, axis=0)


def _penalty(squares: Array) -> Array:
    """The mean of (‖∇f‖ − 1)², given each ‖∇f‖². A flat critic gets no gradient, and no NaN."""
    sloped = squares > 0
    norms = jnp.where(sloped, jnp.sqrt(jnp.where(sloped, squares, 1)), 0)
    return jnp.mean((norms - 1) ** 2)


def _scores(critic: Critic, points: Array) -> Array:
    scores = critic(points)
    chex.assert_shape(scores, (len(points),))
    return scores


def _interpolate(source: Array, target: Array, key: Array) -> Array:
    """A uniform point on the line between each pair of rows; the smaller sample repeats."""
    shape = (max(len(source), len(target)), *source.shape[1:])
    source, target = jnp.resize(source, shape), jnp.resize(target, shape)
    fraction = jax.random.uniform(key, (shape[0],) + (1,) * (len(shape) - 1))
    return target + fraction * (source - target)
