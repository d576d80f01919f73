"""Takes steps as fast as the model and the data allow."""

import functools
import itertools
import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxda.errors import TrainingError
from jaxda.methods.base import Batch, Metrics
from jaxda.runtime import hosts
from jaxda.training.feed import Feed, RowNumbers, take
from jaxda.training.layout import Layout
from jaxda.training.prefetch import Prefetch
from jaxda.training.shares import Shares
from jaxda.training.trainer import State, Trainer

if TYPE_CHECKING:  # it needs pydantic, which a loop does not
    from jaxda.data.images.augment import Augmentation

STEPS_PER_DISPATCH = 100
_STEPS_PER_ROLL_CALL, _RESPONSE_SECONDS = 10, 1.0
#: It is hashable, and static under `jit`.
Augment: TypeAlias = "Augmentation | None"


class Loop:
    """A compiled training loop.

    Dense models on resident data take many steps per dispatch. Convolutional ones take one: on
    the CPU, the gradient of Flax's own convolution is many times slower inside a compiled loop.

    Given several devices, it splits each batch among them, and each holds the whole state.
    Rows that are not resident are read ahead, as far as step `end`.

    Attributes:
        steps, seconds: the work done here so far, compilation left out.
    """

    def __init__(
        self,
        trainer: Trainer,
        feed: Feed,
        key: Array,
        augmentation: Augment = None,
        devices: Sequence[Any] = (),
        end: int = 2**31,
    ) -> None:
        self.trainer, self.feed, self.key, self.augmentation = trainer, feed, key, augmentation
        self.steps, self.seconds, self._compiling = 0, 0.0, 0.0
        self._end = end
        self._fused = feed.fits and len(feed.pool.inputs.shape) == 2
        self._compiled: Any = None
        shares = Shares(feed, devices) if len(devices) > 1 else None
        self._batches: Shares | Feed = shares or feed
        self.layout = shares.layout if shares else Layout()

    def advance(self, state: State, limit: int) -> tuple[State, dict[str, float]]:
        """Takes from 1 to `limit` steps, and returns the last one's metrics.

        The given state's buffers are reused, so it must not be read again.

        Raises:
            TrainingError: a loss was not finite.
        """
        first, started, self._compiling = int(state.step), time.perf_counter(), 0.0
        if self.layout.mesh and self._compiled is None:  # later states come back in place
            state = self.layout.copy(state)
        take_steps = self._dispatch_once if self._fused else self._dispatch_each
        state, history = take_steps(state, first, limit)
        last, history = jax.device_get((state.step, history))
        self.steps += int(last) - first
        self.seconds += time.perf_counter() - started - self._compiling
        for step, arrays in enumerate(history, start=int(last) + 1 - len(history)):
            metrics = {name: float(value) for name, value in arrays.items()}
            check_finite(step, metrics)
        return state, metrics

    def _dispatch_once(self, state: State, step: int, limit: int) -> tuple[State, list[Metrics]]:
        count = min(limit, STEPS_PER_DISPATCH)
        rows = padded_rows(self.feed, step, count)
        state, metrics = self._dispatch(state, self._batches.resident, rows, np.int32(count))
        return state, [metrics]

    def _dispatch_each(self, state: State, step: int, limit: int) -> tuple[State, list[Metrics]]:
        """It never waits for the device. It ends in time for a signal or a progress bar."""
        batches: Iterable[Batch] = map(self._batch, range(step, step + limit))
        deadline, history = time.perf_counter() + _RESPONSE_SECONDS, []
        if self.layout.mesh and hosts.count() > 1:  # they must all take the same steps
            batches, deadline = [*itertools.islice(batches, _STEPS_PER_ROLL_CALL)], math.inf
            hosts.roll_call()  # another process may have failed to read its rows
        for batch in batches:
            state, metrics = self._dispatch(state, batch)
            history.append(metrics)
            if time.perf_counter() > deadline:
                break
        return state, history

    def _dispatch(self, state: State, *data: Any) -> tuple[State, Metrics]:
        trainer, key = self._constants
        if self._compiled is None:
            started = time.perf_counter()
            lowered = self._function.lower(*self._static, trainer, state, key, *data)
            self._compiled = lowered.compile()
            if self.layout.mesh:
                hosts.roll_call()  # another process may have failed before its first step
            self._compiling = time.perf_counter() - started
        return self._compiled(trainer, state, key, *data)

    @functools.cached_property
    def _batch(self) -> Callable[[int], Batch]:
        if self.feed.fits:
            return self._batches.batch
        depth = _STEPS_PER_ROLL_CALL if hosts.count() > 1 else 2
        return Prefetch(self._batches.batch, depth, self._end)

    @property
    def _function(self) -> Any:
        return _many_steps if self._fused else _one_step

    @property
    def _static(self) -> tuple[Layout, Augment]:
        return self.layout, self.augmentation

    @functools.cached_property
    def _constants(self) -> tuple[Trainer, Array]:
        constants = self.trainer, self.key
        return self.layout.copy(constants) if self.layout.mesh else constants


def padded_rows(feed: Feed, step: int, count: int) -> RowNumbers:
    """The row numbers of `count` steps, in the one shape that every dispatch takes."""
    padding = ((0, STEPS_PER_DISPATCH - count), (0, 0))
    source, target = (np.pad(rows, padding) for rows in feed.rows(step, count))
    return source, target


def check_finite(step: int, metrics: dict[str, float]) -> None:
    if broken := [f"{name} is {x}" for name, x in metrics.items() if not np.isfinite(x)]:
        raise TrainingError(f"training diverged at step {step}: {', '.join(broken)}")


def check_weights(step: int, tree: Any) -> None:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)):
        raise TrainingError(f"training diverged by step {step}: some weights are not finite")


def all_finite(metrics: Metrics) -> Array:
    return jnp.isfinite(jnp.stack([*metrics.values()])).all(axis=0)


def augmented_step(
    augmentation: Augment, trainer: Trainer, state: State, key: Array, batch: Batch
) -> tuple[State, Metrics]:
    step_key, source_key, target_key = jax.random.split(key, 3)

    def vary(images: Any, key: Array) -> Any:
        if images is None or augmentation is None:
            return images
        return augmentation(images, jax.random.fold_in(key, state.step))

    batch = batch._replace(source=vary(batch.source, source_key))
    if augmentation and augmentation.target:
        batch = batch._replace(target=vary(batch.target, target_key))
    return trainer.step(state, batch, step_key)


@functools.partial(jax.jit, static_argnums=(0, 1), donate_argnums=3)
def _one_step(
    layout: Layout,
    augmentation: Augment,
    trainer: Trainer,
    state: State,
    key: Array,
    batch: Batch,
) -> tuple[State, Metrics]:
    return layout.keep_copied(augmented_step(augmentation, trainer, state, key, batch))


@functools.partial(jax.jit, static_argnums=(0, 1), donate_argnums=3)
def _many_steps(
    layout: Layout,
    augmentation: Augment,
    trainer: Trainer,
    state: State,
    key: Array,
    pool: Batch,
    rows: RowNumbers,
    count: Array,
) -> tuple[State, Metrics]:
    """Takes `count` steps, or stops after the first with a loss that is not finite."""
    first = state.step

    @jax.jit  # traced once, for the metrics' shapes and for the loop
    def step(state: State) -> tuple[State, Metrics]:
        index = state.step - first
        batch = layout.keep_split(take(pool, (rows[0][index], rows[1][index])))
        return layout.keep_copied(augmented_step(augmentation, trainer, state, key, batch))

    def goes_on(carry: tuple[State, Metrics]) -> Array:
        state, metrics = carry
        return (state.step < first + count) & all_finite(metrics)

    metrics = jax.tree.map(jnp.zeros_like, step.eval_shape(state)[1])
    last = jax.lax.while_loop(goes_on, lambda carry: step(carry[0]), (state, metrics))
    return layout.keep_copied(last)
