"""The parts that need all of jaxda's dependencies."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.accelerator import Found
from benchmarks.cache import ROOT


def resuming(scratch: Path, small: bool) -> Found:
    """Each is a process with its own compilation, as after a pre-emption: a GPU tunes anew."""
    for name, count in ("whole", 400), ("halves", 200), ("halves", 400):
        _python(
            *("-m", "jaxda", "train", "--config", "configs/demo.toml", "--workdir", scratch / name),
            *(f"--set=train.steps={count}", "--set=train.schedule=constant"),
            JAX_ENABLE_COMPILATION_CACHE="false",
        )
    whole, halves = ((scratch / x / "predictions.csv").read_bytes() for x in ("whole", "halves"))
    return {"passed": whole == halves}


def bfloat16(scratch: Path, small: bool) -> Found:
    """Without adapting, whose outcome would vary by more than the precision makes it."""
    settings = {"method.weight": 0, "data.target": "digits:upright", "train.steps": 500}
    full, half = (
        _train(scratch / x, settings | {"train.precision": x})["target_accuracy"]
        for x in ("float32", "bfloat16")
    )
    return {"passed": abs(full - half) <= 0.005, "float32": full, "bfloat16": half}


def sweep(scratch: Path, small: bool) -> Found:
    """Whole commands, and of them the time in steps."""
    found: Found = {"aim": "64 members in the time of 4"}
    for members in 4, 64:
        folder, started = scratch / str(members), time.perf_counter()
        _python(
            *("-m", "jaxda", "sweep", "--config", "configs/demo.toml", "--workdir", folder),
            f"--set=sweep.method.weight={[0.01 * (n + 1) for n in range(members)]}",
            f"--set=train.steps={50 if small else 2000}",
        )
        found[f"command_of_{members}"] = time.perf_counter() - started
    return found


def fine_tuning(scratch: Path, small: bool) -> Found:
    """Images a second through DAN on the whole of ResNet-18, from JPEG files."""
    from benchmarks.speed.methods import papers_form
    from jaxda import Optimizer, Trainer
    from jaxda.models.network import Network

    side, batch, count = (64, 4, 3) if small else (224, 64, 30)
    module = Network(name="resnet18", finetune=True, fixed_statistics=True).build(4)
    found = {}
    for precision in "float32", "bfloat16":
        trainer = Trainer(module, papers_form("dan"), Optimizer(1e-5), precision)
        loop, state = _streaming(trainer, scratch, side, batch)
        found[precision] = 2 * batch * count / _seconds(loop, state, count)
    return found


def overlap(scratch: Path, small: bool) -> Found:
    """The loop, with a step that only waits for as long as decoding takes."""
    from benchmarks.speed.methods import papers_form
    from jaxda import Trainer
    from jaxda.models.network import Network

    trainer, count = Trainer(Network(name="mlp").build(4), papers_form("ddc")), 40
    loop, state = _streaming(trainer, scratch, 224, 16)
    started = time.perf_counter()
    for step in range(count):
        loop.feed.gather(step)
    decoding = time.perf_counter() - started

    def wait(trainer: Any, state: Any, *_: Any) -> Any:
        time.sleep(decoding / count)
        return state._replace(step=np.asarray(state.step) + 1), {"loss": 0.0}

    loop._compiled = wait
    ratio = _seconds(loop, state, count) / decoding
    return {"loop_over_the_slower": ratio, "aim": 1.2, "decoding_seconds": decoding / count}


def _streaming(trainer: Any, scratch: Path, side: int, batch: int) -> tuple[Any, Any]:
    """A loop over files, after its first step."""
    import jax
    from PIL import Image

    from jaxda import Batch
    from jaxda.data.read import read
    from jaxda.problem.embedding import backbone_encoder
    from jaxda.training.feed import Feed
    from jaxda.training.loop import Loop

    for number, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (64, 30, 30, 3))):
        Image.fromarray(np.uint8(pixels)).resize((300, 300)).save(scratch / f"{number}.jpg")
    rows, key = backbone_encoder("resnet18", side).encode(read(str(scratch))), jax.random.key(0)
    feed = Feed(trainer.module, Batch(rows, np.arange(64) % 4, rows), batch, seed=0)
    feed.fits = False
    state = jax.jit(type(trainer).init)(trainer, key, feed.gather(0), 1000)
    loop = Loop(trainer, feed, key, devices=jax.devices())
    return loop, loop.advance(state, 1)[0]


def _seconds(loop: Any, state: Any, count: int) -> float:
    end, started = int(state.step) + count, time.perf_counter()
    while left := end - int(state.step):
        state, _ = loop.advance(state, left)
    return time.perf_counter() - started


def _train(folder: Path, settings: Found) -> Found:
    from jaxda.config.request import Request
    from jaxda.report.results import as_json
    from jaxda.run.run import Run
    from jaxda.store.folder import RunFolder

    overrides = [f"{key}={json.dumps(value)}" for key, value in settings.items()]
    request = Request.from_file(ROOT / "configs/demo.toml", overrides)
    return as_json(Run.fit(request, RunFolder(folder)).result)


def _python(*arguments: object, **variables: str) -> None:
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, cwd=ROOT, env=os.environ | variables, check=True)
