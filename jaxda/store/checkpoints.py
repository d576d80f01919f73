"""Orbax checkpoints of a pytree, under `checkpoints/STEP`."""

import contextlib
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy

from jaxda.errors import DiskError, InputError
from jaxda.runtime import hosts
from jaxda.store.files import settle
from jaxda.training.loop import check_weights

_log = logging.getLogger(__name__)
_KEPT = 2
_UNFINISHED = ".unfinished"
_STEP = "checkpoint step"

Arrays = dict[str, np.ndarray]


class Checkpoints:
    """Keeps the newest two. Arrays are stored whole and by name, so any devices can resume."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()

    def steps(self) -> list[int]:
        names = {path.name for path in self.folder.glob("*")}
        return sorted(int(x) for x in names if x.isdigit() and f"{x}{_UNFINISHED}" not in names)

    def save(self, step: int, tree: Any) -> None:
        names, leaves = _named_leaves(tree)
        arrays = dict(zip(names, map(np.asarray, leaves), strict=True))
        check_weights(step, arrays)
        self._write(step, arrays)

    def latest(self) -> tuple[int, Arrays] | None:
        """The newest checkpoint that can be read, as its step and its arrays."""
        if hosts.count() == 1:
            return self._read_latest()
        # One process reads for all, so they can't differ over which checkpoint is sound.
        if not (message := hosts.bytes_from_first(lambda: _pack(self._read_latest()))):
            return None
        arrays = safetensors.numpy.load(message)
        return int(arrays.pop(_STEP)), arrays

    def clear(self) -> None:
        self._keep_only([])
        shutil.rmtree(self.folder, ignore_errors=True)

    @hosts.first_only
    def _write(self, step: int, arrays: Arrays) -> None:
        path = self.folder / str(step)
        try:
            self._keep_only(self.steps())
            with self._changing(step):
                _save(path, arrays)
            # Any later than this one were proved damaged, and mustn't push out sound ones.
            self._keep_only([other for other in self.steps() if other <= step][-_KEPT:])
        except (OSError, ValueError) as error:  # TensorStore raises the second
            if isinstance(error, DiskError | InputError):
                raise
            with contextlib.suppress(OSError):
                self._keep_only(self.steps())
            raise DiskError(f"cannot write {path}: {_cause(error)}. {self._fallback()}") from error

    @contextlib.contextmanager
    def _changing(self, step: int) -> Iterator[None]:
        """Removes the step's folder. A marker disowns it until the block has ended."""
        marker = self.folder / f"{step}{_UNFINISHED}"
        self.folder.mkdir(parents=True, exist_ok=True)
        settle(marker)
        marker.touch()
        settle(marker)
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self.folder / str(step))
        yield
        settle(marker)
        marker.unlink()
        settle(marker)

    def _keep_only(self, steps: list[int]) -> None:
        """It also removes what a job left that was killed while it saved."""
        names = (path.name.removesuffix(_UNFINISHED) for path in self.folder.glob("*"))
        for step in {int(name) for name in names if name.isdigit()}.difference(steps):
            with self._changing(step):
                pass

    def _fallback(self) -> str:
        if not (steps := self.steps()):
            return "There is no earlier checkpoint"
        return f"The checkpoint of step {steps[-1]} is kept, and the same command goes on from it"

    def _read_latest(self) -> tuple[int, Arrays] | None:
        steps = self.steps()
        for step in reversed(steps):
            if arrays := _restore_unless_damaged(self.folder / str(step)):
                return step, arrays
        if steps:
            raise InputError(
                f"no checkpoint in {self.folder} can be read; delete it to start again"
            )
        return None


def fill(like: Any, arrays: Arrays, prefix: str = "") -> Any:
    """A checkpoint's arrays, or those with this prefix, in the structure of `like`."""
    names, _ = _named_leaves(like)
    if missing := [name for name in names if prefix + name not in arrays]:
        raise InputError(
            f"the checkpoint has no {prefix + missing[0]}, so the network or the method has "
            "changed since; choose another --workdir, or delete it"
        )
    return jax.tree.unflatten(jax.tree.structure(like), [arrays[prefix + name] for name in names])


def _named_leaves(tree: Any) -> tuple[list[str], list[Any]]:
    pairs = jax.tree.leaves_with_path(tree)
    names = [jax.tree_util.keystr(path, simple=True, separator="-") for path, _ in pairs]
    return names, [leaf for _, leaf in pairs]


def _pack(latest: tuple[int, Arrays] | None) -> bytes:
    if latest is None:
        return b""
    arrays = latest[1] | {_STEP: latest[0]}
    return safetensors.numpy.save({name: np.asarray(x, order="C") for name, x in arrays.items()})


def _cause(error: Exception) -> str:
    """The operating system's words, without TensorStore's many others."""
    found = re.search(r"os_error_code='(\d+)'", str(error))
    number = int(found[1]) if found else getattr(error, "errno", None)
    return os.strerror(number) if number else f"{error!s:.200}"


def _save(path: Path, arrays: Arrays) -> None:
    from orbax.checkpoint import args
    from orbax.checkpoint.path import atomicity

    # By default it would rename a folder, which a mounted bucket can't.
    checkpointer = _checkpointer(temporary_path_class=atomicity.CommitFileTemporaryPath)
    checkpointer.save(path, args=args.PyTreeSave(arrays))


def _restore_unless_damaged(path: Path) -> Arrays | None:
    """Damage and a failing disk raise alike. So it is damage only if a whole copy fails too."""
    with contextlib.suppress(Exception):
        return _restore(path)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            copy = shutil.copytree(path, Path(scratch, path.name))
        except OSError as error:
            raise DiskError(f"cannot read {path}: {_cause(error)}. It is kept") from error
        try:
            return _restore(copy)
        except MemoryError:
            raise
        except Exception as error:
            _log.warning("checkpoint %s is damaged (%.80s)", path, error)
            return None


def _restore(path: Path) -> Arrays:
    from orbax.checkpoint import args

    return _checkpointer().restore(path, args=args.PyTreeRestore())


def _checkpointer(**options: Any) -> Any:
    """For this process alone. By default, Orbax would wait for all the others."""
    import orbax.checkpoint as ocp

    logging.getLogger("absl").addFilter(_is_not_raised_too)
    own = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=own, active_processes={own})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone, **options)


def _is_not_raised_too(record: logging.LogRecord) -> bool:
    """Each of Orbax's threads logs a traceback of the error that `save` then raises."""
    return "raised an exception" not in str(record.msg)
