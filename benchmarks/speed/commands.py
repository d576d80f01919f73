"""Whole commands, each in a new process, from its start."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.contest import Case, Entry, Target
from benchmarks.speed.hardware import Work, on_cpu
from benchmarks.speed.kernels import WIDTH, mmd_flops
from benchmarks.speed.runner import Outputs, Runner, peak_memory

_ROOT = Path(__file__).parents[2]
_WORKDIR = "{workdir}"
_SMALL_MODEL = """
[data]
source = "digits:upright"
target = "digits:rotated"

[model]
hidden = [64]

[method]
name = "mmd"
class_weighted = false

[train]
steps = 1000
learning_rate = 3e-3
"""
_WEIGHTS = [0.1, 0.3, 1.0, 3.0]
_LARGEST_MMD = "from benchmarks.speed.kernels import ours; ours('mmd2', {}).run(1)"


class Command(Runner):
    """Its first run finds the compilation cache empty, and each run has a new run folder.

    Attributes:
        to_first_step: stops the clock when a step has been logged, instead of at the exit.
        scale: how many such commands one run stands for.
    """

    def __init__(self, *arguments: str, to_first_step: bool = False, scale: int = 1) -> None:
        self.arguments, self.to_first_step, self.scale = arguments, to_first_step, scale
        self.folder = tempfile.TemporaryDirectory()
        Path(self.folder.name, "small.toml").write_text(_SMALL_MODEL)
        self.environment = os.environ | {
            "JAX_COMPILATION_CACHE_DIR": str(Path(self.folder.name, "compiled")),
            "PYTHONPATH": str(_ROOT),
        }
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installation has its bytecode
        self.first_seconds: float | None = None

    def first(self) -> Outputs:
        self.first_seconds, _ = self._execute()
        return {}

    def time(self, calls: int) -> float:
        return sum(self.time_and_memory()[0] for _ in range(calls))

    def time_and_memory(self) -> tuple[float, int | None]:
        seconds, peak = self._execute()
        if self.first_seconds is not None:
            self.compile_seconds = max(self.first_seconds - seconds, 0)
        return self.scale * seconds, peak

    def close(self) -> None:
        self.folder.cleanup()

    def _execute(self) -> tuple[float, int | None]:
        workdir = Path(tempfile.mkdtemp(dir=self.folder.name), "run")
        command = [sys.executable, *(str(workdir) if x == _WORKDIR else x for x in self.arguments)]
        log, metrics = workdir.with_name("log"), workdir / "metrics.jsonl"
        started, stopped, peak = time.perf_counter(), None, None
        with log.open("w") as output:
            process = subprocess.Popen(
                command, cwd=self.folder.name, env=self.environment, stdout=output, stderr=output
            )
        # The peak that the system reports at the exit would include this process's own.
        while process.poll() is None:
            time.sleep(0.005)
            peak = peak_memory(process.pid) or peak
            if self.to_first_step and not stopped and metrics.exists() and metrics.stat().st_size:
                stopped = time.perf_counter()
        if process.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{log.read_text()}")
        return (stopped or time.perf_counter()) - started, peak


class Once(Command):
    """A command too long to warm up. Its time includes its compilation."""

    first_calls = 0

    def first(self) -> Outputs:
        return {}


def cases(quick: bool) -> Iterator[Case]:
    helped = Entry("jaxda", lambda: Command("-m", "jaxda", "--help"))
    yield Case("`jaxda --help`", [helped], target=Target(seconds=0.5))
    brief = _jaxda("train", "train.log_every=1", "train.steps=2")
    first_step = Entry("jaxda", lambda: Command(*brief, to_first_step=True))
    yield Case(
        "A repeated `jaxda train`, to its first step", [first_step], target=Target(seconds=3)
    )
    if quick:
        return
    toy = *brief, "--set=data.source=toy:source", "--set=data.target=toy:target"
    entry = Entry("jaxda", lambda: Command(*toy, to_first_step=True))
    yield Case("The same, on data that needs no scikit-learn", [entry], target=Target(seconds=3))
    singly = Entry("32 commands", lambda: Command(*_jaxda("train"), scale=32), "scaled from one")
    yield Case("A sweep of 32 small models", [_sweep(32), singly], target=Target(5, (singly.peer,)))
    if not on_cpu():
        few = _sweep(4)._replace(peer="4 members")
        yield Case("A sweep of 64 small models", [_sweep(64), few], target=Target(1, (few.peer,)))


def memory_cases(quick: bool) -> Iterator[Case]:
    rows = 512 if quick else 32_768
    entry = Entry("jaxda", lambda: Once("-c", _LARGEST_MMD.format(rows)))
    work, target = Work(mmd_flops(rows, WIDTH), 0, 0), None if quick else Target(memory=2e9)
    yield Case(
        f"A process that takes MMD's gradient on {rows:,} rows a side", [entry], [work], target
    )


def _sweep(members: int) -> Entry:
    seeds = list(range(members // len(_WEIGHTS)))
    arguments = _jaxda("sweep", f"sweep.seed={seeds}", f"sweep.method.weight={_WEIGHTS}")
    return Entry("jaxda", lambda: Command(*arguments))


def _jaxda(command: str, *settings: str) -> list[str]:
    options = [f"--set={setting}" for setting in settings]
    return ["-m", "jaxda", command, "--config", "small.toml", "--workdir", _WORKDIR, *options]
