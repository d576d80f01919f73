"""The run folder: who may write to it, and whether this is the run that it holds."""

import contextlib
import json
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock
import tomli_w

from jaxda.data.checks import reading
from jaxda.errors import InputError
from jaxda.runs.checkpoints import Checkpoints
from jaxda.runs.config import Config
from jaxda.runs.files import replacing
from jaxda.runs.resolve import flatten, read_toml

Watch = Callable[[threading.Event], contextlib.AbstractContextManager[Any]]

FORMAT = 1
# These leave the trained model as it is. The data is compared by content, so it may move.
_MAY_CHANGE = (
    *(f"data.{entry}" for entry in ("source", "target", "test", "validation")),
    *(f"{p}.{what}_every" for p in ("train", "pretrain") for what in ("log", "checkpoint")),
    "train.steps",
)


class RunFolder:
    """Where a run keeps its config, log and checkpoints.

    Attributes:
        stop: once it is set, the run saves a checkpoint and stops.
        watch: wraps training, and may set `stop`. The command line listens for signals in it.
    """

    def __init__(self, path: Path, watch: Watch = contextlib.nullcontext) -> None:
        self.path, self.watch = path, watch
        self.checkpoints = Checkpoints(path / "checkpoints")
        self.stop = threading.Event()

    @contextlib.contextmanager
    def claim(self, config: Config, fingerprint: dict[str, str]) -> Iterator[None]:
        """Locks the folder, checks that any run in it is this one, and records the config."""
        lock = filelock.FileLock(self.path / ".lock", blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._check_ours()
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"another job is running in {self.path}") from None
        except OSError as error:
            raise InputError(f"cannot write to {self.path}: {error.strerror}") from error
        try:
            made = ((self.path / name).exists() for name in ("results.json", "candidates"))
            if self.checkpoints.steps() or any(made):
                self._check_same_run(config, fingerprint)
            self.write_json("run.json", {"format": FORMAT, "data": fingerprint})
            self._write("config.toml", tomli_w.dumps(config.to_toml()))
            with self.watch(self.stop):
                yield
        finally:
            lock.release()

    def candidate(self, name: str) -> Path:
        """Where `auto` keeps one of the models that it trains."""
        return self.path / "candidates" / name

    def log(self, record: dict[str, Any]) -> None:
        with (self.path / "metrics.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")

    def rewind(self, step: int) -> None:
        """Forgets what was logged after `step`, since those steps will be taken again."""
        path = self.path / "metrics.jsonl"
        lines = path.read_text(encoding="utf-8").splitlines(keepends=True) if path.exists() else []
        kept = [line for line in lines if line.endswith("\n") and json.loads(line)["step"] <= step]
        self._write(path.name, "".join(kept))

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        self._write(name, json.dumps(content, indent=2, ensure_ascii=False) + "\n")

    def _write(self, name: str, text: str) -> None:
        with replacing(self.path / name) as file:
            file.write(text.encode())

    def _check_ours(self) -> None:
        names = (
            "config.toml",
            "metrics.jsonl",
            "results.json",
            "predictions.csv",
            "model",
            "checkpoints",
        )
        taken = [name for name in names if (self.path / name).exists()]
        if taken and not (self.path / "run.json").exists():
            raise InputError(
                f"{self.path} is not a run folder, and its {taken[0]} would be overwritten; "
                "choose another --workdir"
            )

    def _check_same_run(self, config: Config, fingerprint: dict[str, str]) -> None:
        old, new = (
            dict(flatten(x)) for x in (read_toml(self.path / "config.toml"), config.to_toml())
        )
        changes = [
            f"{key} was {old.get(key, 'unset')} and is now {new.get(key, 'unset')}"
            for key in {**old, **new}
            if key not in _MAY_CHANGE and old.get(key) != new.get(key)
        ]
        if new["method.name"] == "auto" and new["train.steps"] != old["train.steps"]:
            changes.append(f"train.steps was {old['train.steps']}, and auto can't be extended")
        elif new["train.steps"] < old["train.steps"]:
            changes.append(f"train.steps may grow from {old['train.steps']}, but not shrink")
        with reading(self.path / "run.json", "JSON"):
            stored = json.loads((self.path / "run.json").read_text(encoding="utf-8"))["data"]
        changes += [
            f"the {role} data has changed"
            for role in {**stored, **fingerprint}
            if stored.get(role) != fingerprint.get(role)
        ]
        if changes:
            raise InputError(
                f"{self.path} holds another run ({'; '.join(changes[:4])}); "
                "choose another --workdir, or delete it"
            )
