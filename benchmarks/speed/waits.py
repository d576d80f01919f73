"""What a user waits for, `adapt` and `predict` on real tables, beside release 0.1.0."""

import compileall
import functools
import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks import tasks
from benchmarks.speed.contest import Case, Entry, Target
from benchmarks.speed.runner import Outputs, Runner, Unavailable
from jaxda.errors import InputError

RELEASE, _COMMIT = "0.1.0", "3a90a97"
_ROOT = Path(__file__).parents[2]
_FIRST, _NEXT = "electricity", "adult_income"


class Wait(Runner):
    """One version's command. Before each call, the cache is as `prepare` left it."""

    first_calls = 0
    long_turns = 3
    compile_seconds = 0.0  # it is part of the wait

    def __init__(self, version: str) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)
        self.cache = self.folder / "compiled"
        self.environment = os.environ | {
            "JAX_COMPILATION_CACHE_DIR": str(self.cache),
            "PYTHONPATH": str(_unpack(self.folder) if version == RELEASE else _ROOT),
        }
        # Each version makes its own settings, and an installation has its bytecode.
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
    for title, kind, ratio in (
        ("`jaxda adapt`, 3,000 rows, with an empty cache", FirstTable, 2),
        ("`jaxda adapt`, the next table", NextTable, 4),
        ("`jaxda predict`, 100 rows", Predict, 2),
    ):
        entries = [Entry(name, functools.partial(kind, name)) for name in ("jaxda", RELEASE)]
        yield Case(title, entries, target=Target(ratio, RELEASE))


def _files(table: str) -> tuple[str, str]:
    for task in tasks.tables():
        if task.family == table:
            return task.settings["data.source"], task.settings["data.target"]
    raise InputError(f"shifts/{table} is not among the benchmarks' data")


def _unpack(folder: Path) -> Path:
    command = ["git", "archive", _COMMIT, "jaxda"]
    archive = subprocess.run(command, cwd=_ROOT, capture_output=True, check=False)
    if archive.returncode:
        raise Unavailable(f"this checkout's history lacks {_COMMIT}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder / "release", filter="data")
    compileall.compile_dir(folder / "release", quiet=1)
    return folder / "release"
