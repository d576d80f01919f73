"""Adapts a Linen segmentation network, pixel by pixel, with a Dice loss of your own.

python examples/segmentation.py
"""

import flax.linen as nn
import jax
import numpy as np
import optax

import jaxda
from jaxda.methods import LDC, WDGRL, Method, SourceOnly

STEPS, BATCH_SIZE = 300, 8
SIDE, CLASSES = 16, 3
COLOURS = np.array([[0.4, 0.4, 0.4], [0.7, 0.4, 0.3], [0.3, 0.6, 0.6]])


class Segmenter(nn.Module):
    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        h = nn.relu(nn.Conv(8, (3, 3), name="conv1")(images - 0.5))
        h = nn.relu(nn.Conv(8, (3, 3), name="conv2")(h))
        return nn.Dense(CLASSES, name="head")(h)


def scenes(random: np.random.Generator, count: int, haze: float) -> tuple[np.ndarray, np.ndarray]:
    """Two discs on a background. The target's are seen through a red haze."""
    places = np.indices((SIDE, SIDE))[None]
    masks = np.zeros((count, SIDE, SIDE), np.int32)
    for label in (1, 2):
        centres = random.uniform(2, SIDE - 2, (count, 2, 1, 1))
        masks[np.linalg.norm(places - centres, axis=1) < 4.5] = label
    images = (1 - haze) * COLOURS[masks] + haze * np.array([0.9, 0.4, 0.2])
    return np.float32(images + random.normal(0, 0.05, images.shape)), masks


def dice_and_cross_entropy(logits: jax.Array, masks: jax.Array) -> jax.Array:
    """A value for each image."""
    entropy = optax.softmax_cross_entropy_with_integer_labels(logits, masks).mean(axis=(1, 2))
    predicted, true = jax.nn.softmax(logits), jax.nn.one_hot(masks, CLASSES)
    dice = 2 * (predicted * true).sum(axis=(1, 2)) / (predicted + true + 1e-6).sum(axis=(1, 2))
    return entropy + 1 - dice.mean(axis=1)


def mean_iou(predicted: np.ndarray, masks: np.ndarray) -> float:
    pairs = [(predicted == label, masks == label) for label in range(CLASSES)]
    return float(np.mean([(ours & true).sum() / (ours | true).sum() for ours, true in pairs]))


def main(seed: int = 0) -> dict[str, float]:
    """Each method's mean intersection over union on the target."""
    random = np.random.default_rng(seed)
    X, y = scenes(random, 200, haze=0.0)
    X_target, y_target = scenes(random, 200, haze=0.25)
    optimizer = optax.adam(optax.cosine_decay_schedule(1e-2, STEPS))
    key = jax.random.key(seed)

    def draw() -> jaxda.Batch:
        source, target = random.choice(len(X), (2, BATCH_SIZE))
        return jaxda.Batch(X[source], y[source], X_target[target])

    def train(method: Method, variables: dict | None = None) -> tuple[dict, float]:
        trainer = jaxda.Trainer(Segmenter(), method, optimizer, loss=dice_and_cross_entropy)
        state = jax.jit(jaxda.Trainer.init)(trainer, key, draw(), STEPS, variables)
        step = jax.jit(jaxda.Trainer.step)
        for _ in range(STEPS):
            state, _ = step(trainer, state, draw(), key)
        predicted = np.argmax(trainer.predict(state, X_target), axis=-1)
        return state.model.network, mean_iou(np.asarray(predicted), y_target)

    variables, unadapted = train(SourceOnly())
    return {
        "source only": unadapted,
        # Both domains have the same shares of each class, so the source need not be reweighted.
        "WDGRL": train(WDGRL(class_weighted=False))[1],
        "LDC": train(LDC(layers=("conv1", "logits")), variables)[1],
    }


if __name__ == "__main__":
    for name, iou in main().items():
        print(f"{name}: target mean IoU {iou:.1%}")
