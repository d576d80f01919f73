"""Trains WDGRL and LDC in a loop of your own, on a Linen model that knows nothing of jaxda.

python examples/own_loop.py
"""

from collections.abc import Iterator
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import rotated_digits

import jaxda
from jaxda.methods import LDC, WDGRL, SourceOnly

STEPS, BATCH_SIZE = 400, 64


class Net(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, train: bool) -> jax.Array:
        x = nn.BatchNorm(use_running_average=not train, momentum=0.9)(nn.Dense(64)(x))
        x = nn.Dropout(0.1, deterministic=not train)(nn.relu(x))
        return nn.Dense(10)(x)


def draw_batches(X: np.ndarray, y: np.ndarray, X_target: np.ndarray) -> Iterator[jaxda.Batch]:
    random = np.random.default_rng(0)
    while True:
        source, target = (random.choice(len(rows), BATCH_SIZE) for rows in (X, X_target))
        yield jaxda.Batch(X[source], y[source], X_target[target])


def train(
    trainer: jaxda.Trainer, batches: Iterator[jaxda.Batch], variables: Any = None
) -> jaxda.State:
    init_key, step_key = jax.random.split(jax.random.key(0))
    state = jax.jit(jaxda.Trainer.init)(trainer, init_key, next(batches), STEPS, variables)
    step = jax.jit(jaxda.Trainer.step)
    for _ in range(STEPS):
        state, metrics = step(trainer, state, next(batches), step_key)
    print(f"{type(trainer.method).__name__}: last loss {metrics['loss']:.3f}")
    return state


def main() -> dict[str, tuple[jaxda.State, float]]:
    """Each method's last state, and its accuracy on the target."""
    X, y, X_target, y_target = rotated_digits.load()
    batches = draw_batches(X, y, X_target)
    optimizer = jaxda.Optimizer(learning_rate=3e-3, schedule="cosine")

    def run(method: jaxda.methods.Method, variables: Any = None) -> tuple[jaxda.State, float]:
        trainer = jaxda.Trainer(Net(), method, optimizer)
        state = train(trainer, batches, variables)
        logits = np.asarray(trainer.predict(state, X_target))
        return state, float(np.mean(logits.argmax(axis=1) == y_target))

    source_model, unadapted = run(SourceOnly())
    return {
        "source only": (source_model, unadapted),
        "WDGRL": run(WDGRL(weight=0.1, critic_learning_rate=1e-3, class_weighted=False)),
        # LDC starts from a trained network's variables, and leaves them as they are.
        "LDC": run(LDC(), source_model.model.network),
    }


if __name__ == "__main__":
    for name, (_, accuracy) in main().items():
        print(f"{name}: target accuracy {accuracy:.1%}")
