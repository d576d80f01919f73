"""Each gradient method's step on a small dense network, and WDGRL's on Amazon."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.speed.adapt_steps import AdaptSteps
from benchmarks.speed.contest import Case, Entry, Target
from benchmarks.speed.hardware import Work, on_cpu
from benchmarks.speed.kernels import critic_flops, mmd_flops
from benchmarks.speed.runner import Runner
from benchmarks.speed.steps import Steps, Training
from jaxda.data.labels import class_numbers, find_classes
from jaxda.data.matrix_encoder import MatrixEncoder
from jaxda.data.read import read
from jaxda.methods import METHODS, MMD, WDGRL, Method
from jaxda.methods.base import Batch
from jaxda.models.network import Network
from jaxda.training.optimizer import Optimizer

BATCH_SIZE = 32

_IN_PYTORCH = "source_only", "mmd", "coral", "ddc", "dann", "wdgrl"
# The methods that each library has, and how its version differs.
_IN_SKADA = {"mmd": "distances not squared", "coral": "", "dann": ""}
_IN_ADAPT = {
    "coral": "the extractor gets no classification gradient",
    "dann": "",
    "wdgrl": "1 critic step, not 5, and a third of the penalty's points",
}
# The papers' forms, which are those that the other libraries have.
_WHOLE_DOMAINS = {"class_weighted": False}
_SETTINGS: dict[str, dict[str, Any]] = {
    "wdgrl": {**_WHOLE_DOMAINS, "weight": 1.0, "critic_learning_rate": 1e-4},
    "mmd": _WHOLE_DOMAINS,
    "coral": {**_WHOLE_DOMAINS, "weight": 1000.0, "relative": False, "mean_weight": 0.0},
    "dann": {"ramp": False, "discriminator_steps": 0},
    "ddc": {**_WHOLE_DOMAINS, "weight": 0.25},
    "dan": {**_WHOLE_DOMAINS, "estimator": "linear"},
    "rtn": {
        **_WHOLE_DOMAINS,
        "weight": 0.3,
        "estimator": "linear",
        "entropy_weight": 0.1,
        "diverse": False,
    },
}


def papers_form(name: str) -> Method:
    return METHODS[name](**_SETTINGS.get(name, {}))


def cases(quick: bool, adapt_python: str | None) -> Iterator[Case]:
    for name, kind in METHODS.items():
        # AdaBN has nothing to do without BatchNorm, and is timed on LeNet.
        if issubclass(kind, Method) and name != "adabn" and (name == "dann" or not quick):
            method = papers_form(name)
            training = Training(_mlp(100), method, Optimizer(), _features(), BATCH_SIZE)
            target = Target(8 if on_cpu() else 10) if name == "wdgrl" else None
            entries = _entries(name, training, adapt_python)
            yield Case(f"{name} step, 512 → 100", entries, _work(training, 100), target)


def amazon_training() -> Training:
    source, target = read("amazon:books/train"), read("amazon:electronics/train")
    encoder = MatrixEncoder.fit([source, target])
    labels, _ = class_numbers(source.labels, find_classes(source))
    pool = Batch(encoder.encode(source), labels, encoder.encode(target))
    method = papers_form("wdgrl")
    return Training(_mlp(500), method, Optimizer(weight_decay=1e-4), pool, BATCH_SIZE)


def amazon_cases(adapt_python: str | None) -> Iterator[Case]:
    training = amazon_training()
    entries = _entries("wdgrl", training, adapt_python)
    if on_cpu():
        entries.insert(2, Entry("PyTorch", lambda: _torch(training, keep_sparse=True), "sparse"))
    goal = Target(3.5 if on_cpu() else 10)
    yield Case("wdgrl step, Amazon, 5,000 → 500", entries, _work(training, 500), goal)


def torch_entries(training: Training) -> list[Entry]:
    return [
        Entry("PyTorch", lambda: _torch(training)),
        Entry("torch.compile", lambda: _torch(training, compiled=True)),
    ]


def _entries(name: str, training: Training, adapt_python: str | None) -> list[Entry]:
    entries = [Entry("jaxda", lambda: Steps(training))]
    if name in _IN_PYTORCH:
        entries += torch_entries(training)
    if name in _IN_SKADA:
        entries.append(Entry("skada", lambda: _skada(training), other_work=_IN_SKADA[name]))
    if name in _IN_ADAPT:
        adapt = functools.partial(AdaptSteps, training, adapt_python)
        entries.append(Entry("adapt", adapt, other_work=_IN_ADAPT[name]))
    return entries


def _mlp(width: int) -> Network:
    return Network(name="mlp", hidden=(width,))


def _features() -> Batch:
    """Random rows as wide as ResNet-18's features, in 10 classes."""
    random = np.random.default_rng(0)
    source, target = random.standard_normal((2, 4096, 512), np.float32)
    return Batch(source, random.integers(0, 10, len(source), np.int32), target + 0.25)


def _work(training: Training, width: int) -> Work:
    """The first layer's products and Adam's traffic, with the critic's or the kernel's products."""
    method, rows = training.method, training.pool.inputs
    entries = rows.nnz / rows.shape[0] if sparse.issparse(rows) else rows.shape[1]
    flops = 2 * BATCH_SIZE * (method.uses_source + method.uses_target) * entries * width
    size = 4 * rows.shape[1] * width
    if "extractor" in method.frozen_groups:
        return Work(flops, size, size)
    flops *= 2  # the weights' gradient
    if isinstance(method, MMD):
        flops += mmd_flops(BATCH_SIZE, width)
    if type(method) is WDGRL:
        flops += method.critic_steps * critic_flops(BATCH_SIZE, width, method.critic_width)
    return Work(flops, 6 * size, 3 * size)  # the weights and two moments, read and written


def _torch(training: Training, compiled: bool = False, keep_sparse: bool = False) -> Runner:
    from benchmarks.speed import torch_steps

    return torch_steps.build(training, compiled, keep_sparse)


def _skada(training: Training) -> Runner:
    from benchmarks.speed.skada_steps import SkadaSteps

    return SkadaSteps(training)
