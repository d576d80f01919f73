"""Each gradient method's step on a small dense network."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.speed.adapt_steps import AdaptSteps
from benchmarks.speed.contest import Case, Entry, Target
from benchmarks.speed.hardware import Work, on_cpu, optimizer_pass
from benchmarks.speed.kernels import critic_flops, mmd_flops
from benchmarks.speed.runner import Runner
from benchmarks.speed.steps import Steps, Training
from jaxda.methods import METHODS, MMD, WDGRL, Method
from jaxda.methods.base import Batch
from jaxda.models.mlp import mlp
from jaxda.models.stages import Stages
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
            yield case(name, adapt_python)


def case(name: str, adapt_python: str | None = None) -> Case:
    module = dense_network(100, classes=10)
    training = Training(module, papers_form(name), Optimizer(), _features(), BATCH_SIZE)
    target = Target(8 if on_cpu() else 10) if name == "wdgrl" else None
    contestants = entries(name, training, adapt_python)
    return Case(f"{name} step, 512 → 100", contestants, work(training, 100), target)


def torch_entries(training: Training) -> list[Entry]:
    return [
        Entry("PyTorch", lambda: in_torch(training)),
        Entry("torch.compile", lambda: in_torch(training, compiled=True)),
    ]


def entries(name: str, training: Training, adapt_python: str | None) -> list[Entry]:
    found = [Entry("jaxda", lambda: Steps(training))]
    if name in _IN_PYTORCH:
        found += torch_entries(training)
    if name in _IN_SKADA:
        found.append(Entry("skada", lambda: _skada(training), other_work=_IN_SKADA[name]))
    if name in _IN_ADAPT:
        adapt = functools.partial(AdaptSteps, training, adapt_python)
        found.append(Entry("adapt", adapt, other_work=_IN_ADAPT[name]))
    return found


def dense_network(width: int, classes: int) -> Stages:
    return Stages(mlp((width,), classes))


def _features() -> Batch:
    """Random rows as wide as ResNet-18's features, in 10 classes."""
    random = np.random.default_rng(0)
    source, target = random.standard_normal((2, 4096, 512), np.float32)
    return Batch(source, random.integers(0, 10, len(source), np.int32), target + 0.25)


def work(training: Training, width: int) -> tuple[Work, ...]:
    """The first layer's products, the critic's or the kernel's, and then Adam's pass."""
    method, rows = training.method, training.pool.inputs
    size = 4 * rows.shape[1] * width
    entries = rows.nnz / rows.shape[0] if sparse.issparse(rows) else rows.shape[1]
    entries *= BATCH_SIZE * (method.uses_source + method.uses_target)
    used = len(np.unique(rows[:BATCH_SIZE].indices)) if sparse.issparse(rows) else rows.shape[1]
    forward = Work(2 * entries * width, 4 * used * width, size)
    if "extractor" in method.frozen_groups:
        return (forward,)
    phases = [forward, Work(forward.flops, 0, 0), optimizer_pass(rows.shape[1] * width, moments=2)]
    if isinstance(method, MMD):
        phases.append(Work(mmd_flops(BATCH_SIZE, width), 0, 0))
    if type(method) is WDGRL:
        products = Work(critic_flops(BATCH_SIZE, width, method.critic_width), 0, 0)
        update = optimizer_pass(width * method.critic_width, moments=2)
        phases += [products, update] * method.critic_steps
    return tuple(phases)


def in_torch(training: Training, compiled: bool = False, keep_sparse: bool = False) -> Runner:
    from benchmarks.speed import torch_steps

    return torch_steps.build(training, compiled, keep_sparse)


def _skada(training: Training) -> Runner:
    from benchmarks.speed.skada_steps import SkadaSteps

    return SkadaSteps(training)
