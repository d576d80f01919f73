"""Several training loops as one, under `vmap`."""

import functools
import time
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxda.methods.base import Batch, Metrics
from jaxda.runtime import hosts
from jaxda.training.feed import RowNumbers, take
from jaxda.training.layout import Layout
from jaxda.training.loop import (
    STEPS_PER_DISPATCH,
    Augment,
    Loop,
    all_finite,
    augmented_step,
    padded_rows,
)
from jaxda.training.trainer import State, Trainer


class Stack:
    """Loops on dense rows, at the same step, that differ only in their arrays and floats.

    Each is a lane. A lane that diverges goes on as dead weight, so that no shape changes.
    Several devices each take some of the lanes, and so need nothing from each other.

    Attributes:
        seconds: the time that all the lanes have taken together, compilation left out.
    """

    def __init__(self, loops: Sequence[Loop], states: Sequence[State]) -> None:
        devices = hosts.devices()
        spare = -len(loops) % len(devices)  # copies of the first lane, to even out the shares
        loops, states = [*loops, *[loops[0]] * spare], [*states, *[states[0]] * spare]
        self._layout = layout = Layout.over(devices, len(loops))
        self._feeds, self._augmentation = [loop.feed for loop in loops], loops[0].augmentation
        self._keys = layout.split(jnp.stack([loop.key for loop in loops]))
        pools = [feed.pool for feed in self._feeds]
        sources, source_starts = _join([Batch(p.source, p.labels, None, p.weights) for p in pools])
        targets, target_starts = _join([Batch(target=pool.target) for pool in pools])
        self._starts = np.stack([source_starts, target_starts], axis=1)
        # Two NNX modules of one class may differ in the identity of the functions they hold.
        trainers = [loop.trainer.replace(module=loops[0].trainer.module) for loop in loops]
        self._trainer = layout.split(stack(trainers))
        self._state = layout.split(stack(states))
        self._pool = layout.copy(sources._replace(target=targets.target))
        self.step, self.seconds = int(states[0].step), 0.0
        self._compiled: Any = None

    def advance(self, limit: int) -> list[tuple[int, dict[str, float]]]:
        """Takes from 1 to `limit` steps.

        Returns:
            For each lane, the number and the metrics of the last step, or else of the first whose
            metrics were not finite.
        """
        started, count = time.perf_counter(), min(limit, STEPS_PER_DISPATCH)
        own = np.array([padded_rows(feed, self.step, count) for feed in self._feeds])
        rows = tuple((own + self._starts[:, :, None, None]).transpose(1, 2, 0, 3))
        rows = self._layout.split(rows, axis=1)
        arguments = (self._trainer, self._state, self._keys, self._pool, rows, np.int32(count))
        if self._compiled is None:
            self._compiled = _many_steps.lower(
                self._layout, self._augmentation, *arguments
            ).compile()
            started = time.perf_counter()
        hosts.roll_call()
        self._state, last = self._compiled(*arguments)
        lanes = unstack(last)
        self.step += count
        self.seconds += time.perf_counter() - started
        return [(int(step), jax.tree.map(float, metrics)) for step, metrics in lanes]

    def states(self) -> list[State]:
        """Each lane's state, copied to the host."""
        hosts.roll_call()
        return unstack(self._layout.join(self._state))


def stack(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def unstack(tree: Any) -> list[Any]:
    leaves, structure = jax.tree.flatten(jax.tree.map(np.array, tree))
    return [jax.tree.unflatten(structure, lane) for lane in zip(*leaves, strict=True)]


def _join(pools: list[Batch]) -> tuple[Batch, np.ndarray]:
    """One domain's pools end to end, and where each starts. Lanes that share rows still do."""
    distinct = {id(pool.inputs): pool for pool in pools}
    sizes = [0 if pool.inputs is None else len(pool.inputs) for pool in distinct.values()]
    starts = dict(zip(distinct, np.cumsum([0, *sizes[:-1]]), strict=True))
    joined = jax.tree.map(lambda *parts: np.concatenate(parts), *distinct.values())
    return joined, np.array([starts[id(pool.inputs)] for pool in pools], np.int32)


@functools.partial(jax.jit, static_argnums=(0, 1), donate_argnums=3)
def _many_steps(
    layout: Layout,
    augmentation: Augment,
    trainer: Trainer,
    state: State,
    keys: Array,
    pool: Batch,
    rows: RowNumbers,
    count: Array,
) -> tuple[State, tuple[Array, Metrics]]:
    # The vmap is inside the loop: outside, it would select between whole states at every step.
    @jax.jit  # traced once, for the metrics' shapes and for the loop
    def step(index: Array, state: State) -> tuple[State, Metrics]:
        batch = take(pool, (rows[0][index], rows[1][index]))
        each = functools.partial(augmented_step, augmentation)
        return jax.vmap(each)(trainer, state, keys, batch)

    def body(index: Array, carry: Any) -> Any:
        state, last = carry
        state, metrics = step(index, state)
        if_sound = functools.partial(jnp.where, all_finite(last[1]))
        return state, jax.tree.map(if_sound, (state.step, metrics), last)

    metrics = jax.tree.map(jnp.zeros_like, step.eval_shape(count, state)[1])
    start = state, (state.step, metrics)
    state, last = jax.lax.fori_loop(jnp.zeros_like(count), count, body, start)
    return layout.keep_split(state), layout.keep_copied(last)
