"""A weighted sum of a kernel over all pairs of rows, in memory linear in the rows.

A row has a part in each of several layers, and the kernel is the product of one for each layer:

    k(x, y) = Π_layers Σ_b exp(−‖x − y‖² / b).

The kernel matrix is symmetric, so only the tiles on and above its diagonal are visited. Each yields
its share of the value and of the gradient at once, which leaves nothing to store for later.
"""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_derivatives import SymbolicZero

from jaxda.losses.samples import centred, distances_from_products, matmul, varying_alike


class Tiling(NamedTuple):
    """The most rows in a tile, and how many kernels are computed or skipped together."""

    rows: int
    kernels: int


CPU = Tiling(rows=256, kernels=4)  # a tile stays in one core's cache
ACCELERATOR = Tiling(rows=4096, kernels=64)  # a branch would wait for the host


class _Operands(NamedTuple):
    """What the sum depends on, or its gradient by each. A rate is 1 / b."""

    layers: list[Array]
    rates: list[Array]
    left: Array
    right: Array


def kernel_sum(
    layers: Sequence[Array],
    left: Array,
    right: Array,
    widths: Sequence[Array],
    tiling: Tiling | None = None,
) -> Array:
    """Σᵢⱼ wᵢⱼ k(xᵢ, xⱼ), for symmetric weights w = left · rightᵀ.

    Args:
        layers: for each layer, the rows' parts, of shape (n, features).
        left, right: shape (n, rank).
        widths: for each layer, its values of b.
    """
    tiling = tiling or (CPU if jax.default_backend() == "cpu" else ACCELERATOR)
    if len(layers) > 1:  # a few kernels a layer are usual, and one fused pass serves them best
        tiling = tiling._replace(kernels=ACCELERATOR.kernels)
    # In order, kernels that underflow together share a group.
    rates = [jnp.sort(1 / b) for b in widths]
    operands = _Operands([centred(x) for x in layers], rates, left, right)
    return _sum(tiling, varying_alike(operands))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _sum(tiling: Tiling, operands: _Operands) -> Array:
    return _sum_and_chosen_gradients(tiling, (), operands)[0]


@functools.partial(_sum.defjvp, symbolic_zeros=True)
def _sum_jvp(tiling: Tiling, primals: Any, tangents: Any) -> tuple[Array, Array]:
    tangents = jax.tree.leaves(tangents)
    chosen = tuple(i for i, t in enumerate(tangents) if not isinstance(t, SymbolicZero))
    value, gradients = _sum_and_chosen_gradients(tiling, chosen, *primals)
    changes = (jnp.sum(g * tangents[i]) for i, g in zip(chosen, gradients, strict=True))
    return value, sum(changes, jnp.zeros_like(value))


@functools.partial(jax.jit, static_argnums=(0, 1))  # drops the work for the other gradients
def _sum_and_chosen_gradients(
    tiling: Tiling, chosen: tuple[int, ...], operands: _Operands
) -> tuple[Array, list[Array]]:
    value, gradients = _sum_and_gradients(tiling, operands)
    leaves = jax.tree.leaves(gradients)
    return value, [leaves[i] for i in chosen]


def _sum_and_gradients(tiling: Tiling, operands: _Operands) -> tuple[Array, _Operands]:
    """The sum, and its gradients.

    With the slopes sᵢⱼ = −wᵢⱼ ∂k/∂dᵢⱼ of a layer's squared distances d, the gradient at xᵢ is
    4 (Σⱼ sᵢⱼ xⱼ − xᵢ Σⱼ sᵢⱼ). That by `left` is K · right, and that by `right` is K · left.
    """
    layers = [_split(x, tiling.rows) for x in operands.layers]
    left = _split(operands.left, tiling.rows)
    right = _split(operands.right, tiling.rows)
    tile = jax.jit(functools.partial(_tile, rates=operands.rates, group=tiling.kernels))

    def row_sums(kernel: Array, slopes: list[Array], j: Array) -> Any:
        """What the rows of a tile gain from its columns, which are the j-th part of the rows."""
        pulls = [matmul(s, x[j]) for s, x in zip(slopes, layers, strict=True)]
        masses = [s.sum(axis=1) for s in slopes]
        return pulls, masses, matmul(kernel, right[j]), matmul(kernel, left[j])

    def on_diagonal(i: Array) -> Any:
        products = [matmul(x[i], x[i].T) for x in layers]
        # Rounded as the products are, so that equal rows cancel.
        norms = [p[jnp.diag_indices_from(p)] for p in products]
        kernel, slopes, sums = tile(products, norms, norms, matmul(left[i], right[i].T))
        return norms, row_sums(kernel, slopes, i), sums

    def above_diagonal(totals: Any, at: Any) -> Any:
        i, j = at
        products = [matmul(x[i], x[j].T) for x in layers]
        weights = matmul(left[i], right[j].T)
        kernel, slopes, sums = tile(products, [n[i] for n in norms], [n[j] for n in norms], weights)
        rows = row_sums(kernel, slopes, j)
        columns = row_sums(kernel.T, [s.T for s in slopes], i)
        return jax.tree.map(
            lambda x, r, c: x.at[i].add(r).at[j].add(c), totals, rows, columns
        ), sums

    def joined(tiles: Array) -> Array:
        return tiles.reshape(-1, tiles.shape[2])[: len(operands.left)]

    norms, totals, sums = jax.lax.map(on_diagonal, jnp.arange(len(left)))
    if len(left) > 1:
        totals, above = jax.lax.scan(above_diagonal, totals, np.triu_indices(len(left), 1))
        sums = jax.tree.map(lambda on, off: jnp.concatenate([on, 2 * off]), sums, above)
    pulls, masses, by_left, by_right = totals
    value, by_rates = jax.tree.map(lambda x: x.sum(axis=0), sums)
    parts = zip(pulls, masses, layers, strict=True)
    by_layers = [4 * joined(pull - mass[:, :, None] * x) for pull, mass, x in parts]
    return value, _Operands(by_layers, by_rates, joined(by_left), joined(by_right))


def _split(rows: Array, most: int) -> Array:
    """Tiles of one size. The rows that fill the last are zeros, and so have no weight."""
    count = math.ceil(len(rows) / most)
    return jnp.pad(rows, ((0, -len(rows) % count), (0, 0))).reshape(count, -1, rows.shape[1])


def _tile(
    products: list[Array],
    row_norms: list[Array],
    column_norms: list[Array],
    weights: Array,
    rates: list[Array],
    group: int,
) -> tuple[Array, list[Array], Any]:
    """One tile's kernel, each layer's slopes, and the tile's sum with its gradient by the rates."""
    distances = list(map(distances_from_products, products, row_norms, column_norms))
    layers = list(zip(distances, rates, strict=True))
    factors = [_factor(d, weights, r, group) for d, r in layers]
    kernels, derivatives, by_rates = map(list, zip(*factors, strict=True))
    slopes = []
    for index, (d, r) in enumerate(layers):
        # By the product rule, the other layers' kernels act as weights.
        others = kernels[:index] + kernels[index + 1 :]
        held = functools.reduce(operator.mul, others, weights)
        # Between equal rows a slope would only magnify rounding.
        slopes.append(jnp.where(d == 0, 0, held * derivatives[index]))
        if others:
            by_rates[index] = _factor(d, held, r, group)[2]
    kernel = functools.reduce(operator.mul, kernels)
    return kernel, slopes, (jnp.sum(weights * kernel), by_rates)


def _factor(distances: Array, weights: Array, rates: Array, group: int) -> Any:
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
    kernel, slope = sums
    # Between equal rows even a skipped kernel is 1.
    return jnp.where(distances == 0, len(rates), kernel), slope, by_rates.ravel()[: len(rates)]


def _gaussians(distances: Array, weights: Array, rates: Array, heights: Array) -> Any:
    """k(d) = Σ height · exp(−rate · d), then −k′(d), then the gradient of Σ w k by the rates."""
    terms = [h * jnp.exp(-rate * distances) for rate, h in zip(rates, heights, strict=True)]
    slope = sum(rate * term for rate, term in zip(rates, terms, strict=True))
    return sum(terms), slope, jnp.stack([-jnp.sum(weights * distances * term) for term in terms])
