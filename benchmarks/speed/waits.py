"""What a user waits for: `adapt` and `predict` on real tables."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks import tasks
from benchmarks.speed.contest import Case, Entry
from benchmarks.speed.runner import Outputs, Runner
from jaxda.errors import InputError

_FIRST, _NEXT = "electricity", "adult_income"


class Wait(Runner):
    """A command. Before each call, the cache is as `prepare` left it."""

    first_calls = 0
    long_turns = 3
    compile_seconds = 0.0  # it is part of the wait

    def __init__(self) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)
        self.cache = self.folder / "compiled"
        self.environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(self.cache)}
        # The command makes its own settings, and an installation has its bytecode.
        for name in "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "PYTHONDONTWRITEBYTECODE":
            self.environment.pop(name, None)

    def prepare(self) -> None:
        """What the user has done before."""

    def work(self) -> None:
        raise NotImplementedError

    def first(self) -> Outputs:
        self.cache.mkdir()
        self.prepare()
        self.cache.rename(self.folder / "prepared")
        return {}

    def time(self, calls: int) -> float:
        seconds = 0.0
        for _ in range(calls):
            shutil.copytree(self.folder / "prepared", self.cache)
            started = time.perf_counter()
            self.work()
            seconds += time.perf_counter() - started
            shutil.rmtree(self.cache)
        return seconds

    def time_and_memory(self) -> tuple[float, None]:
        return self.time(1), None

    def close(self) -> None:
        self.scratch.cleanup()

    def jaxda(self, *arguments: object) -> None:
        command = [sys.executable, "-m", "jaxda", *map(str, arguments)]
        subprocess.run(
            command, cwd=self.folder, env=self.environment, check=True, capture_output=True
        )

    def adapt(self, table: str) -> Path:
        run = Path(tempfile.mkdtemp(dir=self.folder), "run")
        self.jaxda("adapt", *_files(table), "--label", "label", "--workdir", run)
        return run


class FirstTable(Wait):
    def work(self) -> None:
        self.adapt(_FIRST)


class NextTable(Wait):
    def prepare(self) -> None:
        self.adapt(_FIRST)

    def work(self) -> None:
        self.adapt(_NEXT)


class Predict(Wait):
    def prepare(self) -> None:
        self.model = self.adapt(_NEXT)
        pd.read_csv(_files(_NEXT)[1]).head(100).to_csv(self.folder / "rows.csv", index=False)
        self.work()

    def work(self) -> None:
        self.jaxda("predict", self.model, "rows.csv", "--output", "predictions.csv")


def cases() -> Iterator[Case]:
    _files(_FIRST)
    yield Case("`jaxda adapt`, 3,000 rows, with an empty cache", [Entry("jaxda", FirstTable)])
    yield Case("`jaxda adapt`, the next table", [Entry("jaxda", NextTable)])
    yield Case("`jaxda predict`, 100 rows", [Entry("jaxda", Predict)])


def _files(table: str) -> tuple[str, str]:
    for task in tasks.tables():
        if task.family == table:
            return task.settings["data.source"], task.settings["data.target"]
    raise InputError(f"shifts/{table} is not among the benchmarks' data")
