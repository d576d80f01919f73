"""Adapting at test time: pure functions from a state and a batch to predictions and a new state.

They need a trained network, and neither its source data nor any label.
"""

import functools
from dataclasses import KW_ONLY
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array

from jaxda.errors import InputError
from jaxda.methods.fields import Node, Share, static
from jaxda.models import layers, normalization
from jaxda.models.layers import Module, Variables
from jaxda.models.normalization import Moments, Statistics

__all__ = ["TENT", "AdaBN", "BalancedTENT", "State"]


class State(NamedTuple):
    """All that a stream has taught.

    Attributes:
        variables: the trained network's, which never change.
        params: the adapted scales and biases of its normalisation layers, by path.
        moments: the running statistics of its BatchNorm layers, by path.
    """

    variables: Variables
    params: dict[str, Array]
    moments: dict[str, Moments]
    optimizer_state: optax.OptState


class AdaBN(Node):
    """Normalises each batch by its own statistics, and learns nothing (Nado et al., 2020).

    Attributes:
        module: Linen or NNX. It runs in inference mode, so dropout is off.
        variables: the weights that an NNX module brought.
    """

    module: Module = struct.field(pytree_node=False)
    _: KW_ONLY
    variables: Variables | None = struct.field(default=None, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        fill = functools.partial(object.__setattr__, self)
        fill("variables", layers.own_weights(self.module) or self.variables)
        fill("module", layers.without_weights(self.module))

    def init(self, variables: Variables | None = None) -> State:
        """The state before the first batch, from a trained Linen module's variables.

        Raises:
            InputError: the network has nothing that this method adapts.
        """
        variables = variables or self.variables
        if not variables:
            raise InputError(f"{type(self).__name__}.init takes the trained module's variables")
        params = normalization.affine_params(variables)
        state = State(dict(variables), params, normalization.stored_moments(variables), ())
        # With buffers of its own, the state can be donated.
        return jax.tree.map(jnp.array, self._started(state))

    def step(self, state: State, inputs: Any) -> tuple[Array, State]:
        """The batch's logits, and the state for the next batch."""
        return self._logits(state, inputs, _of_batch), state

    def _started(self, state: State) -> State:
        if not state.moments:
            raise InputError("AdaBN needs a network with BatchNorm")
        return state

    def _logits(self, state: State, inputs: Any, statistics: Statistics) -> Array:
        variables = normalization.with_params(state.variables, state.params)
        return normalization.renormalized(self.module, variables, inputs, statistics)


class TENT(AdaBN):
    """AdaBN, and a step on the scales and biases that lowers the entropy (Wang et al., 2021).

    Its batches must hold the classes as the source did, and over a long stream it may drift.
    """

    optimizer: optax.GradientTransformation = static(optax.adam(1e-3))

    def step(self, state: State, inputs: Any) -> tuple[Array, State]:
        def objective(params: dict[str, Array]) -> tuple[Array, Array]:
            logits = self._logits(state._replace(params=params), inputs, _of_batch)
            return _entropies(logits).mean(), logits

        gradients, logits = jax.grad(objective, has_aux=True)(state.params)
        return logits, _if_finite(self._descend(state, gradients), state)

    def _started(self, state: State) -> State:
        if not state.params:
            raise InputError(
                f"{type(self).__name__} trains the scales of BatchNorm, LayerNorm or GroupNorm "
                "layers, and the network has none"
            )
        return state._replace(optimizer_state=self.optimizer.init(state.params))

    def _descend(self, state: State, gradients: dict[str, Array]) -> State:
        updates, optimizer_state = self.optimizer.update(
            gradients, state.optimizer_state, state.params
        )
        params: Any = optax.apply_updates(state.params, updates)
        return state._replace(params=params, optimizer_state=optimizer_state)


class BalancedTENT(TENT):
    """TENT for long streams, and for batches that lack some classes.

    A first pass predicts the classes, and the rows are weighted to the source's priors, in the
    statistics and in the loss. The fewer classes a batch has, the less its statistics count. Only
    confident rows are learned from (Niu et al., 2022), and each step takes the weights a little
    way back to the source's (Marsden et al., 2024).

    Attributes:
        priors: the source's, if its classes were not equally common.
        margin: rows are learned from if their entropy is below this share of the largest possible.
        restore: the share of the way back.
    """

    optimizer: optax.GradientTransformation = static(optax.adam(3e-3))
    _: KW_ONLY
    priors: Any = None
    margin: Share = 0.1
    restore: Share = 0.01

    def step(self, state: State, inputs: Any) -> tuple[Array, State]:
        stored = normalization.stored_moments(state.variables)

        def at_first(path: str, x: Array) -> Moments:
            return Moments.from_rows(x) if _has_positions(x) else stored[path]

        weights = self._row_weights(self._logits(state, inputs, at_first))
        coverage = weights.sum()

        def objective(params: dict[str, Array]) -> tuple[Array, tuple[Array, dict[str, Moments]]]:
            moments = dict(state.moments)

            def balanced(path: str, x: Array) -> Moments:
                found = Moments.from_rows(x, weights)
                if _has_positions(x):
                    moments[path] = state.moments[path].mixed(found, coverage)
                else:  # these follow the classes closely, so only a full batch may move them
                    moments[path] = stored[path].mixed(found, coverage**8)
                return moments[path]

            logits = self._logits(state._replace(params=params), inputs, balanced)
            entropies = _entropies(logits)
            is_confident = entropies < self.margin * jnp.log(logits.shape[-1])
            return weights @ jnp.mean(is_confident * entropies, axis=1), (logits, moments)

        gradients, (logits, moments) = jax.grad(objective, has_aux=True)(state.params)
        new = self._descend(state, gradients)
        source = normalization.affine_params(state.variables)
        params: Any = optax.incremental_update(source, new.params, self.restore)
        return logits, _if_finite(new._replace(params=params, moments=moments), state)

    def _row_weights(self, logits: Array) -> Array:
        """A class's n rows share its prior times 1 − exp(−n), so the weights sum to under 1."""
        classes = logits.shape[-1]
        priors = jnp.ones(classes) if self.priors is None else jnp.asarray(self.priors)
        if priors.shape != (classes,):
            raise InputError(f"priors has shape {priors.shape}, and there are {classes} classes")
        p = jnp.exp(_log_probabilities(logits)).mean(axis=1)
        counts = jnp.maximum(p.sum(axis=0), 1e-6)
        return p @ (priors / priors.sum() * -jnp.expm1(-counts) / counts)


def _of_batch(path: str, x: Array) -> Moments:
    return Moments.from_rows(x)


def _has_positions(x: Array) -> bool:
    """Statistics over pixels or steps say more of the domain than of the classes."""
    return x.ndim > 2


def _log_probabilities(logits: Array) -> Array:
    """Of shape (rows, positions, classes)."""
    if logits.ndim < 2 or logits.shape[-1] < 2:
        raise InputError(f"TENT needs a logit for each class, and these have shape {logits.shape}")
    return jax.nn.log_softmax(logits.astype(jnp.float32).reshape(len(logits), -1, logits.shape[-1]))


def _entropies(logits: Array) -> Array:
    log_p = _log_probabilities(logits)
    return -jnp.sum(jnp.exp(log_p) * log_p, axis=2)


def _if_finite(new: State, old: State) -> State:
    """One batch with a NaN must not spoil the rest of the stream."""
    new, kept = new._replace(variables={}), old._replace(variables={})
    is_finite = jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(new)]).all()
    chosen = jax.tree.map(lambda a, b: jnp.where(is_finite, a, b).astype(b.dtype), new, kept)
    return chosen._replace(variables=old.variables)
