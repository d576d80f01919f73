"""A sweep's folder: a run folder for each member, and the checkpoint of the group in progress."""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxda.errors import InputError, Stopped
from jaxda.runtime import hosts
from jaxda.store.checkpoints import Checkpoints
from jaxda.store.files import locked, replacing, writing
from jaxda.store.folder import RunFolder, Watch
from jaxda.training.stacked import stack, unstack

_MARKER = ".sweep"


class MemberFolder(RunFolder):
    """A member is finished once it has results, even if they only say that it diverged."""

    @property
    def finished(self) -> bool:
        return hosts.on_first((self.path / "results.json").exists)

    def results(self) -> dict[str, Any]:
        return self.read_json("results.json") or {}

    def mark_diverged(self, method: str, cause: str) -> None:
        self.write_json("results.json", {"method": method, "diverged": cause})


class SweepFolder:
    """Where a sweep keeps its members. `stop` and `watch` are as in `RunFolder`."""

    def __init__(self, path: Path, watch: Watch = contextlib.nullcontext) -> None:
        self.path = path
        self.watch = watch
        self.stop = threading.Event()
        self._checkpoints = Checkpoints(path / "checkpoints")

    @contextlib.contextmanager
    def claim(self) -> Iterator[None]:
        with contextlib.ExitStack() as held:
            self._take(held)
            yield

    @hosts.first_only
    def _take(self, held: contextlib.ExitStack) -> None:
        names = ("run.json", "members", "checkpoints", "sweep.csv", "sweep.json")
        with writing(self.path):
            taken = [name for name in names if (self.path / name).exists()]
            if taken and not (self.path / _MARKER).exists():
                raise InputError(
                    f"{self.path} holds {taken[0]}, but no sweep; choose another --workdir"
                )
            held.enter_context(locked(self.path))
            self.write(_MARKER, "")

    def member(self, name: str) -> MemberFolder:
        folder = MemberFolder(self.path / "members" / name)
        folder.stop = self.stop
        return folder

    def stopping(self) -> bool:
        return hosts.anyone(self.stop.is_set())

    def stop_if_asked(self) -> None:
        if self.stopping():
            raise Stopped("stopped; run the same command to go on")

    def save(self, step: int, snapshots: dict[str, Any]) -> None:
        """One checkpoint for these members, since its cost goes by the number of arrays."""
        for name in snapshots:
            self.member(name).flush_log()
        names = np.frombuffer("/".join(snapshots).encode(), np.uint8)
        self._checkpoints.save(step, stack([*snapshots.values()])._asdict() | {"members": names})

    def restore(self) -> tuple[int, dict[str, dict[str, np.ndarray]]]:
        """The checkpoint's step, and the arrays of each member that still needs them."""
        if not (latest := self._checkpoints.latest()):
            return 0, {}
        step, arrays = latest
        names = arrays.pop("members").tobytes().decode().split("/")
        return step, {
            name: saved
            for name, saved in zip(names, unstack(arrays), strict=True)
            if hosts.on_first(self.member(name).path.exists) and not self.member(name).finished
        }

    @hosts.first_only
    def drop_checkpoints(self) -> None:
        self._checkpoints.clear()

    @hosts.first_only
    def write(self, name: str, text: str) -> None:
        with replacing(self.path / name) as file:
            file.write(text.encode())
