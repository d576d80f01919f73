"""The run folder: who may write to it, and its log."""

import contextlib
import functools
import importlib.util
import json
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w

from jaxda.errors import InputError
from jaxda.runtime import hosts
from jaxda.store.files import flush, locked, read_json, replacing, settle, writing

if TYPE_CHECKING:
    from jaxda.store.checkpoints import Checkpoints

Watch = Callable[[threading.Event], contextlib.AbstractContextManager[Any]]

Record = dict[str, Any]


class RunFolder:
    """Where a run keeps its config, log and checkpoints. Of several processes, the first writes.

    Attributes:
        stop: once it is set, the run saves a checkpoint and stops.
        watch: wraps training, and may set `stop`. The command line listens for signals in it.
    """

    def __init__(self, path: Path, watch: Watch = contextlib.nullcontext) -> None:
        self.path = path
        self.watch = watch
        self.stop = threading.Event()
        self._metrics = path / "metrics.jsonl"
        self._board: Board | None = None

    @functools.cached_property
    def checkpoints(self) -> "Checkpoints":
        from jaxda.store.checkpoints import Checkpoints  # and so JAX, which a check never needs

        return Checkpoints(self.path / "checkpoints")

    @contextlib.contextmanager
    def claim(self, *, tensorboard: bool) -> Iterator[None]:
        """Locks the folder, unless it holds files of the user's that a run would overwrite."""
        with contextlib.ExitStack() as held:
            self._take(held, tensorboard)
            yield

    @hosts.first_only
    def has_progress(self) -> bool:
        """Whether a run has left anything here that is worth going on from."""
        with writing(self.path):
            made = any((self.path / name).exists() for name in ("results.json", "candidates"))
            return (self.path / "run.json").exists() and (made or bool(self.checkpoints.steps()))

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
        settle(self._metrics)

    @hosts.first_only
    def rewind(self, step: int, then: Iterable[dict[str, Any]] = ()) -> None:
        """Forgets what was logged after `step`, as those steps are taken again, and logs `then`."""
        kept = [record for record in _sound_records(self._metrics) if record["step"] <= step]
        kept += then
        self._write(self._metrics.name, "".join(json.dumps(record) + "\n" for record in kept))
        if self._board:
            self._board.restart(kept)

    @hosts.first_only
    def read_json(self, name: str) -> dict[str, Any] | None:
        return read_json(path) if (path := self.path / name).exists() else None

    @hosts.first_only
    def write_json(self, name: str, content: dict[str, Any]) -> None:
        self._write(name, json.dumps(content, indent=2, ensure_ascii=False) + "\n")

    @hosts.first_only
    def write_toml(self, name: str, content: dict[str, Any]) -> None:
        self._write(name, tomli_w.dumps(content))

    @hosts.first_only
    def _take(self, held: contextlib.ExitStack, tensorboard: bool) -> None:
        self._board = Board(self.path / "tensorboard") if tensorboard else None
        with writing(self.path):
            self._check_ours(tensorboard)
        held.enter_context(locked(self.path))

    def _write(self, name: str, text: str) -> None:
        with replacing(self.path / name) as file:
            file.write(text.encode())

    def _check_ours(self, tensorboard: bool) -> None:
        names = (
            "config.toml",
            "metrics.jsonl",
            "results.json",
            "figures.json",
            "predictions.csv",
            "unfamiliar.csv",
            "asked.json",
            "model",
            "checkpoints",
            "candidates",
            *(["tensorboard"] if tensorboard else []),
        )
        taken = [name for name in names if (self.path / name).exists()]
        if taken and not (self.path / "run.json").exists():
            raise InputError(
                f"{self.path} is not a run folder, and its {taken[0]} would be overwritten; "
                "choose another --workdir"
            )


def _sound_records(path: Path) -> Iterator[dict[str, Any]]:
    """A log's records, less any that a killed job or a lost machine left cut short."""
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with contextlib.suppress(ValueError):
            yield json.loads(line)


class Board:
    """The log in TensorBoard's format. A resumed run writes it anew, so no step shows twice."""

    def __init__(self, folder: Path) -> None:
        if not importlib.util.find_spec("tensorboard"):
            raise InputError(
                "tensorboard = true needs the tensorboard package; "
                'in jaxda\'s folder, run pip install ".[tensorboard]"'
            )
        self._folder = folder
        self._begin(0.0)

    def restart(self, records: list[Record]) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._begin(records[-1]["seconds"] if records else 0.0)
        self.add(records)

    def add(self, records: Iterable[Record]) -> None:
        # TensorBoard's own writers buffer in a thread, which would hide a full disk.
        from tensorboard.summary.writer.record_writer import RecordWriter

        with writing(self._file):
            self._folder.mkdir(exist_ok=True)
            with self._file.open("ab") as file:
                for record in records:
                    RecordWriter(file).write(self._event(record))

    def _begin(self, seconds: float) -> None:
        # A TensorBoard that is already running notices a new name, but not a file that shrank.
        self._file = self._folder / f"events.out.tfevents.{time.time_ns()}"
        self._origin = time.time() - seconds

    def _event(self, record: Record) -> bytes:
        from tensorboard.compat.proto.event_pb2 import Event

        event = Event(step=record["step"], wall_time=self._origin + record["seconds"])
        for name in record.keys() - {"step", "phase", "seconds"}:
            event.summary.value.add(tag=f"{name}/{record['phase']}", simple_value=record[name])
        return event.SerializeToString()
