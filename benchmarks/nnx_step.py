"""Compares the step of an NNX network with its Linen twin's: the programs, and then the time.

python -m benchmarks.nnx_step [--rounds 0]
"""

import argparse
import statistics
import time
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import optax
from flax import nnx

from jaxda import Batch, Trainer
from jaxda.methods import LDC, WDGRL, Method

_DEPTH, _CLASSES, _ROWS, _STEPS = 3, 10, 64, 50


class LinenNet(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x: jax.Array, train: bool) -> jax.Array:
        for number in range(_DEPTH):
            x = nn.Dense(self.width, name=f"dense{number}")(x)
            x = nn.relu(nn.BatchNorm(not train, name=f"norm{number}")(x))
            x = nn.Dropout(0.1, deterministic=not train)(x)
        return nn.Dense(_CLASSES, name="head")(x)


class NnxNet(nnx.Module):
    def __init__(self, width: int, rngs: nnx.Rngs) -> None:
        for number in range(_DEPTH):
            setattr(self, f"dense{number}", nnx.Linear(width, width, rngs=rngs))
            setattr(self, f"norm{number}", nnx.BatchNorm(width, rngs=rngs))
        self.dropout = nnx.Dropout(0.1, rngs=rngs)
        self.head = nnx.Linear(width, _CLASSES, rngs=rngs)

    def __call__(self, x: jax.Array) -> jax.Array:
        for number in range(_DEPTH):
            x = getattr(self, f"dense{number}")(x)
            x = self.dropout(nnx.relu(getattr(self, f"norm{number}")(x)))
        return self.head(x)


def compare(method: Method, width: int, rounds: int) -> dict[str, float]:
    """NNX's figures over Linen's. The two take turns, so a busy machine slows both."""
    source, target = np.float32(np.random.default_rng(0).normal(size=(2, _ROWS, width)))
    batch = jax.device_put(Batch(source, np.arange(_ROWS) % _CLASSES, target))
    key = jax.random.key(0)
    linen = Trainer(LinenNet(width), method, optax.adam(1e-3))
    twin = linen.replace(module=NnxNet(width, nnx.Rngs(0)))
    state = jax.jit(Trainer.init)(twin, key, batch, _STEPS)  # it serves both
    step = jax.jit(Trainer.step)

    def cost(trainer: Trainer) -> Any:
        return step.lower(trainer, state, batch, key).compile().cost_analysis()

    def seconds(trainer: Trainer) -> float:
        current = jax.block_until_ready(step(trainer, state, batch, key))[0]
        started = time.perf_counter()
        for _ in range(_STEPS):
            current, _ = step(trainer, current, batch, key)
        jax.block_until_ready(current)
        return time.perf_counter() - started

    ours, theirs = cost(twin), cost(linen)
    ratios = {name: ours[name] / theirs[name] for name in ("flops", "bytes accessed")}
    if rounds:
        ratios["time"] = statistics.median(seconds(twin) / seconds(linen) for _ in range(rounds))
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.nnx_step", description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="timed turns; 0 times nothing")
    parser.add_argument("--widths", type=int, nargs="+", default=[32, 512])
    options = parser.parse_args()
    for method in (WDGRL(), LDC()):
        for width in options.widths:
            ratios = compare(method, width, options.rounds)
            figures = ", ".join(f"{name} {ratio:.3f}" for name, ratio in ratios.items())
            print(f"{type(method).__name__}, {width} wide, NNX / Linen: {figures}", flush=True)


if __name__ == "__main__":
    main()
