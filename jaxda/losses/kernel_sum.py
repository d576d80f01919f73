"""A weighted sum of Gaussian kernels over all pairs of rows, in memory linear in the rows.

The kernel matrix is symmetric, so only the tiles on and above its diagonal are visited. Each yields
its share of the value and of the gradient at once, which leaves nothing to store for later.
"""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_derivatives import SymbolicZero

from jaxda.losses.samples import EXACT, centred, distances_from_products

_matmul = functools.partial(jnp.matmul, precision=EXACT)


class Tiling(NamedTuple):
    """The most rows in a tile, and how many kernels are computed or skipped together."""

    rows: int
    kernels: int


CPU = Tiling(rows=256, kernels=4)  # a tile stays in one core's cache
ACCELERATOR = Tiling(rows=4096, kernels=64)  # a branch would wait for the host


def kernel_sum(
    points: Array, left: Array, right: Array, widths: Array, tiling: Tiling | None = None
) -> Array:
    """Σᵢⱼ wᵢⱼ Σ_b exp(−‖xᵢ − xⱼ‖² / b), for constant, symmetric weights w = left · rightᵀ."""
    tiling = tiling or (CPU if jax.default_backend() == "cpu" else ACCELERATOR)
    # In order, kernels that underflow together share a group.
    return _sum(tiling, centred(points), jnp.sort(1 / widths), left, right)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
@functools.partial(jax.jit, static_argnums=0)  # drops the unused gradients
def _sum(tiling: Tiling, points: Array, rates: Array, left: Array, right: Array) -> Array:
    return _sum_and_gradients(tiling, points, rates, left, right)[0]


@functools.partial(_sum.defjvp, symbolic_zeros=True)
def _sum_jvp(tiling: Tiling, primals: Any, tangents: Any) -> tuple[Array, Array]:
    value, *gradients = _sum_and_gradients(tiling, *primals)
    pairs = zip(gradients, tangents[:2], strict=True)
    changes = (jnp.sum(gradient * t) for gradient, t in pairs if not isinstance(t, SymbolicZero))
    return value, sum(changes, jnp.zeros_like(value))


@functools.partial(jax.jit, static_argnums=0)
def _sum_and_gradients(
    tiling: Tiling, points: Array, rates: Array, left: Array, right: Array
) -> tuple[Array, Array, Array]:
    """The sum, and its gradients by the points and by the rates 1 / b.

    With sᵢⱼ = −wᵢⱼ k′(dᵢⱼ), the gradient at xᵢ is 4 (Σⱼ sᵢⱼ xⱼ − xᵢ Σⱼ sᵢⱼ).
    """
    x, left, right = (_split(rows, tiling.rows) for rows in (points, left, right))
    tile = jax.jit(functools.partial(_tile, rates=rates, group=tiling.kernels))

    def on_diagonal(i: Array) -> Any:
        products = _matmul(x[i], x[i].T)
        # Rounded as the products are, so that equal rows cancel.
        norms = products[jnp.diag_indices_from(products)]
        slopes, sums = tile(products, norms, norms, _matmul(left[i], right[i].T))
        return norms, (_matmul(slopes, x[i]), slopes.sum(axis=1)), sums

    def above_diagonal(totals: Any, at: Any) -> Any:
        (pulls, masses), (i, j) = totals, at
        slopes, sums = tile(_matmul(x[i], x[j].T), norms[i], norms[j], _matmul(left[i], right[j].T))
        pulls = pulls.at[i].add(_matmul(slopes, x[j])).at[j].add(_matmul(slopes.T, x[i]))
        masses = masses.at[i].add(slopes.sum(axis=1)).at[j].add(slopes.sum(axis=0))
        return (pulls, masses), sums

    norms, totals, sums = jax.lax.map(on_diagonal, jnp.arange(len(x)))
    if len(x) > 1:
        totals, above = jax.lax.scan(above_diagonal, totals, np.triu_indices(len(x), 1))
        sums = jax.tree.map(lambda on, off: jnp.concatenate([on, 2 * off]), sums, above)
    (pulls, masses), (values, by_rates) = totals, sums
    by_points = 4 * (pulls - masses[:, :, None] * x).reshape(-1, x.shape[2])[: len(points)]
    return values.sum(), by_points, by_rates.sum(axis=0)


def _split(rows: Array, most: int) -> Array:
    """Tiles of one size. The rows that fill the last are zeros, and so have no weight."""
    count = math.ceil(len(rows) / most)
    return jnp.pad(rows, ((0, -len(rows) % count), (0, 0))).reshape(count, -1, rows.shape[1])


def _tile(
    products: Array, row_norms: Array, column_norms: Array, weights: Array, rates: Array, group: int
) -> tuple[Array, tuple[Array, Array]]:
    """One tile's slopes s, its sum, and that sum's gradient by the rates."""
    distances = distances_from_products(products, row_norms, column_norms)
    kernel, slope, by_rates = _live_gaussians(distances, weights, rates, group)
    # Between equal rows even a skipped kernel is 1, and a slope would only magnify rounding.
    equal = distances == 0
    value = jnp.sum(weights * jnp.where(equal, len(rates), kernel))
    return jnp.where(equal, 0, weights * slope), (value, by_rates)


def _live_gaussians(distances: Array, weights: Array, rates: Array, group: int) -> Any:
    """`_gaussians`, less each group of kernels that underflows at all the distances above 0."""
    if len(rates) <= group:
        return _gaussians(distances, weights, rates, jnp.ones_like(rates))
    nearest = jnp.min(distances, where=distances != 0, initial=jnp.inf)
    underflow = -math.log(jnp.finfo(distances.dtype).tiny)

    def add_if_live(sums: tuple[Array, Array], members: tuple[Array, ...]) -> Any:
        def add() -> Any:
            kernel, slope, by_rates = _gaussians(distances, weights, *members)
            return (sums[0] + kernel, sums[1] + slope), by_rates

        dead = jnp.all(members[0] * nearest > underflow)
        return jax.lax.cond(dead, lambda: (sums, jnp.zeros_like(nearest, shape=group)), add)

    padding = (0, -len(rates) % group)
    groups = jnp.pad(rates, padding, "edge"), jnp.pad(jnp.ones_like(rates), padding)
    start = (jnp.zeros_like(distances),) * 2
    sums, by_rates = jax.lax.scan(add_if_live, start, tuple(x.reshape(-1, group) for x in groups))
    return *sums, by_rates.ravel()[: len(rates)]


def _gaussians(distances: Array, weights: Array, rates: Array, heights: Array) -> Any:
    """k(d) = Σ height · exp(−rate · d), then −k′(d), then the gradient of Σ w k by the rates."""
    terms = [h * jnp.exp(-rate * distances) for rate, h in zip(rates, heights, strict=True)]
    slope = sum(rate * term for rate, term in zip(rates, terms, strict=True))
    return sum(terms), slope, jnp.stack([-jnp.sum(weights * distances * term) for term in terms])
