"""The losses, each with its gradient, on 500 features."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax import Array

from benchmarks.speed.contest import Case, Entry, Target
from benchmarks.speed.hardware import Work, on_cpu
from benchmarks.speed.jax_runner import JaxFunction
from benchmarks.speed.runner import Outputs, Runner, Unavailable
from jaxda import losses
from jaxda.losses.wasserstein import relu_critic_loss
from jaxda.methods.mmd import PAPER_BANDWIDTHS

WIDTH, CRITIC_WIDTH, GAMMA = 500, 100, 10.0
SIZES = 32, 256, 2048, 16_384
_MOST_MMD_ROWS = 2048  # for a peer that holds whole kernel matrices
_AHEAD = Target(1.1, "torch.compile")

_OURS: dict[str, Callable[..., Array]] = {
    "mmd2": functools.partial(losses.mmd2, bandwidths=PAPER_BANDWIDTHS),
    "linear_mmd2": functools.partial(losses.linear_mmd2, bandwidths=PAPER_BANDWIDTHS),
    "coral": losses.coral,
}


def cases(quick: bool) -> Iterator[Case]:
    for make in _mmd, _linear_mmd, _coral, _critic:
        yield from map(make, SIZES[:1] if quick else SIZES)


def samples(rows: int) -> list[np.ndarray]:
    """Like a ReLU layer's activations, with the target shifted."""
    normal = np.random.default_rng(0).standard_normal((2, rows, WIDTH), np.float32)
    return [np.maximum(normal[0], 0), np.maximum(normal[1] + 0.25, 0)]


def ours(name: str, rows: int) -> JaxFunction:
    return _with_gradients(_OURS[name], *samples(rows))


def mmd_flops(rows: int, width: int) -> float:
    """Half of the pooled rows' Gram matrix, and one full product for the gradient."""
    return 3 * (2 * rows) ** 2 * width


def critic_flops(rows: int, width: int, critic_width: int) -> float:
    """Two products over both samples, and two over them and the points between."""
    return 2 * (2 * 2 + 2 * 3) * rows * width * critic_width


def _mmd(rows: int) -> Case:
    entries = _entries("mmd2", rows)
    entries.insert(2, Entry("PyTorch", lambda: _torch("usual_mmd2", rows), "with exp"))
    entries.append(Entry("skada", lambda: _skada_mmd(rows), other_work="distances not squared"))
    if rows > _MOST_MMD_ROWS:
        entries[1:] = [Entry("PyTorch", lambda: _strips(rows), "in strips")]
    target = _AHEAD if rows <= _MOST_MMD_ROWS else Target(5)
    work = _work(rows, mmd_flops(rows, WIDTH))
    return Case("19-kernel MMD", entries, work, target, rows)


def _linear_mmd(rows: int) -> Case:
    return Case("Linear-time MMD", _entries("linear_mmd2", rows), _work(rows, 0), _AHEAD, rows)


def _coral(rows: int) -> Case:
    entries = [*_entries("coral", rows), Entry("skada", lambda: _skada_coral(rows))]
    return Case(
        "CORAL", entries, _work(rows, 6 * rows * WIDTH * min(2 * rows, WIDTH)), _AHEAD, rows
    )


def _critic(rows: int) -> Case:
    def loss(kernel: Array, readout: Array, bias: Array, *rest: Array) -> Array:
        return relu_critic_loss((kernel, bias, readout), *rest, gamma=GAMMA)  # type: ignore[misc]

    def peer(compiled: bool) -> Runner:
        from benchmarks.speed import torch_losses

        features = torch_losses.tensor(np.concatenate(samples(rows)))
        fraction = torch_losses.tensor(jax.random.uniform(key, (rows, 1)))
        bias = torch_losses.tensor(weights[2])

        def theirs(kernel: Any, readout: Any) -> Any:
            def critic(x: Any) -> Any:
                return bias.addmm(x, kernel).relu() @ readout

            return torch_losses.critic_loss(critic, features, fraction, GAMMA)

        return torch_losses.with_gradients(theirs, weights[:2], compiled)

    random, key = np.random.default_rng(1), jax.random.key(0)
    shapes = (WIDTH, CRITIC_WIDTH), CRITIC_WIDTH, CRITIC_WIDTH
    weights = [0.05 * random.standard_normal(shape, np.float32) for shape in shapes]
    entries = [
        Entry("jaxda", lambda: _with_gradients(loss, *weights, *samples(rows), key)),
        Entry("PyTorch", lambda: peer(compiled=False)),
        Entry("torch.compile", lambda: peer(compiled=True)),
    ]
    size = 2 * rows * WIDTH * 4
    work = Work(critic_flops(rows, WIDTH, CRITIC_WIDTH), size, size)
    return Case("Critic loss", entries, work, rows=rows)


def _work(rows: int, flops: float) -> Work:
    size = 2 * 2 * rows * WIDTH * 4  # both samples, and their gradients
    return Work(flops, size, size)


def _entries(name: str, rows: int) -> list[Entry]:
    return [
        Entry("jaxda", lambda: ours(name, rows)),
        Entry("PyTorch", lambda: _torch(name, rows)),
        Entry("torch.compile", lambda: _torch(name, rows, compiled=True)),
    ]


def _with_gradients(loss: Callable[..., Array], *arguments: Any) -> JaxFunction:
    def call(*arguments: Array) -> Outputs:
        value, (first, second) = jax.value_and_grad(loss, (0, 1))(*arguments)
        return {"value": value, "first gradient": first, "second gradient": second}

    return JaxFunction(call, *arguments)


def _torch(name: str, rows: int, compiled: bool = False) -> Runner:
    from benchmarks.speed import torch_losses

    return torch_losses.with_gradients(getattr(torch_losses, name), samples(rows), compiled)


def _strips(rows: int) -> Runner:
    from benchmarks.speed import torch_losses

    if on_cpu():
        raise Unavailable("left out on the CPU for its length")
    return torch_losses.mmd2_in_strips(samples(rows))


def _skada_mmd(rows: int) -> Runner:
    from skada.deep.losses import dan_loss

    from benchmarks.speed.torch_losses import with_gradients

    return with_gradients(functools.partial(dan_loss, sigmas=PAPER_BANDWIDTHS), samples(rows))


def _skada_coral(rows: int) -> Runner:
    from skada.deep.losses import deepcoral_loss

    from benchmarks.speed.torch_losses import with_gradients

    # `torch.cov` centres the rows anyway.
    return with_gradients(functools.partial(deepcoral_loss, assume_centered=True), samples(rows))
