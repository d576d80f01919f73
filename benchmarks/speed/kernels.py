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
from jaxda.losses.adversarial import relu_critic_loss
from jaxda.methods.mmd import PAPER_BANDWIDTHS

WIDTH, CRITIC_WIDTH, GAMMA = 500, 100, 10.0
SIZES = 32, 256, 2048, 16_384
_MOST_MMD_ROWS = 2048  # for a peer that holds whole kernel matrices
_AHEAD = Target(1.1, ("torch.compile",))
_WELL_AHEAD = Target(1.2, ("torch.compile", "ott-jax"))

EPSILON, TOLERANCE = 2.0, 1e-4  # the costs have a mean of 410, and a deviation of 30
PROJECTIONS, PERMUTATIONS, CLASSES = 128, 999, 10
JOINT_BANDWIDTHS = (100.0, 200.0, 400.0, 800.0, 1600.0), (8.0,)
TEST_BANDWIDTH = 400.0

_OURS: dict[str, Callable[..., Array]] = {
    "mmd2": functools.partial(losses.mmd2, bandwidths=PAPER_BANDWIDTHS),
    "linear_mmd2": functools.partial(losses.linear_mmd2, bandwidths=PAPER_BANDWIDTHS),
    "coral": losses.coral,
    "sinkhorn": functools.partial(losses.sinkhorn, epsilon=EPSILON, tolerance=TOLERANCE),
}


def cases(quick: bool) -> Iterator[Case]:
    for make in _mmd, _linear_mmd, _coral, _critic:
        yield from map(make, SIZES[:1] if quick else SIZES)
    yield from map(_sliced, SIZES[:1] if quick else SIZES)
    for make in _sinkhorn, _joint_mmd, _mmd_test:  # all or some contestants hold n × n matrices
        yield from map(make, SIZES[:1] if quick else SIZES[:-1])


def accelerator_cases(small: bool) -> Iterator[Case]:
    """Few enough to compile in a minute."""
    yield _mmd(SIZES[0] if small else SIZES[-1])
    yield from (make(SIZES[0] if small else SIZES[2]) for make in (_coral, _sinkhorn, _sliced))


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
    work = [Work(critic_flops(rows, WIDTH, CRITIC_WIDTH), size, size)]
    return Case("Critic loss", entries, work, rows=rows)


def _sinkhorn(rows: int) -> Case:
    def ott() -> Runner:
        from benchmarks.speed import ott_losses

        loss = functools.partial(ott_losses.sinkhorn, epsilon=EPSILON, tolerance=TOLERANCE)
        return _with_gradients(loss, *samples(rows))

    entries = [
        Entry("jaxda", lambda: ours("sinkhorn", rows)),
        *_torch_entries("sinkhorn", rows, epsilon=EPSILON, tolerance=TOLERANCE),
        Entry("ott-jax", ott),
    ]
    # Three cost matrices, and four plans that pull on the rows.
    work = _work(rows, 2 * 7 * rows**2 * WIDTH)
    return Case("Sinkhorn divergence", entries, work, _WELL_AHEAD, rows, tolerance=1e-2)


def _sliced(rows: int) -> Case:
    key = jax.random.key(0)
    loss = functools.partial(losses.sliced_wasserstein, projections=PROJECTIONS)

    def ott() -> Runner:
        from benchmarks.speed import ott_losses

        loss = functools.partial(ott_losses.sliced_wasserstein, projections=PROJECTIONS)
        return _with_gradients(loss, *samples(rows), key)

    normal = np.asarray(jax.random.normal(key, (PROJECTIONS, WIDTH)))
    entries = [
        Entry("jaxda", lambda: _with_gradients(loss, *samples(rows), key)),
        *_torch_entries("sliced_wasserstein", rows, normal=normal),
        Entry("ott-jax", ott),
    ]
    work = _work(rows, 2 * 4 * rows * WIDTH * PROJECTIONS)
    # Rounding swaps a few neighbours on a line, which trade their gradients.
    return Case("Sliced Wasserstein", entries, work, _WELL_AHEAD, rows, tolerance=1e-2)


def _joint_mmd(rows: int) -> Case:
    """The second layer is the first few features, as narrow as a classifier's output."""

    def loss(source: Array, target: Array) -> Array:
        layers = ([x, x[:, :CLASSES]] for x in (source, target))
        return losses.joint_mmd2(*layers, JOINT_BANDWIDTHS)  # type: ignore[call-arg]

    entries = [
        Entry("jaxda", lambda: _with_gradients(loss, *samples(rows))),
        *_torch_entries("joint_mmd2", rows, bandwidths=JOINT_BANDWIDTHS, narrow=CLASSES),
    ]
    work = _work(rows, mmd_flops(rows, WIDTH + CLASSES))
    return Case("Joint MMD", entries, work, _WELL_AHEAD, rows)


def _mmd_test(rows: int) -> Case:
    """It has no gradient. The samples differ so much that every contestant finds the least p."""

    def test(source: Array, target: Array, key: Array) -> Outputs:
        p = losses.mmd_test(source, target, key, TEST_BANDWIDTH, permutations=PERMUTATIONS)
        return {"p": p}

    def peer(compiled: bool) -> Runner:
        from benchmarks.speed import torch_losses

        return torch_losses.mmd_test(samples(rows), TEST_BANDWIDTH, PERMUTATIONS, compiled)

    entries = [
        Entry("jaxda", lambda: JaxFunction(test, *samples(rows), jax.random.key(0))),
        Entry("PyTorch", lambda: peer(compiled=False)),
        Entry("torch.compile", lambda: peer(compiled=True)),
    ]
    size = 2 * rows * WIDTH * 4
    work = [Work((2 * rows) ** 2 * (WIDTH + 2 * PERMUTATIONS), size, size)]
    return Case("MMD permutation test", entries, work, _WELL_AHEAD, rows)


def _work(rows: int, flops: float) -> list[Work]:
    size = 2 * 2 * rows * WIDTH * 4  # both samples, and their gradients
    return [Work(flops, size, size)]


def _entries(name: str, rows: int) -> list[Entry]:
    return [Entry("jaxda", lambda: ours(name, rows)), *_torch_entries(name, rows)]


def _torch_entries(name: str, rows: int, **options: Any) -> list[Entry]:
    return [
        Entry("PyTorch", lambda: _torch(name, rows, **options)),
        Entry("torch.compile", lambda: _torch(name, rows, compiled=True, **options)),
    ]


def _with_gradients(loss: Callable[..., Array], *arguments: Any) -> JaxFunction:
    def call(*arguments: Array) -> Outputs:
        value, (first, second) = jax.value_and_grad(loss, (0, 1))(*arguments)
        return {"value": value, "first gradient": first, "second gradient": second}

    return JaxFunction(call, *arguments)


def _torch(name: str, rows: int, compiled: bool = False, **options: Any) -> Runner:
    from benchmarks.speed import torch_losses

    arrays = {k: torch_losses.tensor(x) for k, x in options.items() if isinstance(x, np.ndarray)}
    loss = functools.partial(getattr(torch_losses, name), **(options | arrays))
    return torch_losses.with_gradients(loss, samples(rows), compiled)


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
