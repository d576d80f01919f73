"""Times the Amazon WDGRL step on the CPU, in jaxda and in eager PyTorch.

    python -m benchmarks.wdgrl_step

It needs `torch` and `jaxda data fetch amazon`. The two take turns, so that a change in the
machine's load falls on both.
"""

import argparse
import os
import platform
import re
import statistics
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import jax
import numpy as np
import torch

from benchmarks.wdgrl_torch import Affine, TorchWDGRL
from jaxda.cli import process
from jaxda.data.augment import Augmentation
from jaxda.data.labels import class_numbers, find_classes
from jaxda.data.matrix_encoder import MatrixEncoder
from jaxda.data.read import read
from jaxda.methods import WDGRL
from jaxda.methods.base import Batch
from jaxda.models.network import Network
from jaxda.training.feed import Feed
from jaxda.training.loop import Loop
from jaxda.training.optimizer import Optimizer
from jaxda.training.trainer import State, Trainer

BATCH_SIZE = 32
METHOD = WDGRL(weight=1.0, gamma=10.0, critic_width=100, critic_steps=5, critic_learning_rate=1e-4)
OPTIMIZER = Optimizer(learning_rate=1e-4, weight_decay=1e-4)
CHECKED_STEPS = 3


class Contest:
    """Both implementations, with the same initial weights and the same batches."""

    def __init__(self, pool: Batch) -> None:
        trainer = Trainer(Network(name="mlp", hidden=(500,)).build(2), METHOD, OPTIMIZER)
        self.feed = Feed(trainer.module, pool, BATCH_SIZE, seed=0)
        init_key, step_key = jax.random.split(jax.random.key(0))
        self.loop = Loop(trainer, self.feed, step_key, Augmentation())
        self.state = jax.jit(Trainer.init)(trainer, init_key, self.feed.batch(0), 10_000)
        self.rival = TorchWDGRL(layers_of(self.state), pool, METHOD, OPTIMIZER)
        self.rival_step = 0

    def run_jaxda(self, steps: int) -> None:
        end = int(self.state.step) + steps
        while left := end - int(self.state.step):
            self.state, _ = self.loop.advance(self.state, left)

    def run_torch(self, steps: int) -> None:
        for rows in zip(*self.feed.rows(self.rival_step, steps), strict=True):
            self.rival.step(*rows)
        self.rival_step += steps

    def check_agreement(self) -> str:
        """Takes the first steps in both, and exits unless their losses and updates agree."""
        start, loss_gaps = layers_of(self.state), []
        for step, rows in enumerate(zip(*self.feed.rows(0, CHECKED_STEPS), strict=True)):
            self.state, ours = self.loop.advance(self.state, 1)
            theirs = self.rival.step(*rows, interpolation(self.loop.key, step))
            loss_gaps += [abs(ours[name] - float(loss)) for name, loss in theirs.items()]
        self.rival_step = CHECKED_STEPS

        update_gaps = [
            np.linalg.norm(flat(ours) - flat(theirs)) / np.linalg.norm(flat(ours) - flat(old))
            for old, ours, theirs in zip(
                start, layers_of(self.state), self.rival.layers(), strict=True
            )
        ]
        losses, updates = np.max(loss_gaps), np.max(update_gaps)
        summary = (
            f"Over {CHECKED_STEPS} steps from the same weights, the losses differ by at most "
            f"{losses:.1e}, and each layer's update by at most {updates:.1e} of its norm."
        )
        if not (losses < 1e-4 and updates < 1e-2):
            raise SystemExit(f"The implementations disagree. {summary}")
        return summary


def amazon() -> Batch:
    source, target = read("amazon:books/train"), read("amazon:electronics/train")
    encoder = MatrixEncoder.fit([source, target])
    labels, _ = class_numbers(source.labels, find_classes(source))
    return Batch(encoder.encode(source).toarray(), labels, encoder.encode(target).toarray())


def layers_of(state: State) -> list[Affine]:
    """A copy of the extractor, the classifier and the critic's two layers."""
    model, critic = state.model.network["params"], state.adversary.params["features"]["params"]
    layers = [model["hidden1"]["linear"], model["logits"]]
    return jax.tree.map(np.array, [*layers, critic["hidden"]["linear"], critic["score"]])


def flat(layer: Affine) -> np.ndarray:
    return np.append(layer["kernel"], layer["bias"])


def interpolation(loop_key: jax.Array, step: int) -> np.ndarray:
    """The fractions that the gradient penalty draws at this step, by jaxda's chain of keys."""
    step_key = jax.random.fold_in(jax.random.split(loop_key, 3)[0], step)
    keys = jax.random.split(jax.random.split(step_key)[1], METHOD.critic_steps)
    return np.stack([jax.random.uniform(key, (BATCH_SIZE, 1)) for key in keys])


def milliseconds_per_step(run: Callable[[int], None], steps: int) -> float:
    started = time.perf_counter()
    run(steps)
    return 1000 * (time.perf_counter() - started) / steps


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.+)", info.read_text())
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return f"{named[1] if named else platform.machine()}, {cores} cores, {platform.system()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=15, help="timed turns for each")
    parser.add_argument("--steps", type=int, default=100, help="steps in a turn")
    arguments = parser.parse_args()

    jax.config.update("jax_platforms", "cpu")
    process.set_up()  # the allocator's settings, which help both
    # Adam's moments decay into denormals, which XLA flushes. Threads inherit this as they start.
    flushed = torch.set_flush_denormal(True)

    pool = amazon()
    contest = Contest(pool)
    print(
        f"WDGRL on Amazon, books → electronics: {pool.source.shape[1]:,} → 500 → 2, "
        f"{BATCH_SIZE} + {BATCH_SIZE} rows, {METHOD.critic_steps} critic steps."
    )
    print(contest.check_agreement())

    runs = {"jaxda": contest.run_jaxda, "PyTorch": contest.run_torch}
    _warm_up, *rounds = (
        {name: milliseconds_per_step(run, arguments.steps) for name, run in runs.items()}
        for _ in range(1 + arguments.rounds)
    )
    print(f"\nms per step, over {arguments.rounds} turns of {arguments.steps} steps\n")
    print("| | jaxda | PyTorch | ratio |\n| --- | --- | --- | --- |")
    for title, summarise in [("median", statistics.median), ("minimum", min)]:
        ours, theirs = (summarise([times[name] for times in rounds]) for name in runs)
        print(f"| {title} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.2f} |")

    packages = ", ".join(f"{name} {version(name)}" for name in ("jax", "flax", "optax", "torch"))
    print(f"\nPython {platform.python_version()}, {packages}\n{hardware()}")
    print(
        f"PyTorch: {torch.get_num_threads()} threads, denormals {'flushed' if flushed else 'kept'}"
    )


if __name__ == "__main__":
    main()
