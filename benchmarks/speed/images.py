"""The convolutional networks: steps on digits, and ResNet-18's embedding."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from benchmarks.speed.contest import Case, Entry, Target
from benchmarks.speed.hardware import Work, optimizer_pass
from benchmarks.speed.jax_runner import Features
from benchmarks.speed.methods import torch_entries
from benchmarks.speed.runner import Runner
from benchmarks.speed.steps import Steps, Training
from jaxda.methods import LDC, AdaBN, Method, SourceOnly
from jaxda.methods.base import Batch
from jaxda.models.layers import initialize
from jaxda.models.network import Network, backbone_module
from jaxda.problem.embedding import Embedder
from jaxda.training.optimizer import Optimizer

_EMBEDDED = 16  # the batch that `infer_rows` takes
_SIDES = {"lenet": 28, "svhnnet": 32}

#: The paper's form. Its first steps take their pseudo-labels from another pass, and are not timed.
PAPERS_LDC = LDC(estimator="linear", identity_start=False, soft_labels=False, pseudo_label_steps=2)


class Layer(NamedTuple):
    """Its weights, and the fewest multiplications that a known algorithm needs for one image."""

    weights: int
    products: float


def _direct(fan_in: int, features: int, side: int = 1) -> Layer:
    return Layer(fan_in * features, fan_in * features * side**2)


def _fourier(channels: int, features: int, period: int) -> Layer:
    """5 × 5, with three real products for each conjugate pair of frequencies."""
    return Layer(25 * channels * features, 1.5 * period**2 * channels * features)


def _winograd(channels: int, side: int) -> Layer:
    return Layer(9 * channels**2, 9 * channels**2 * side**2 / 4)


Layers = tuple[Layer, ...]
_LENET = _direct(75, 32, 24), _fourier(32, 48, 12), _direct(768, 100), _direct(100, 100)
_SVHN_CONVOLUTIONS = _direct(75, 64, 32), _fourier(64, 64, 18), _fourier(64, 128, 10)
_SVHN_DENSE = _direct(8192, 3072), _direct(3072, 2048), _direct(2048, 10)
_CORRECTIONS = 2 * (_winograd(128, 8), _direct(3072, 3072), _direct(2048, 2048), _direct(10, 10))
# Each later stage costs the same, and begins with a strided layer and its shortcut.
_RESNET_STAGE = _direct(10 * 64, 128, 28), *3 * [_winograd(128, 28)]
_RESNET18 = _direct(147, 64, 112), *4 * [_winograd(64, 56)], *3 * _RESNET_STAGE


def cases(quick: bool) -> Iterator[Case]:
    batch = 8 if quick else 256
    target = None if quick else Target(1.1)
    yield _step(f"LeNet step, batch {batch}", "lenet", batch, _LENET, target)
    if quick:
        return
    svhnnet = *_SVHN_CONVOLUTIONS, *_SVHN_DENSE
    yield _step(f"SVHNNet step, batch {batch}", "svhnnet", batch, svhnnet, Target(1.2))
    yield _corrected_step(batch // 2)
    entries = [Entry("jaxda", lambda: Steps(training("lenet", AdaBN(), batch)))]
    yield Case(f"adabn step, LeNet, batch {batch}", entries, [_products(batch, _LENET)])
    entries = [
        Entry("jaxda", embedding),
        Entry("PyTorch", lambda: _torch_embedding(compiled=False)),
        Entry("torch.compile", lambda: _torch_embedding(compiled=True)),
    ]
    work = [_products(_EMBEDDED, _RESNET18)]
    yield Case(f"ResNet-18 embedding, {_EMBEDDED} images", entries, work, Target(1.1))


def training(name: str, method: Method, batch: int) -> Training:
    random, side = np.random.default_rng(0), _SIDES[name]
    source, target = random.integers(0, 256, (2, 4096, side, side, 3), np.uint8)
    pool = Batch(source, random.integers(0, 10, len(source), np.int32), target)
    optimizer = Optimizer(learning_rate=1e-4, name="nesterov")
    return Training(Network(name=name).build(10), method, optimizer, pool, batch)


def embedding() -> Runner:
    variables, images = _resnet_inputs()
    embedder = Embedder("resnet18", variables)
    return Features(lambda: embedder.embed_pixels(images))


def _step(title: str, name: str, batch: int, layers: Layers, target: Target | None) -> Case:
    ours = training(name, SourceOnly(), batch)
    # The pixels need no gradient.
    work = [_products(batch, 2 * layers + layers[1:]), _descent(layers)]
    return Case(title, [Entry("jaxda", lambda: Steps(ours)), *torch_entries(ours)], work, target)


def _corrected_step(batch: int) -> Case:
    ours = training("svhnnet", PAPERS_LDC, batch)
    on_both = *_SVHN_CONVOLUTIONS, *2 * _SVHN_DENSE, *2 * _CORRECTIONS, *_CORRECTIONS[1:]
    work = [_products(2 * batch, on_both), _products(batch, _SVHN_DENSE), _descent(_CORRECTIONS)]
    entries = [Entry("jaxda", lambda: Steps(ours)), *torch_entries(ours)]
    return Case(f"ldc step, SVHNNet, {batch} + {batch}", entries, work, Target(1.2))


@functools.cache
def _resnet_inputs() -> tuple[Any, np.ndarray]:
    """Random weights, which take as long as trained ones and need no download."""
    images = np.random.default_rng(0).integers(0, 256, (_EMBEDDED, 224, 224, 3), np.uint8)
    init = jax.jit(initialize, static_argnums=0)
    variables = init(backbone_module("resnet18"), jax.random.key(0), images[:1])
    return jax.block_until_ready(variables), images


def _torch_embedding(compiled: bool) -> Runner:
    from benchmarks.speed import torch_networks

    return torch_networks.embedding(*_resnet_inputs(), compiled)


def _products(images: int, layers: Layers) -> Work:
    return Work(2 * images * sum(layer.products for layer in layers), 0, 0)


def _descent(layers: Layers) -> Work:
    return optimizer_pass(sum(layer.weights for layer in layers), moments=1)
