"""Linear discriminant analysis that follows the target's own clusters, in closed form."""

from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxda.methods.base import static
from jaxda.methods.fields import Limits, Node, Positive, Share, Size

#: It learns from so many target rows. Fewer are padded, so that one compilation serves all.
TARGET_ROWS = 3072
_HOPS = 3
_SINKHORN_STEPS = 10
#: The source's share of the fit falls from a half to this, over the first 60% of the rounds.
_LAST_SOURCE_SHARE = 0.03
_FALLING = 0.6
#: From this width, a few short rows are close to all the others, so angles do better.
_MANY_DIMENSIONS = 32


class _Source(NamedTuple):
    """All that is needed of the source: E[y], E[y xᵀ] and E[x xᵀ], for one-hot labels y."""

    priors: Array
    first_moments: Array
    second_moments: Array


class _Target(NamedTuple):
    """`weights` sum to 1, and are 0 for padding. `neighbours` are row numbers."""

    rows: Array
    weights: Array
    neighbours: Array


class Clusters(Node):
    """Moves a linear classifier from the source's classes onto the target's clusters.

    From another model's probabilities for the target, each round:

    1. smooths them over the target's graph of nearest neighbours, and squares them;
    2. fits class means and one covariance to them and to the source's labels;
    3. predicts the target, with the classes rescaled towards the source's priors (Sinkhorn).

    It suits classes that form separate clusters, and harms where they overlap.

    Attributes:
        balance: how far the source's priors are enforced, from 0 to 1.
        shrinkage: of the covariance, towards a multiple of the identity.
        smoothing: the share of a row's probabilities that comes from its neighbours.
        dimensions: wider rows are projected on this many principal components.
    """

    balance: Annotated[float, Limits(ge=0, le=1)] = 1.0
    shrinkage: Annotated[float, Limits(gt=0, le=1)] = 0.25
    smoothing: Share = 0.8
    temperature: Positive = 2.0
    neighbours: Size = static(10)
    dimensions: Size = static(64)
    rounds: Size = static(20)

    def fit(
        self, source: np.ndarray, labels: np.ndarray, target: np.ndarray, start: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The kernel and the bias of the target's logits.

        Args:
            source, target: (rows, features), each standardised on its own.
            start: (target rows, classes) probabilities.
        """
        basis = _principal_axes(source, target, self.dimensions)
        source, target = source @ basis, target @ basis
        one_hot = np.eye(start.shape[1], dtype=np.float32)[labels]
        moments = one_hot.sum(axis=0), one_hot.T @ source, source.T @ source
        count = len(target)

        def padded(rows: np.ndarray) -> np.ndarray:
            return np.pad(rows, [(0, -count % TARGET_ROWS)] + [(0, 0)] * (rows.ndim - 1))

        # Neighbours beyond a row's own class would draw it out of that.
        nearest = _nearest(target, int(np.clip(count // start.shape[1] // 2, 1, self.neighbours)))
        nearest = nearest[:, np.arange(self.neighbours) % nearest.shape[1]]
        kernel, bias = _follow(
            self,
            _Source(*(jnp.asarray(x / len(source), jnp.float32) for x in moments)),
            _Target(*map(jnp.asarray, map(padded, (target, np.full(count, 1 / count), nearest)))),
            jnp.asarray(padded(start), jnp.float32),
        )
        return basis @ np.asarray(kernel), np.asarray(bias)


@jax.jit
@jax.default_matmul_precision("highest")
def _follow(
    method: Clusters, source: _Source, target: _Target, start: Array
) -> tuple[Array, Array]:
    def one_round(probabilities: Array, source_share: Array) -> tuple[Array, tuple[Array, Array]]:
        soft_labels = _smoothed(probabilities, target.neighbours, method.smoothing) ** 2 + 1e-12
        soft_labels /= soft_labels.sum(axis=1, keepdims=True)
        kernel, bias = _discriminant(source, target, soft_labels, source_share, method.shrinkage)
        kernel = kernel / method.temperature
        bias = bias / method.temperature + jnp.log(source.priors + 1e-12)
        logits = target.rows @ kernel
        bias += method.balance * _sinkhorn(logits + bias[None], target.weights, source.priors)
        return jax.nn.softmax(logits + bias[None]), (kernel, bias)

    progress = np.arange(method.rounds) / method.rounds
    source_shares = np.interp(progress, [0, _FALLING], [0.5, _LAST_SOURCE_SHARE])
    _, models = jax.lax.scan(one_round, start, jnp.asarray(source_shares, start.dtype))
    kernels, biases = models
    return kernels[-1], biases[-1]


def _smoothed(probabilities: Array, neighbours: Array, smoothing: float) -> Array:
    def hop(_: int, spread: Array) -> Array:
        return (1 - smoothing) * probabilities + smoothing * spread[neighbours].mean(axis=1)

    return jax.lax.fori_loop(0, _HOPS, hop, probabilities)


def _discriminant(
    source: _Source, target: _Target, soft_labels: Array, source_share: Array, shrinkage: float
) -> tuple[Array, Array]:
    """The kernel and the bias of each class's Gaussian log density, less what they all share."""

    def mixed(of_source: Array, of_target: Array) -> Array:
        return source_share * of_source + (1 - source_share) * of_target

    weighted = target.weights[:, None] * target.rows
    sizes = mixed(source.priors, target.weights @ soft_labels)[:, None] + 1e-12
    means = mixed(source.first_moments, soft_labels.T @ weighted) / sizes
    within = mixed(source.second_moments, target.rows.T @ weighted) - means.T @ (sizes * means)
    sphere = (jnp.diagonal(within).mean() + 1e-6) * jnp.eye(len(within))
    covariance = (1 - shrinkage) * within + shrinkage * sphere
    kernel = jax.scipy.linalg.solve(covariance, means.T, assume_a="pos")
    return kernel, -jnp.sum(means.T * kernel, axis=0) / 2


def _sinkhorn(logits: Array, weights: Array, priors: Array) -> Array:
    """The bias that brings the mean probabilities towards the priors."""
    probabilities = jax.nn.softmax(logits)

    def step(_: int, factors: Array) -> Array:
        shares = factors * ((weights / (probabilities @ factors)) @ probabilities)
        factors *= (priors + 1e-6) / (shares + 1e-6)
        return jnp.maximum(factors / factors.max(), 1e-30)

    return jnp.log(jax.lax.fori_loop(0, _SINKHORN_STEPS, step, jnp.ones_like(priors)))


def _principal_axes(source: np.ndarray, target: np.ndarray, count: int) -> np.ndarray:
    """(features, count), of both domains together."""
    if source.shape[1] <= count:
        return np.eye(source.shape[1], dtype=np.float32)
    _, axes = np.linalg.eigh(source.T @ source / len(source) + target.T @ target / len(target))
    return axes[:, -count:].astype(np.float32)


def _nearest(rows: np.ndarray, count: int) -> np.ndarray:
    if rows.shape[1] >= _MANY_DIMENSIONS:
        rows = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)
    distances = np.sum(rows**2, axis=1) - 2 * rows @ rows.T  # less each row's own square
    np.fill_diagonal(distances, np.inf)
    return np.argpartition(distances, count - 1, axis=1)[:, :count].astype(np.int32)
