"""The parts that need only JAX, Flax, optax, chex and NumPy, and PyTorch if it is to compete."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.accelerator import Found

_AGREEING = "wdgrl", "mmd", "coral", "dann", "ldc", "bnm", "self_training"


def devices(scratch: Path, small: bool) -> Found:
    import jax

    from jaxda.runtime.devices import describe

    passed = small or jax.default_backend() != "cpu"
    return {"passed": passed, "devices": describe(jax.devices()), "jax": jax.__version__}


def agreement(scratch: Path, small: bool) -> Found:
    """The relative gap from the CPU's update of the weights, after five steps."""
    import jax
    from jax.flatten_util import ravel_pytree

    from benchmarks.speed.methods import dense_network, papers_form
    from jaxda import Batch, Optimizer, Trainer
    from jaxda.models.digits import lenet
    from jaxda.models.mlp import mlp
    from jaxda.models.stages import Stages

    def update(module: Stages, method: Any, shape: tuple[int, ...], device: Any) -> np.ndarray:
        source, target = np.float32(np.random.default_rng(0).random((2, 64, *shape)))
        with jax.default_device(device):
            batch, key = Batch(source, np.arange(64) % 4, target + 0.1), jax.random.key(0)
            trainer = Trainer(module, method, Optimizer(0.01, name="sgd"))
            state = first = jax.jit(Trainer.init_unchecked)(trainer, key, batch, 5, None)
            for _ in range(5):
                state, _ = jax.jit(Trainer.step)(trainer, state, batch, key)
            return np.subtract(ravel_pytree(state.model)[0], ravel_pytree(first.model)[0])

    dense = dense_network(64, classes=4)
    names = _AGREEING[:2] if small else _AGREEING
    cases = {name: (dense, papers_form(name), (32,)) for name in names}
    cases["lenet"] = Stages((*lenet(), *mlp((), 4))), papers_form("ddc"), (28, 28, 3)
    gaps = {}
    for name, case in cases.items():
        ours, cpus = (update(*case, x) for x in (jax.devices()[0], jax.devices("cpu")[0]))
        gaps[name] = float(np.linalg.norm(ours - cpus) / np.linalg.norm(cpus))
    return {"passed": all(gap < 0.05 for gap in gaps.values()), "gaps": gaps}


def kernels(scratch: Path, small: bool) -> Found:
    """The losses with their gradients. One n × n matrix of the largest MMD would take 1,074 MB."""
    from benchmarks.speed import kernels, setting

    setting.set_up(str(scratch))
    return _contests(kernels.accelerator_cases(small)) | {"aim": "an MMD without n² memory"}


def steps(scratch: Path, small: bool) -> Found:
    from benchmarks.speed import methods, setting

    setting.set_up(str(scratch))
    return _contests([methods.case("wdgrl")]) | {"aim": "10 times PyTorch"}


def _contests(cases: Iterable[Any]) -> Found:
    """Beside eager PyTorch. They fail only if its results differ."""
    from benchmarks.speed.contest import hold

    found: Found = {"passed": True}
    for case in cases:
        entries = [entry for entry in case.entries if entry.peer in ("jaxda", "PyTorch")]
        ours, *peers = hold(case._replace(entries=entries, work=()), 5, 0.05).results
        assert ours.seconds
        fastest = min((peer.seconds for peer in peers if peer.seconds), default=None)
        found[case.title] = {
            "seconds": ours.seconds,
            "peak_bytes": ours.peak_bytes,
            "times_pytorch": fastest / ours.seconds if fastest else peers[0].absent,
        }
        found["passed"] &= not any(peer.agrees is False for peer in peers)
    return found
