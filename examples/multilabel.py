"""Adapts a multi-label NNX network, with optax's optimizer and optax's loss.

python examples/multilabel.py
"""

import jax
import numpy as np
import optax
from flax import nnx

import jaxda
from jaxda.methods import WDGRL, Method, SourceOnly

STEPS, BATCH_SIZE = 600, 64
TONES, SAMPLES = 5, 32


def recordings(
    random: np.random.Generator, rows: int, buzz: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each holds any of five tones. The target has a buzz at the second one's pitch."""
    time = np.linspace(0, 2 * np.pi, SAMPLES)
    tones = np.sin(np.outer(np.arange(1, TONES + 1), time))
    present = random.random((rows, TONES)) < 0.4
    sound = present @ tones + random.normal(0, 0.5, (rows, SAMPLES))
    sound += buzz * random.uniform(0.5, 1.5, (rows, 1)) * np.sign(np.sin(2 * time))
    return np.float32(sound), np.float32(present)


def main(seed: int = 0) -> dict[str, float]:
    """For each method, the share of the target's recordings with all five labels right."""
    random = np.random.default_rng(seed)
    X, y = recordings(random, 2000, buzz=0.0)
    X_target, y_target = recordings(random, 2000, buzz=1.0)
    rngs = nnx.Rngs(seed)
    model = nnx.Sequential(
        nnx.Linear(SAMPLES, 64, rngs=rngs), nnx.relu, nnx.Linear(64, TONES, rngs=rngs)
    )
    optimizer = optax.adamw(optax.cosine_decay_schedule(1e-2, STEPS))
    key = jax.random.key(seed)

    def draw() -> jaxda.Batch:
        source, target = random.choice(len(X), (2, BATCH_SIZE))
        return jaxda.Batch(X[source], y[source], X_target[target])

    def score(method: Method) -> float:
        trainer = jaxda.Trainer(model, method, optimizer, loss=optax.sigmoid_binary_cross_entropy)
        state = jax.jit(jaxda.Trainer.init)(trainer, key, draw(), STEPS)
        step = jax.jit(jaxda.Trainer.step)
        for _ in range(STEPS):
            state, _ = step(trainer, state, draw(), key)
        trained = trainer.merge(state)
        return float(np.all((trained(X_target) > 0) == y_target, axis=1).mean())

    return {"source only": score(SourceOnly()), "WDGRL": score(WDGRL())}


if __name__ == "__main__":
    for name, share in main().items():
        print(f"{name}: all labels right on {share:.1%} of the target")
