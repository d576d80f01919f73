"""The run folder: who may write to it, and whether this is the run that it holds."""

import contextlib
import json
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tomli_w

from jaxda.data.checks import reading
from jaxda.errors import InputError
from jaxda.runs.board import Board
from jaxda.runs.checkpoints import Checkpoints
from jaxda.runs.config.resolve import flatten, read_toml
from jaxda.runs.config.schema import Config
from jaxda.runs.files import flush, locked, replacing, writing
from jaxda.training import hosts

Watch = Callable[[threading.Event], contextlib.AbstractContextManager[Any]]

FORMAT = 1
# The data is compared by content, so it may move.
_PATHS = tuple(f"data.{entry}" for entry in ("source", "target", "test", "validation"))
# These leave the trained model as it is.
_MAY_CHANGE = (
    *_PATHS,
    *(f"{p}.{what}_every" for p in ("train", "pretrain") for what in ("log", "checkpoint")),
    "train.steps",
    "tensorboard",
)


class RunFolder:
    """Where a run keeps its config, log and checkpoints. Of several processes, the first writes.

    Attributes:
        stop: once it is set, the run saves a checkpoint and stops.
        watch: wraps training, and may set `stop`. The command line listens for signals in it.
    """

    def __init__(self, path: Path, watch: Watch = contextlib.nullcontext) -> None:
        self.path, self.watch = path, watch
        self.checkpoints = Checkpoints(path / "checkpoints")
        self.stop = threading.Event()
        self._metrics = path / "metrics.jsonl"
        self._board: Board | None = None

    @contextlib.contextmanager
    def claim(self, config: Config, fingerprint: dict[str, str]) -> Iterator[None]:
        """Locks the folder, checks that any run in it is this one, and records the config."""
        _check_same_job(config, fingerprint)
        with contextlib.ExitStack() as held:
            self._take(held, config, fingerprint)
            with self.watch(self.stop):
                yield

    def stopping(self) -> bool:
        """Whether any of the job's processes has been asked to stop."""
        return hosts.anyone(self.stop.is_set())

    def candidate(self, name: str) -> Path:
        """Where `auto` keeps one of the models that it trains."""
        return self.path / "candidates" / name

    @hosts.first_only
    def log(self, record: dict[str, Any]) -> None:
        with writing(self._metrics), self._metrics.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")
        if self._board:
            self._board.add([record])

    @hosts.first_only
    def flush_log(self) -> None:
        """Comes before a checkpoint, since the steps up to one are never logged again."""
        with writing(self._metrics):
            flush(self._metrics)

    @hosts.first_only
    def rewind(self, step: int) -> None:
        """Forgets what was logged after `step`, since those steps will be taken again."""
        kept = [record for record in _sound_records(self._metrics) if record["step"] <= step]
        self._write(self._metrics.name, "".join(json.dumps(record) + "\n" for record in kept))
        if self._board:
            self._board.restart(kept)

    @hosts.first_only
    def read_json(self, name: str) -> dict[str, Any] | None:
        if not (path := self.path / name).exists():
            return None
        with reading(path, "JSON"):
            return json.loads(path.read_text(encoding="utf-8"))

    @hosts.first_only
    def write_json(self, name: str, content: dict[str, Any]) -> None:
        self._write(name, json.dumps(content, indent=2, ensure_ascii=False) + "\n")

    @hosts.first_only
    def _take(
        self, held: contextlib.ExitStack, config: Config, fingerprint: dict[str, str]
    ) -> None:
        self._board = Board(self.path / "tensorboard") if config.tensorboard else None
        with writing(self.path):
            self._check_ours(config)
        held.enter_context(locked(self.path))
        made = ((self.path / name).exists() for name in ("results.json", "candidates"))
        if self.checkpoints.steps() or any(made):
            self._check_same_run(config, fingerprint)
        for left_by_a_killed_job in self.path.glob(".predictions.csv.*.tmp"):
            left_by_a_killed_job.unlink()
        self.write_json("run.json", {"format": FORMAT, "data": fingerprint})
        self._write("config.toml", tomli_w.dumps(config.to_toml()))

    def _write(self, name: str, text: str) -> None:
        with replacing(self.path / name) as file:
            file.write(text.encode())

    def _check_ours(self, config: Config) -> None:
        names = (
            "config.toml",
            "metrics.jsonl",
            "results.json",
            "predictions.csv",
            "model",
            "checkpoints",
            *(["tensorboard"] if config.tensorboard else []),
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
            for key in _differing(old, new)
            if key not in _MAY_CHANGE
        ]
        if new["method.name"] == "auto" and new["train.steps"] != old["train.steps"]:
            changes.append(f"train.steps was {old['train.steps']}, and auto can't be extended")
        elif new["train.steps"] < old["train.steps"]:
            changes.append(f"train.steps may grow from {old['train.steps']}, but not shrink")
        with reading(self.path / "run.json", "JSON"):
            stored = json.loads((self.path / "run.json").read_text(encoding="utf-8"))["data"]
        changes += [f"the {role} data has changed" for role in _differing(stored, fingerprint)]
        if changes:
            raise InputError(
                f"{self.path} holds another run ({'; '.join(changes[:4])}); "
                "choose another --workdir, or delete it"
            )


def _check_same_job(config: Config, fingerprint: dict[str, str]) -> None:
    """Processes with different settings or data would hang, or train something else."""
    own = {key: value for key, value in flatten(config.to_toml()) if key not in _PATHS}
    own |= {f"the {role} data": sha for role, sha in fingerprint.items()}
    if differing := _differing(hosts.on_first(lambda: own), own):
        raise InputError(f"{differing[0]} is not the same here as in process 0")


def _differing(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
    return [key for key in one | other if one.get(key) != other.get(key)]


def _sound_records(path: Path) -> Iterator[dict[str, Any]]:
    """A log's records, less any that a killed job or a lost machine left cut short."""
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with contextlib.suppress(ValueError):
            yield json.loads(line)
