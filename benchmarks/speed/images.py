"""The convolutional networks: LeNet's step, and ResNet-18's embedding."""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from benchmarks.speed.contest import Case, Entry, Target
from benchmarks.speed.hardware import Work
from benchmarks.speed.jax_runner import Features
from benchmarks.speed.methods import torch_entries
from benchmarks.speed.runner import Runner
from benchmarks.speed.steps import Steps, Training
from jaxda.methods import AdaBN, Method, SourceOnly
from jaxda.methods.base import Batch
from jaxda.models.layers import initialize
from jaxda.models.network import Network, backbone_module
from jaxda.problem.embedding import Embedder
from jaxda.training.optimizer import Optimizer

_EMBEDDED = 16  # the batch that `infer_rows` takes

# Multiply-adds for one image: each layer's outputs times its fan-in.
_LENET = 24 * 24 * 32 * 75, 8 * 8 * 48 * 800, 100 * 768, 100 * 100, 10 * 100
_RESNET18 = (
    112 * 112 * 64 * 147,
    4 * 56 * 56 * 64 * 576,
    3 * 4 * 28 * 28 * 128 * 1024,  # each later layer costs the same, its shortcut included
)


def cases(quick: bool) -> Iterator[Case]:
    batch = 8 if quick else 256
    training = lenet_training(SourceOnly(), batch)
    entries = [Entry("jaxda", lambda: Steps(training)), *torch_entries(training)]
    work = _work(batch, 3 * sum(_LENET) - _LENET[0], 28)  # the pixels need no gradient
    yield Case(f"LeNet step, batch {batch}", entries, work, None if quick else Target(0.9))
    if quick:
        return
    entries = [Entry("jaxda", lambda: Steps(lenet_training(AdaBN(), batch)))]
    yield Case(f"adabn step, LeNet, batch {batch}", entries, _work(batch, sum(_LENET[:-1]), 28))
    entries = [
        Entry("jaxda", _embedding),
        Entry("PyTorch", lambda: _torch_embedding(compiled=False)),
        Entry("torch.compile", lambda: _torch_embedding(compiled=True)),
    ]
    work = _work(_EMBEDDED, sum(_RESNET18), 224)
    yield Case(f"ResNet-18 embedding, {_EMBEDDED} images", entries, work, Target(1.15))


def lenet_training(method: Method, batch: int) -> Training:
    random = np.random.default_rng(0)
    source, target = random.integers(0, 256, (2, 4096, 28, 28, 3), np.uint8)
    pool = Batch(source, random.integers(0, 10, len(source), np.int32), target)
    optimizer = Optimizer(learning_rate=1e-3, name="nesterov")
    return Training(Network(name="lenet"), method, optimizer, pool, batch)


@functools.cache
def _resnet_inputs() -> tuple[Any, np.ndarray]:
    """Random weights, which take as long as trained ones and need no download."""
    images = np.random.default_rng(0).integers(0, 256, (_EMBEDDED, 224, 224, 3), np.uint8)
    init = jax.jit(initialize, static_argnums=0)
    variables = init(backbone_module("resnet18"), jax.random.key(0), images[:1])
    return jax.block_until_ready(variables), images


def _embedding() -> Runner:
    variables, images = _resnet_inputs()
    embedder = Embedder("resnet18", variables)
    return Features(lambda: embedder.embed_pixels(images))


def _torch_embedding(compiled: bool) -> Runner:
    from benchmarks.speed.torch_networks import embedding

    return embedding(*_resnet_inputs(), compiled)


def _work(images: int, multiply_adds: int, side: int) -> Work:
    pixels = images * side * side * 3
    return Work(2 * images * multiply_adds, pixels, pixels)
