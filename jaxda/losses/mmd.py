"""The squared maximum mean discrepancy: its estimators, and a test (Gretton et al., 2012).

The kernel is a sum of Gaussians, k(x, y) = Σ_b exp(−‖x − y‖² / b), over `bandwidths`.

`source` and `target` have shapes (n, ...) and (m, ...). Their weights have shapes (n,) and (m,),
and 0 masks a row.
"""

from collections.abc import Sequence
from typing import Any

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxda.losses.kernel_sum import kernel_sum
from jaxda.losses.samples import (
    Sample,
    as_samples,
    gathered,
    order_statistics,
    positive,
    squared_distances,
    unless_empty,
)

Bandwidths = Array | Sequence[float] | float


def mmd2(
    source: Array,
    target: Array,
    bandwidths: Bandwidths,
    *,
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
) -> Array:
    """The biased estimate, mean k(s, s′) + mean k(t, t′) − 2 mean k(s, t). Never negative."""
    return joint_mmd2(
        [source],
        [target],
        [bandwidths],
        source_weights=source_weights,
        target_weights=target_weights,
    )


def joint_mmd2(
    source: Sequence[Array],
    target: Sequence[Array],
    bandwidths: Sequence[Bandwidths],
    *,
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
) -> Array:
    """`mmd2` between the joint distributions of several layers (Long et al., 2017).

    The kernel is the product of the layers' own, Π_l k_l(x_l, y_l).

    Args:
        source, target: lists with an array for each layer, of shapes (n, ...) and (m, ...).
        bandwidths: a list with each layer's bandwidths.
    """
    if not isinstance(source, Sequence) or not isinstance(target, Sequence):
        raise TypeError("joint_mmd2 takes a list of layers for each domain, not one array.")
    if not 0 < len(source) == len(target) == len(bandwidths):
        raise ValueError(
            "source, target and bandwidths need an entry for each layer, "
            f"but have {len(source)}, {len(target)} and {len(bandwidths)}."
        )
    chex.assert_equal_shape_prefix(source, 1)
    chex.assert_equal_shape_prefix(target, 1)
    pairs = zip(source, target, strict=True)
    samples = [as_samples(*pair, source_weights, target_weights) for pair in pairs]
    layers = [_pooled(*pair) for pair in samples]
    widths = [_widths(b, x) for b, x in zip(bandwidths, layers, strict=True)]
    s, t = samples[0]
    total = kernel_sum(layers, *_block_weights(s, t, s.size**2, t.size**2), widths)
    return unless_empty(jnp.maximum(total, 0), s, t)


def unbiased_mmd2(
    source: Array,
    target: Array,
    bandwidths: Bandwidths,
    *,
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
) -> Array:
    """The unbiased estimate, which leaves out each k(x, x), and so may be negative.

    A weight above 1 counts as copies of a row, which do meet each other. Scale importance weights
    to at most 1.
    """
    s, t = as_samples(source, target, source_weights, target_weights, min_rows=2)
    n, m = s.size, t.size
    widths = _widths(bandwidths, s.rows)
    total = kernel_sum([_pooled(s, t)], *_block_weights(s, t, n * (n - 1), m * (m - 1)), [widths])
    diagonals = len(widths) * (1 / (n - 1) + 1 / (m - 1))
    return unless_empty(total - diagonals, s, t)


def linear_mmd2(
    source: Array,
    target: Array,
    bandwidths: Bandwidths,
    *,
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
) -> Array:
    """The linear-time estimate: the mean of k(s, s′) + k(t, t′) − k(s, t′) − k(s′, t).

    Consecutive unmasked rows make the pairs (s, s′) and (t, t′); rows without a partner are left
    out. The cross terms never join rows of one index, so samples aligned row by row cause no bias.
    In each of the four terms, a pair has the product of its rows' weights.
    """
    s, t = as_samples(source, target, source_weights, target_weights, min_rows=2)
    end = min(len(s.rows), len(t.rows)) // 2 * 2
    widths = _widths(bandwidths, s.rows)

    def in_pairs(x: Array) -> Array:
        return x[:end].reshape(-1, 2, *x.shape[1:])

    def kernels(source: Array, target: Array) -> Array:
        distances = _pair_distances(in_pairs(source), in_pairs(target))
        return jnp.exp(-distances[None] / widths[:, None, None]).sum(axis=0)

    if s.weights is None and t.weights is None:
        k = kernels(s.rows, t.rows)
        return jnp.mean(k[0] + k[1] - k[2] - k[3])
    i, n = s.order()
    j, m = t.order()
    pairs = jnp.minimum(n, m) // 2
    weights = jnp.stack([a * b for a, b in _ends(in_pairs(s.counts[i]), in_pairs(t.counts[j]))])
    weights = jnp.where(jnp.arange(end // 2)[None] < jnp.maximum(pairs, 1), weights, 0)
    k = jnp.average(kernels(s.rows[i], t.rows[j]), axis=1, weights=weights)
    return unless_empty(jnp.where(pairs == 0, 0, k[0] + k[1] - k[2] - k[3]), s, t)


def _ends(s: Array, t: Array) -> list[tuple[Array, Array]]:
    """(s, s′), (t, t′), (s, t′) and (s′, t), from arrays of shape (pairs, 2, ...)."""
    return [(s[:, 0], s[:, 1]), (t[:, 0], t[:, 1]), (s[:, 0], t[:, 1]), (s[:, 1], t[:, 0])]


@jax.custom_jvp
def _pair_distances(s: Array, t: Array) -> Array:
    """The squared distances between the `_ends`, in one pass over both samples."""
    squares = [(x - y) ** 2 for x, y in _ends(s, t)]
    zeros = [jnp.zeros((), s.dtype)] * 4
    return jnp.stack(jax.lax.reduce(squares, zeros, lambda a, b: [*map(jnp.add, a, b)], (1,)))


@_pair_distances.defjvp
def _pair_distances_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    """It leaves the tangents whole, so that its transpose writes each gradient once."""
    s, t = primals
    ds, dt = tangents

    def along(x: Array, other: Array, change: Array) -> Array:
        return 2 * jnp.sum((x - other[:, ::-1]) * change, axis=2).T

    across = along(s, t, ds) + along(t, s, dt)[::-1]
    within = jnp.stack([along(s, s, ds).sum(axis=0), along(t, t, dt).sum(axis=0)])
    return _pair_distances(s, t), jnp.concatenate([within, across])


def class_conditional_mmd2(
    source: Array,
    target: Array,
    source_labels: Array,
    target_labels: Array,
    bandwidths: Bandwidths,
    num_classes: int,
    *,
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
) -> Array:
    """The mean of `mmd2` within each class (Li et al., 2018, Eq. 10).

    The labels are class numbers, of shapes (n,) and (m,). A class absent from either sample is left
    out, and the result is 0 if all are.

    The target's may instead be probabilities, of shape (m, num_classes). A row then counts in each
    class by its probability, and a class with less than one row in all counts by that much.
    """
    is_soft = jnp.ndim(target_labels) == 2
    chex.assert_shape(source_labels, (len(source),))
    chex.assert_shape(target_labels, (len(target), num_classes) if is_soft else (len(target),))
    s, t = as_samples(source, target, source_weights, target_weights)
    points = _pooled(s, t)
    in_source = s.weigh(jax.nn.one_hot(gathered(source_labels), num_classes, dtype=points.dtype))
    in_target = gathered(target_labels)
    if not is_soft:
        in_target = jax.nn.one_hot(in_target, num_classes)
    in_target = t.weigh(in_target.astype(points.dtype))
    shared = in_source.any(axis=0) & (in_target.sum(axis=0) > 1e-20)
    presence = shared * jnp.minimum(in_target.sum(axis=0), 1) if is_soft else shared

    def averaging(members: Array) -> Array:
        return shared[None] * members / jnp.where(shared, members.sum(axis=0), 1)[None]

    weights = jnp.concatenate([averaging(in_source), -averaging(in_target)])
    total = kernel_sum([points], presence[None] * weights, weights, [_widths(bandwidths, points)])
    return unless_empty(jnp.maximum(total, 0) / jnp.maximum(presence.sum(), 1), s, t)


def median_bandwidth(
    source: Array,
    target: Array,
    *,
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
) -> Array:
    """The median squared distance between the pooled rows, at least 1e-6, with no gradient."""
    s, t = as_samples(source, target, source_weights, target_weights)
    distances = jax.lax.stop_gradient(squared_distances(_pooled(s, t))).ravel()
    # The diagonal's zeros sort first; every pair follows twice.
    size = s.size + t.size
    if s.weights is None and t.weights is None:
        middle = size * (size + 1) // 2
        median = order_statistics(distances, jnp.array([middle - 1, middle])).mean()
    else:
        counts = jax.lax.stop_gradient(jnp.concatenate([s.counts, t.counts]))
        # Half a pair to either side of the middle, where no rounding of the counts moves a rank.
        ranks = jax.lax.stop_gradient(size * (size + 1) / 2) + jnp.array([-0.5, 0.5])
        median = order_statistics(distances, ranks, jnp.outer(counts, counts).ravel()).mean()
    return jnp.maximum(unless_empty(median, s, t), 1e-6)


def mmd_test(
    source: Array,
    target: Array,
    key: Array,
    bandwidths: Bandwidths | None = None,
    *,
    permutations: int = 999,
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
) -> Array:
    """The p-value of a permutation test that both samples come from one distribution.

    The pooled rows are dealt at random into two samples of the same sizes, `permutations` times:

        p = (1 + the number of deals whose `mmd2` is at least the samples') / (1 + permutations).

    If the rows are independent and of one distribution, p ≤ α has a probability of at most α.

    Rows of unequal weight are not exchangeable. So each is first kept with the probability
    w / max w, which leaves a plain sample of the weighted distribution. If a sample is all masked,
    p is 1.

    Args:
        bandwidths: by default, `median_bandwidth`.
    """
    if permutations < 1:
        raise ValueError(f"permutations must be at least 1, got {permutations}.")
    s, t = as_samples(source, target, source_weights, target_weights)
    source_key, target_key, deal_key = jax.random.split(key, 3)
    source_weights = _thinned(s, source_key)
    target_weights = _thinned(t, target_key)
    if bandwidths is None:
        bandwidths = median_bandwidth(
            s.rows, t.rows, source_weights=source_weights, target_weights=target_weights
        )
    widths = _widths(bandwidths, s.rows)
    in_source = s.counts if source_weights is None else source_weights
    in_target = t.counts if target_weights is None else target_weights
    n, m = in_source.sum(), in_target.sum()
    kept = jnp.concatenate([in_source, in_target])
    observed = jnp.arange(len(kept)) < len(in_source)
    deals = jnp.column_stack([observed, _deal(deal_key, kept, n, permutations)])
    # A deal's statistic is zᵀKz for its column z of signs, and the gradient by `left` is K · right.
    signs = kept[:, None] * jnp.where(deals, 1 / n, -1 / m)
    products = jax.grad(kernel_sum, 1)([_pooled(s, t)], signs, signs, [widths])
    statistics = jnp.sum(signs * products, axis=0)
    # Deals that tie with the samples must count, whichever way their sums were rounded.
    rounding = 16 * jnp.finfo(signs.dtype).eps * len(widths) * jnp.sqrt(1 / n + 1 / m)
    p = jnp.mean(statistics >= statistics[0] - rounding, dtype=signs.dtype)
    p = jnp.where(jnp.isnan(statistics[0] + s.size + t.size), jnp.nan, p)
    return jnp.where(s.empty | t.empty, 1, p)


def _thinned(sample: Sample, key: Array) -> Array | None:
    """A mask that keeps each row with a probability in proportion to its weight."""
    if sample.weights is None:
        return None
    weights = sample.weights
    draws = _draws(key, weights != 0, ())
    return (draws * weights.max() < weights).astype(weights.dtype)


def _deal(key: Array, kept: Array, size: Array, deals: int) -> Array:
    """Uniform subsets of `size` kept rows, as booleans of shape (rows, deals).

    Each row is taken with the probability (rows still wanted) / (rows still to come), which needs
    no sort.
    """

    def take(wanted: Array, row: Any) -> tuple[Array, Array]:
        draws, is_kept, to_come = row
        taken = is_kept & (draws * to_come < wanted)
        return wanted - taken, taken

    draws = _draws(key, kept != 0, (deals,))
    to_come = jax.lax.cumsum(kept, reverse=True)
    wanted = size + jnp.zeros_like(draws[0])
    return jax.lax.scan(take, wanted, (draws, kept != 0, to_come))[1]


def _draws(key: Array, kept: Array, shape: tuple[int, ...]) -> Array:
    """Uniform numbers for each row. The kept rows get those that they would get on their own."""
    return jax.random.uniform(key, (len(kept), *shape), jnp.float32)[jnp.cumsum(kept) - 1]


def _pooled(s: Sample, t: Sample) -> Array:
    return jnp.concatenate([s.rows, t.rows])


def _widths(bandwidths: Bandwidths, points: Array) -> Array:
    widths = jnp.atleast_1d(positive("bandwidths", bandwidths, points.dtype))
    chex.assert_rank(widths, 1)
    chex.assert_axis_dimension_gt(widths, 0, 0)
    return widths


def _block_weights(
    s: Sample, t: Sample, source_pairs: Any, target_pairs: Any
) -> tuple[Array, Array]:
    """The factors of Σ k(s, s′) / source_pairs + Σ k(t, t′) / target_pairs − 2 mean k(s, t)."""
    between = -1 / (s.size * t.size)
    counts = jnp.concatenate([s.counts, t.counts])[:, None]
    in_source = (jnp.arange(len(counts)) < len(s.rows))[:, None]

    def by_domain(of_source: list[Any], of_target: list[Any]) -> Array:
        rows = jnp.array([of_source, of_target], counts.dtype)
        return counts * jnp.where(in_source, rows[:1], rows[1:])

    left = by_domain([1 / source_pairs, between], [between, 1 / target_pairs])
    return left, by_domain([1, 0], [0, 1])
