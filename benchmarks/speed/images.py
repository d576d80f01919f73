"""The convolutional networks: steps on digits, and ResNet-18's embedding."""

import functools
from collections.abc import Iterator
from typing import Any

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
PAPERS_LDC = LDC(estimator="linear", identity_start=False, pseudo_label_steps=2)

# Each layer's weights, and the places in one image at which they are applied.
Sizes = tuple[tuple[int, int], ...]
_LENET = (75 * 32, 24 * 24), (800 * 48, 8 * 8), (768 * 100, 1), (100 * 100, 1), (100 * 10, 1)
_SVHN_CONVOLUTIONS = (75 * 64, 32 * 32), (1600 * 64, 16 * 16), (1600 * 128, 8 * 8)
_SVHN_DENSE = (8192 * 3072, 1), (3072 * 2048, 1), (2048 * 10, 1)
_CORRECTIONS = 2 * ((1152 * 128, 8 * 8), (3072**2, 1), (2048**2, 1), (10**2, 1))
# Each later stage costs the same, its shortcut included.
_RESNET18 = (147 * 64, 112 * 112), (4 * 576 * 64, 56 * 56), (3 * 4 * 1024 * 128, 28 * 28)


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
    yield Case(f"adabn step, LeNet, batch {batch}", entries, [_products(batch, _LENET[:-1])])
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


def _step(title: str, name: str, batch: int, layers: Sizes, target: Target | None) -> Case:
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


def _products(images: int, layers: Sizes) -> Work:
    """A convolution counts as it is defined, though a fast algorithm multiplies less."""
    return Work(2 * images * sum(weights * places for weights, places in layers), 0, 0)


def _descent(layers: Sizes) -> Work:
    return optimizer_pass(sum(weights for weights, _ in layers), moments=1)
