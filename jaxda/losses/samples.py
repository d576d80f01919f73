"""Weighted samples, and the arithmetic on them that the losses share."""

import functools
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import PartitionSpec
from jax.typing import ArrayLike

# Accelerators multiply in reduced precision by default, which differences of products can't bear.
EXACT = jax.lax.Precision.HIGHEST
matmul = functools.partial(jnp.matmul, precision=EXACT)


class Sample(NamedTuple):
    """Rows with weights. A formula for n plain rows holds with `size` in place of n.

    Attributes:
        rows: shape (n, ...). A masked row holds a copy of one that counts, and has no gradient.
        weights: shape (n,), with the sum `size`, or `None` if every row counts once.
        size: how many rows the weights stand for.
        empty: too few rows are left. The other fields then hold harmless stand-ins.
    """

    rows: Array
    weights: Array | None
    size: Any
    empty: Array | bool

    @property
    def counts(self) -> Array:
        """The weights, or ones."""
        if self.weights is None:
            return jnp.ones(len(self.rows), floating(self.rows))
        return self.weights

    def weigh(self, values: Array) -> Array:
        """Each row of `values` times its weight."""
        if self.weights is None:
            return values
        return by_row(self.weights, values) * values

    def mean(self, values: Array) -> Array:
        """The weighted mean of `values` over their first axis."""
        return self.weigh(values).mean(axis=0) * (len(values) / self.size)

    def order(self) -> tuple[Array, Any]:
        """The rows' indices, with the unmasked ones first and in order, and how many those are."""
        if self.weights is None:
            return jnp.arange(len(self.rows)), len(self.rows)
        kept = self.weights != 0
        return jnp.flatnonzero(kept, size=len(kept)), kept.sum()


def as_sample(rows: Array, weights: ArrayLike | None, *, min_rows: int = 1) -> Sample:
    """Masks the rows of weight 0, and scales the weights to the number of rows that they stand for.

    That number is (Σ w)² / Σ w · min(w, 1). For counts it is their sum. For weights of at most 1
    it is Kish's effective sample size, which their scale does not change.
    """
    chex.assert_axis_dimension_gteq(rows, 0, min_rows)
    if weights is None:
        return Sample(rows, None, len(rows), False)
    for known in known_values(weights):
        if not np.all(np.isfinite(known) & (known >= 0)):
            raise ValueError(f"Weights must be finite and at least 0, got {known}.")
    weights = gathered(weights).astype(floating(rows))
    chex.assert_shape(weights, (len(rows),))
    kept = weights != 0
    # A traced weight can't raise an error, so a negative one shows as NaN.
    weights = jnp.where(weights < 0, jnp.nan, weights)
    weights = _as_counts(jnp.where(kept, weights, 0))
    # Anything clearly above min_rows − 1 will do, since the formulas divide by the excess.
    empty = weights.sum() < min_rows - 1 + 1e-3
    weights = jnp.where(empty, 1, weights)
    # A copy keeps the rows' centre and range, and is an input that any critic accepts.
    stand_in = jax.lax.stop_gradient(rows[jnp.argmax(kept)][None])
    stand_in = jnp.where(empty, jnp.zeros_like(stand_in), stand_in)
    rows = jnp.where(by_row(kept & ~empty, rows), rows, stand_in)
    return Sample(rows, weights, weights.sum(), empty)


def _as_counts(weights: Array) -> Array:
    """w · Σ w / Σ w · min(w, 1), with no underflow, and exactly w for whole numbers."""
    largest = jax.lax.stop_gradient(weights.max())
    relative = jnp.where(largest == 0, 1, weights) / jnp.where(largest == 0, 1, largest)
    unit = jnp.sum(relative * jnp.minimum(weights, 1)) / relative.sum()
    return weights / jnp.where(largest == 0, 1, unit)


def as_samples(
    source: Array,
    target: Array,
    source_weights: ArrayLike | None,
    target_weights: ArrayLike | None,
    *,
    min_rows: int = 1,
) -> tuple[Sample, Sample]:
    """Two samples whose rows are floating-point vectors of one width."""
    source, target = gathered(source), gathered(target)
    chex.assert_equal(source.shape[1:], target.shape[1:])
    dtype = floating(source, target)

    def flat(rows: Array, weights: ArrayLike | None) -> Sample:
        chex.assert_axis_dimension_gteq(rows, 0, min_rows)
        return as_sample(rows.reshape(len(rows), -1).astype(dtype), weights, min_rows=min_rows)

    return flat(source, source_weights), flat(target, target_weights)


def unless_empty(value: Array, *samples: Sample) -> Array:
    """The value, or 0 if masks leave one of the samples too few rows."""
    for sample in samples:
        if sample.weights is not None:
            value = jnp.where(sample.empty, 0, value)
    return value


def gathered(x: Any) -> Array:
    """The whole array on each device, if its type says that it is split over a mesh's axes."""
    x = jnp.asarray(x)
    sharding = jax.typeof(x).sharding
    if not any(sharding.spec):
        return x
    return jax.sharding.reshard(x, sharding.update(spec=PartitionSpec()))


def varying_alike(arrays: Any) -> Any:
    """The arrays, each typed under `shard_map` as varying along every axis that any of them does.

    A loop's state must keep its type, and a custom derivative must have that of its value.
    """
    varying = frozenset().union(*map(_varying_axes, jax.tree.leaves(arrays)))

    def cast(x: Array) -> Array:
        return jax.lax.pcast(x, tuple(varying - _varying_axes(x)), to="varying")

    return jax.tree.map(cast, arrays)


def _varying_axes(x: Array) -> frozenset[Any]:
    return jax.typeof(x).manual_axis_type.varying


def positive(name: str, values: Any, dtype: Any) -> Array:
    """The values as an array. One that is not positive is an error, or NaN if it is traced."""
    for known in known_values(values):
        if not np.all(known > 0):
            raise ValueError(f"{name} must be positive, got {known}.")
    values = gathered(jnp.asarray(values, dtype))
    return jnp.where(values > 0, values, jnp.nan)


def known_values(values: Any) -> list[np.ndarray]:
    """The parts of `values` that are not traced."""
    return [np.asarray(x) for x in jax.tree.leaves(values) if not isinstance(x, jax.core.Tracer)]


def floating(*arrays: Array) -> Any:
    """The type in which a loss is computed: float32, or the arrays' if that is wider."""
    return jnp.result_type(*arrays, jnp.float32)


def by_row(column: Array, like: Array) -> Array:
    """A value for each row, shaped to broadcast against `like`."""
    return jnp.expand_dims(column, range(1, like.ndim))


def safe_sqrt(x: Array) -> Array:
    """The square root, with the derivative 0 at 0."""
    return jnp.where(x == 0, 0, jnp.sqrt(jnp.where(x == 0, 1, x)))


def centred(points: Array) -> Array:
    """Keeps ‖x‖² + ‖y‖² − 2x·y from cancelling when the points are far from the origin."""
    return points - jax.lax.stop_gradient(points.mean(axis=0, keepdims=True))


def squared_distances(points: Array) -> Array:
    """‖xᵢ − xⱼ‖² for all pairs of rows, and exactly 0 between equal ones."""
    points = centred(points)
    gram = matmul(points, points.T)
    return distances_from_products(gram, jnp.diagonal(gram), jnp.diagonal(gram))


def cross_distances(x: Array, y: Array) -> Array:
    """‖xᵢ − yⱼ‖² for all pairs of a row of each. The rows should lie around the origin."""
    return distances_from_products(matmul(x, y.T), jnp.sum(x**2, axis=1), jnp.sum(y**2, axis=1))


def distances_from_products(products: Array, row_norms: Array, column_norms: Array) -> Array:
    """‖xᵢ − yⱼ‖², given xᵢ·yⱼ and the squared norms."""
    norms = row_norms[:, None] + column_norms[None, :]
    distances = norms - 2 * products
    # A narrow kernel would magnify what is only rounding.
    return jnp.where(distances <= 4 * jnp.finfo(products.dtype).eps * norms, 0, distances)


def order_statistics(values: Array, ranks: Array, counts: Array | None = None) -> Array:
    """`jnp.sort(jnp.repeat(values, counts))[ranks]` for non-negative values, with no slow sort.

    Non-negative floats are ordered as their bit patterns are, so each bit is found by a count.
    """
    width = jnp.finfo(values.dtype).bits
    integer = jnp.dtype(f"int{width}")
    bits = jax.lax.bitcast_convert_type(values, integer)

    def settle(index: Array, found: Array) -> Array:
        trial = found | (jnp.ones((), integer) << (width - 2 - index).astype(integer))
        below = bits[None, :] < trial[:, None]
        if counts is not None:
            below = jnp.where(below, counts[None, :], 0)
        return jnp.where(below.sum(axis=1) <= ranks, trial, found)

    found = jax.lax.fori_loop(0, width - 1, settle, jnp.zeros_like(bits, shape=ranks.shape))
    return jax.lax.bitcast_convert_type(found, values.dtype)
