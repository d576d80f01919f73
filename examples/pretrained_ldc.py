"""Corrects a pretrained ResNet-18, written here in NNX, for two targets. It downloads 47 MB.

python examples/pretrained_ldc.py
"""

import tempfile
from pathlib import Path

import jax
import numpy as np
import optax
from flax import nnx, serialization
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from scipy import ndimage
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

import jaxda
from jaxda.methods import LDC

STEPS, BATCH_SIZE = 80, 32


def convolution(inputs: int, outputs: int, side: int, stride: int, rngs: nnx.Rngs) -> nnx.Conv:
    shape = side, side
    return nnx.Conv(inputs, outputs, shape, stride, padding=side // 2, use_bias=False, rngs=rngs)


class Block(nnx.Module):
    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs) -> None:
        stride = outputs // inputs
        self.conv1 = convolution(inputs, outputs, 3, stride, rngs)
        self.bn1 = nnx.BatchNorm(outputs, rngs=rngs)
        self.conv2 = convolution(outputs, outputs, 3, 1, rngs)
        self.bn2 = nnx.BatchNorm(outputs, rngs=rngs)
        self.downsample = nnx.List()
        if stride > 1:
            self.downsample.append(convolution(inputs, outputs, 1, stride, rngs))
            self.downsample.append(nnx.BatchNorm(outputs, rngs=rngs))

    def __call__(self, x: jax.Array) -> jax.Array:
        h = self.bn2(self.conv2(nnx.relu(self.bn1(self.conv1(x)))))
        for layer in self.downsample:
            x = layer(x)
        return nnx.relu(x + h)


class ResNet(nnx.Module):
    """ResNet-18's first two stages, which suit small images, and a linear head."""

    def __init__(self, rngs: nnx.Rngs) -> None:
        self.conv1 = convolution(3, 64, 7, 2, rngs)
        self.bn1 = nnx.BatchNorm(64, rngs=rngs)
        self.layer1 = nnx.List([Block(64, 64, rngs), Block(64, 64, rngs)])
        self.layer2 = nnx.List([Block(64, 128, rngs), Block(128, 128, rngs)])
        self.head = nnx.Linear(128, 10, rngs=rngs)

    def embed(self, images: jax.Array) -> jax.Array:
        h = nnx.relu(self.bn1(self.conv1((images - 0.45) / 0.225)))
        h = nnx.max_pool(h, (3, 3), (2, 2), ((1, 1), (1, 1)))
        for block in (*self.layer1, *self.layer2):
            h = block(h)
        return h.mean(axis=(1, 2))

    def __call__(self, images: jax.Array) -> jax.Array:
        return self.head(self.embed(images))


def trained_network(X: np.ndarray, y: np.ndarray) -> ResNet:
    """ImageNet's weights, under a head that is fitted to the source. jaxda has no part in it."""
    model = ResNet(nnx.Rngs(0))
    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    names = {"scale": "weight", "bias": "bias", "mean": "running_mean", "var": "running_var"}
    for path, layer in nnx.iter_modules(model):
        prefix = ".".join(map(str, path))
        if isinstance(layer, nnx.Conv):
            layer.kernel[...] = weights[f"{prefix}.weight"].transpose(2, 3, 1, 0)
        elif isinstance(layer, nnx.BatchNorm):
            for ours, theirs in names.items():
                getattr(layer, ours)[...] = weights[f"{prefix}.{theirs}"]
    model.eval()
    head = LogisticRegression(max_iter=1000).fit(nnx.jit(ResNet.embed)(model, X), y)
    model.head.kernel[...] = np.float32(head.coef_.T)
    model.head.bias[...] = np.float32(head.intercept_)
    return model


def digits() -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray], np.ndarray]:
    """Half of scikit-learn's digits, and the other half as each of two cameras sees them."""
    data = load_digits()
    grey = ndimage.zoom(data.images / 16, (1, 3, 3), order=1)
    images = np.float32(np.repeat(grey[..., None], 3, axis=-1))
    source, target = np.array_split(np.random.default_rng(0).permutation(len(images)), 2)
    cameras = {
        "faded": 0.3 * images[target] + 0.5,
        "blurred": ndimage.gaussian_filter(images[target], (0, 2, 2, 0)),
    }
    return images[source], data.target[source], cameras, data.target[target]


def learn_corrections(model: ResNet, X: np.ndarray, y: np.ndarray, X_target: np.ndarray) -> dict:
    random = np.random.default_rng(0)

    def draw() -> jaxda.Batch:
        source, target = (random.choice(len(rows), BATCH_SIZE) for rows in (X, X_target))
        return jaxda.Batch(X[source], y[source], X_target[target])

    method = LDC(layers=("layer1/0", "layer1/1", "features"))
    trainer = jaxda.Trainer(model, method, optax.adam(optax.cosine_decay_schedule(2e-2, STEPS)))
    key = jax.random.key(0)
    state = jax.jit(jaxda.Trainer.init)(trainer, key, draw(), STEPS)
    step = jax.jit(jaxda.Trainer.step)
    for _ in range(STEPS):
        state, _ = step(trainer, state, draw(), key)
    return trainer.corrections(state)


def main(folder: Path) -> dict[str, tuple[float, float]]:
    """Each target's accuracy, before and after. Only its corrections are written to the folder."""
    X, y, cameras, y_target = digits()
    model = trained_network(X, y)
    for name, images in cameras.items():
        corrections = learn_corrections(model, X, y, images)
        (folder / f"{name}.msgpack").write_bytes(serialization.to_bytes(corrections))

    def accuracy(logits: jax.Array) -> float:
        return float(np.mean(np.argmax(logits, axis=1) == y_target))

    scores = {}
    for name, images in cameras.items():
        corrections = serialization.msgpack_restore((folder / f"{name}.msgpack").read_bytes())
        scores[name] = (
            accuracy(model(images)),
            accuracy(jaxda.corrected(model, corrections)(images)),
        )
    return scores


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, (before, after) in main(Path(scratch)).items():
            print(f"{name}: target accuracy {before:.1%} as it was, {after:.1%} corrected")
