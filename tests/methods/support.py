"""A small problem, and ways to train on it."""

import functools

import jax
import numpy as np
import pytest

from jaxda.methods.base import Batch
from jaxda.models.layers import initialize
from jaxda.training.trainer import Trainer

KEY = jax.random.key(0)

init, step = jax.jit(Trainer.init), jax.jit(Trainer.step)


def import_nnx():
    """Flax 0.12.12's NNX can't be imported with JAX 0.12.2."""
    return pytest.importorskip("flax.nnx", exc_type=ImportError)


def blobs(rows=12, spread=0.3, seed=0):
    """Three classes in four dimensions, and a target that is scaled and shifted."""
    labels = np.arange(rows, dtype=np.int32) % 3
    noise = np.random.default_rng(seed).normal(0, spread, (2, rows, 4))
    source, target = np.float32(2 * np.eye(3, 4)[labels] + noise)
    return Batch(source, labels, 1.2 * target + 0.3)


def random_like(tree, seed=0):
    """Random arrays of the same shapes. Variances and scales are positive."""
    random = np.random.default_rng(seed)

    def draw(path, leaf):
        positive = path[-1].key in ("var", "scale")
        values = random.uniform(*(0.5, 1.5) if positive else (-0.8, 0.8), leaf.shape)
        return values.astype(np.float32)

    return jax.tree.map_with_path(draw, tree)


def random_variables(module, inputs, seed=0):
    return random_like(jax.eval_shape(functools.partial(initialize, module), KEY, inputs), seed)


def run(trainer, state, batch, steps, step=step):
    """The last state, and each step's metrics."""
    history = []
    for _ in range(steps):
        state, metrics = step(trainer, state, batch, KEY)
        history.append(metrics)
    return jax.device_get((state, history))


def changed(before, after):
    """The paths of the arrays that differ, as in `network/params/head/bias`."""
    pairs = zip(jax.tree.leaves_with_path(before), jax.tree.leaves(after), strict=True)
    return {
        jax.tree_util.keystr(path, simple=True, separator="/")
        for (path, old), new in pairs
        if not np.array_equal(old, new)
    }
