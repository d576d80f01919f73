"""Orbax checkpoints of a pytree, under `checkpoints/STEP`."""

import logging
import os
import re
import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy

from jaxda.errors import DiskError, InputError
from jaxda.runtime import hosts
from jaxda.store.files import remove_folder
from jaxda.training.loop import check_weights

_log = logging.getLogger(__name__)
_KEPT = 2
_STEP = "checkpoint step"

Arrays = dict[str, np.ndarray]


class Checkpoints:
    """Keeps the newest two. Arrays are stored whole and by name, so any devices can resume."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()

    def steps(self) -> list[int]:
        # Orbax writes under a longer name, and renames the folder when it is complete.
        return sorted(int(path.name) for path in self.folder.glob("*") if path.name.isdigit())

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

    @hosts.first_only
    def _write(self, step: int, arrays: Arrays) -> None:
        path = self.folder / str(step)
        try:
            remove_folder(path)
            self._remove_unfinished()
            _save(path, arrays)
        except (OSError, ValueError) as error:  # TensorStore raises the second
            self._remove_unfinished()
            raise DiskError(f"cannot write {path}: {_cause(error)}. {self._fallback()}") from error
        # Any later than this one were found damaged, and mustn't push out sound ones.
        kept = [other for other in self.steps() if other <= step][-_KEPT:]
        for other in set(self.steps()).difference(kept):
            remove_folder(self.folder / str(other))

    def _remove_unfinished(self) -> None:
        """What a job leaves if it is killed while it saves or removes a checkpoint."""
        for pattern in ("*.orbax-checkpoint-tmp*", ".*.removed"):
            for path in self.folder.glob(pattern):
                shutil.rmtree(path, ignore_errors=True)

    def _fallback(self) -> str:
        if not (steps := self.steps()):
            return "There is no earlier checkpoint"
        return f"The checkpoint of step {steps[-1]} is kept, and the same command goes on from it"

    def _read_latest(self) -> tuple[int, Arrays] | None:
        steps = self.steps()
        for step in reversed(steps):
            try:
                return step, _restore(self.folder / str(step))
            except Exception as error:  # damage shows as any of several kinds
                _log.warning("checkpoint %s is damaged (%.80s)", self.folder / str(step), error)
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

    _checkpointer().save(path, args=args.PyTreeSave(arrays))


def _restore(path: Path) -> Arrays:
    from orbax.checkpoint import args

    return _checkpointer().restore(path, args=args.PyTreeRestore())


def _checkpointer() -> Any:
    """For this process alone. By default, Orbax would wait for all the others."""
    import orbax.checkpoint as ocp

    logging.getLogger("absl").addFilter(_is_not_raised_too)
    own = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=own, active_processes={own})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def _is_not_raised_too(record: logging.LogRecord) -> bool:
    """Each of Orbax's threads logs a traceback of the error that `save` then raises."""
    return "raised an exception" not in str(record.msg)
