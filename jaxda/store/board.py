"""A copy of a run's log in TensorBoard's format."""

import importlib.util
import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jaxda.errors import InputError
from jaxda.store.files import writing

Record = dict[str, Any]


class Board:
    """One event file. A resumed run writes it anew from the log, so no step shows twice."""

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
