"""jaxda's training step, driven as training drives it, and what a peer needs to take the same."""

import functools
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict

from benchmarks.speed.jax_runner import JaxRunner
from benchmarks.speed.runner import Outputs
from benchmarks.speed.updates import CHECKED_STEPS, Layers, updates
from jaxda.methods.base import Batch, Method
from jaxda.models.stages import Stages
from jaxda.training.feed import Feed
from jaxda.training.loop import Loop
from jaxda.training.optimizer import Optimizer
from jaxda.training.trainer import State, Trainer


class Training:
    """A problem, with the initial weights and the batches that every contestant gets."""

    def __init__(
        self, module: Stages, method: Method, optimizer: Optimizer, pool: Batch, batch_size: int
    ) -> None:
        self.method, self.optimizer, self.batch_size = method, optimizer, batch_size
        self.trainer = Trainer(module, method, optimizer)
        pool = pool if method.uses_target else pool._replace(target=None)
        self.pool = pool if method.uses_source else Batch(target=pool.target)
        self.init_key, self.step_key = jax.random.split(jax.random.key(0))

    @functools.cached_property
    def feed(self) -> Feed:
        return Feed(self.trainer.module, self.pool, self.batch_size, seed=0)

    def start(self) -> State:
        """LDC and SHOT start at random too, since only the time matters."""
        init = jax.jit(Trainer.init_unchecked)
        return init(self.trainer, self.init_key, self.feed.gather(0), 10_000, None)

    def fractions(self, step: int) -> np.ndarray:
        """What the gradient penalty draws at this step, by jaxda's chain of keys."""
        key = jax.random.fold_in(jax.random.split(self.step_key, 3)[0], step)
        keys = jax.random.split(jax.random.split(key)[1], self.method.adversary_steps)
        return np.array([jax.random.uniform(key, (self.batch_size, 1)) for key in keys])


class Steps(JaxRunner):
    first_calls = CHECKED_STEPS

    def __init__(self, training: Training) -> None:
        self.state = jax.block_until_ready(training.start())
        self.loop = Loop(training.trainer, training.feed, training.step_key)

    def first(self) -> Outputs:
        before, metrics = layers_of(self.state), []
        for _ in range(CHECKED_STEPS):
            self.state, last = self.loop.advance(self.state, 1)
            metrics.append(last)
        self.compiled = self.loop._compiled
        losses = {name: np.array([step[name] for step in metrics]) for name in last}
        return losses | updates(before, layers_of(self.state))

    def run(self, calls: int) -> None:
        end = int(self.state.step) + calls
        while left := end - int(self.state.step):
            self.state, _ = self.loop.advance(self.state, left)


def layers_of(state: State) -> Layers:
    """A copy of the layers that train and have a kernel, by stage."""
    if "batch_stats" in state.model.method:  # LDC's corrections, beside a frozen network
        corrections = flatten_dict(state.model.method["params"]).items()
        return {
            f"{stage} {part}": {kind: np.array(array)}
            for (stage, part, kind), array in corrections
            if kind == "kernel"
        }
    return network_layers(state)


def network_layers(state: State) -> Layers:
    """An adversary's are `hidden` and `score`."""
    adversary: Any = state.adversary.params if state.adversary else state.model.method.get("params")
    layers: Layers = {}
    for (stage, *within, kind), array in flatten_dict(state.model.network["params"]).items():
        if "norm" not in within:
            layers.setdefault(stage, {})[kind] = np.array(array)
    for path, array in flatten_dict(adversary or {}).items():
        for name in {"hidden", "score"} & set(path):
            layers.setdefault(name, {})[path[-1]] = np.array(array)
    return layers
