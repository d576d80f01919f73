"""Entropic optimal transport, and the Sinkhorn divergence.

For weights a and b that each sum to 1, and the costs C between their rows,

    OT_ε(a, b) = min over the plans P with the margins a and b of ⟨P, C⟩ + ε KL(P ‖ a ⊗ b).

The best plan is Pᵢⱼ = aᵢ bⱼ exp((fᵢ + gⱼ − Cᵢⱼ) / ε) for potentials f and g, and then
OT_ε = ⟨a, f⟩ + ⟨b, g⟩. Its gradients by C, a and b are P, f and g, so none passes through the
iterations. The solvers take the costs in units of ε.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxda.losses.samples import (
    as_samples,
    cross_distances,
    matmul,
    positive,
    squared_distances,
    unless_empty,
    varying_alike,
)

_RELATIVE_EPSILON = 0.05
_EASY_SPREAD = 32.0  # a mean cost, in units of ε, at which the iterations converge from any start
_COOLING = 0.25
_COARSE_ITERATIONS = 150
_PLAIN_ITERATIONS = 8
_MOST_OVERSHOOT = 0.9
_LARGEST_SCALING = 1e10  # two of them still leave an entry that has underflowed negligible
_LEAST_WEIGHT = 1e-20  # it keeps a masked row's potential finite


class Transport(NamedTuple):
    """The potentials, of shapes (n,) and (m,), and the plan, as rows · kernel · columns."""

    f: Array
    g: Array
    rows: Array
    kernel: Array
    columns: Array

    @property
    def plan(self) -> Array:
        return self.rows[:, None] * self.kernel * self.columns[None, :]


def sinkhorn(
    source: Array,
    target: Array,
    epsilon: float | Array | None = None,
    *,
    tolerance: float | Array = 1e-4,
    max_iterations: int = 2000,
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
) -> Array:
    """The debiased Sinkhorn divergence for the cost ‖x − y‖² (Feydy et al., 2019).

        S_ε = OT_ε(source, target) − ½ OT_ε(source, source) − ½ OT_ε(target, target).

    It is 0 between equal distributions and positive between others. It tends to W₂² as ε falls, and
    to `mean_discrepancy` as ε grows. Its memory grows as (n + m)².

    Args:
        source, target: shapes (n, ...) and (m, ...).
        epsilon: ε, in the units of the cost. By default it is 0.05 times the sum of the samples'
            total variances, and the gradient allows for that.
        tolerance: the iterations stop once the plan's margins are this close, in the 1-norm.
        max_iterations: they also stop after this many. A smaller ε needs more.
        source_weights, target_weights: shapes (n,) and (m,). 0 masks a row.
    """
    if max_iterations < 1:
        raise ValueError(f"max_iterations must be at least 1, got {max_iterations}.")
    s, t = as_samples(source, target, source_weights, target_weights)
    # Under this cost the means' distance separates exactly, so an offset can't slow the solver.
    source_mean = s.mean(s.rows)
    target_mean = t.mean(t.rows)
    x = s.rows - source_mean[None]
    y = t.rows - target_mean[None]
    if epsilon is None:
        variance = s.mean(jnp.sum(x**2, axis=1)) + t.mean(jnp.sum(y**2, axis=1))
        epsilon = jnp.maximum(_RELATIVE_EPSILON * variance, 1e-30)
    epsilon = positive("epsilon", epsilon, x.dtype)
    problem = x, y, s.counts / s.size, t.counts / t.size, epsilon, jnp.asarray(tolerance, x.dtype)
    divergence = _divergence(max_iterations, *varying_alike(problem))
    return unless_empty(jnp.sum((source_mean - target_mean) ** 2) + divergence, s, t)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
@functools.partial(jax.jit, static_argnums=0)  # drops the unused gradients
def _divergence(max_iterations: int, *problem: Array) -> Array:
    return _divergence_and_gradients(max_iterations, *problem)[0]


@_divergence.defjvp
def _divergence_jvp(max_iterations: int, primals: Any, tangents: Any) -> tuple[Array, Array]:
    value, gradients = _divergence_and_gradients(max_iterations, *primals)
    changes = (jnp.sum(g * t) for g, t in zip(gradients, tangents[:-1], strict=True))
    return value, sum(changes, jnp.zeros_like(value))


@functools.partial(jax.jit, static_argnums=0)
def _divergence_and_gradients(
    max_iterations: int, x: Array, y: Array, a: Array, b: Array, epsilon: Array, tolerance: Array
) -> tuple[Array, list[Array]]:
    """S_ε, and its gradients by x, y, a, b and ε."""
    limits: dict[str, Any] = {"tolerance": tolerance, "max_iterations": max_iterations}
    within_x = solve_symmetric(squared_distances(x) / epsilon, a, **limits)
    within_y = solve_symmetric(squared_distances(y) / epsilon, b, **limits)
    between = solve(cross_distances(x, y) / epsilon, a, b, start=within_y.g, **limits)
    by_a = epsilon * (between.f - within_x.f)
    by_b = epsilon * (between.g - within_y.g)
    value = jnp.sum(a * by_a) + jnp.sum(b * by_b)
    plan = between.plan
    by_x = _by_points(x, y, plan, within_x.plan)
    by_y = _by_points(y, x, plan.T, within_y.plan)
    # Scaling the points by λ and ε by λ² scales S_ε by λ². This is that law's derivative.
    by_epsilon = (value - jnp.sum(x * by_x) / 2 - jnp.sum(y * by_y) / 2) / epsilon
    return jnp.maximum(value, 0), [by_x, by_y, by_a, by_b, by_epsilon]


def _by_points(x: Array, y: Array, between: Array, within: Array) -> Array:
    """2 Σⱼ betweenᵢⱼ (xᵢ − yⱼ) − 2 Σⱼ withinᵢⱼ (xᵢ − xⱼ)."""
    excess = between.sum(axis=1) - within.sum(axis=1)
    return 2 * (excess[:, None] * x - matmul(between, y) + matmul(within, x))


def solve_symmetric(
    costs: Array, a: Array, *, tolerance: float | Array, max_iterations: int
) -> Transport:
    """The transport from a sample to itself, by averaged updates, which converge in a few steps.

    The kernel is 1 on its diagonal and at most 1 elsewhere. So the scaling exp(f) stays between
    about 1 and 1 / √a, whatever ε is, and needs no logarithms.
    """
    a = jnp.maximum(a, _LEAST_WEIGHT)
    kernel = jnp.exp(-costs)

    def unfinished(state: Any) -> Array:
        _, error, iteration = state
        return (error > tolerance) & (iteration < max_iterations)

    def update(state: Any) -> Any:
        u, _, iteration = state
        sums = _matvec(kernel, a * u)
        return jnp.sqrt(u / sums), jnp.sum(a * jnp.abs(u * sums - 1)), iteration + 1

    start = jnp.ones_like(a), jnp.full_like(a, jnp.inf, shape=()), 0
    u, _, _ = jax.lax.while_loop(unfinished, update, start)
    # One more average cancels the error of ⟨a, f⟩ to the first order.
    u, _, _ = update((u, 0, 0))
    return Transport(jnp.log(u), jnp.log(u), a * u, kernel, a * u)


def solve(
    costs: Array,
    a: Array,
    b: Array,
    *,
    tolerance: float | Array,
    max_iterations: int,
    start: Array | None = None,
) -> Transport:
    """Sinkhorn's iterations, stabilised in the log domain, with ε-scaling (Schmitzer, 2019).

    Each round updates the potentials in the log domain, which is safe at any ε, and absorbs them in
    a kernel. It goes on with products by that kernel, which need no exponentials, for as long as
    their scalings stay in range. Where ε is small, the first rounds are coarse: they take a
    multiple of it, the temperature, which falls to 1.

    Args:
        costs: shape (n, m), at least 0, in units of ε.
        a, b: the margins, of shapes (n,) and (m,).
        start: a guess at g.
    """
    costs, a, b = varying_alike((costs, a, b))
    a = jnp.maximum(a, _LEAST_WEIGHT)
    b = jnp.maximum(b, _LEAST_WEIGHT)

    def unfinished(state: Any) -> Array:
        _, _, error, iteration = state
        return (error > tolerance) & (iteration < max_iterations)

    def one_round(state: Any) -> Any:
        transport, temperature, _, iteration = state
        coarse = temperature > 1
        budget = jnp.where(coarse, _COARSE_ITERATIONS, max_iterations - iteration)
        transport, error, taken = _round(costs, a, b, transport.g, temperature, tolerance, budget)
        # NaN stays, and ends the loop.
        error = error + jnp.where(coarse, jnp.inf, 0)
        iteration = iteration + jnp.where(coarse, 0, taken)
        return transport, jnp.maximum(_COOLING * temperature, 1), error, iteration

    g = jnp.zeros_like(b) if start is None else start
    temperature = jnp.maximum(jnp.sum(a * _matvec(costs, b)) / _EASY_SPREAD, 1)
    # The loop's first round replaces all but g.
    transport = Transport(a, g, a, jnp.zeros_like(costs), b)
    error = jnp.full_like(temperature, jnp.inf)
    state = transport, temperature, error, jnp.zeros_like(error, jnp.int32)
    return jax.lax.while_loop(unfinished, one_round, state)[0]


def _round(
    costs: Array,
    a: Array,
    b: Array,
    guess: Array,
    temperature: Array,
    tolerance: Any,
    budget: Array,
) -> tuple[Transport, Array, Array]:
    """A better transport, its margin's error, and the iterations taken."""
    # Under these potentials the largest term of each sum is 1, so that none underflows whole.
    f = jnp.min(costs - (guess + temperature * jnp.log(b))[None, :], axis=1)
    g = jnp.min(costs - (f + temperature * jnp.log(a))[:, None], axis=0)
    # What is left of the guess. A column that it had all but emptied starts within range.
    v = jnp.maximum(jnp.exp((guess - g) / temperature), 1 / _LARGEST_SCALING)
    kernel = jnp.exp((f[:, None] + g[None, :] - costs) / temperature)

    def unfinished(state: Any) -> Array:
        u, v, error, iteration = state
        too_large = jnp.maximum(u.max(), v.max()) > _LARGEST_SCALING
        return (error > tolerance) & (iteration < budget) & ~too_large

    def update(state: Any) -> Any:
        u, v, _, iteration = state
        # A problem that is still unsolved after many steps is one that gains from overshooting.
        overshoot = jnp.clip(1 - _PLAIN_ITERATIONS / (iteration + 1), 0, _MOST_OVERSHOOT)
        u, row_error = _rescale(u, _matvec(kernel, b * v), a, overshoot)
        v, column_error = _rescale(v, _matvec(a * u, kernel), b, overshoot)
        return u, v, jnp.maximum(row_error, column_error), iteration + 1

    start = jnp.ones_like(f), v, jnp.full_like(temperature, jnp.inf), jnp.zeros_like(budget)
    u, v, error, taken = jax.lax.while_loop(unfinished, update, start)
    # With one margin exact the plan sums to 1, and ⟨a, f⟩ + ⟨b, g⟩ has a second-order error.
    v = 1 / _matvec(a * u, kernel)
    f = f + temperature * jnp.log(u)
    g = g + temperature * jnp.log(v)
    return Transport(f, g, a * u, kernel, b * v), error, taken


def _rescale(scaling: Array, sums: Array, weights: Array, overshoot: Array) -> tuple[Array, Array]:
    """One over-relaxed update (after Thibault et al., 2017), and the margin's error before it."""
    margin = scaling * sums
    # Within this limit each update still raises the dual objective, so the iterations converge.
    change = jnp.clip(1 / margin - 1, -0.3, 0.3)
    relaxed = (1 + overshoot.astype(sums.dtype) * change) / sums
    return relaxed, jnp.sum(weights * jnp.abs(margin - 1))


def _matvec(x: Array, y: Array) -> Array:
    """A matrix times a vector, either way round, in full precision."""
    # The CPU's products always have it, and asking for it there picks a far slower routine.
    if jax.default_backend() == "cpu":
        return x @ y
    return matmul(x, y)
