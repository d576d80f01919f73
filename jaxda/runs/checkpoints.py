"""Orbax checkpoints of a pytree, under `checkpoints/STEP`."""

import logging
import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxda.errors import InputError, TrainingError

_log = logging.getLogger(__name__)
_KEPT = 2


class Checkpoints:
    """Keeps the newest two. Arrays are stored by name and with no layout, so any device can resume."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()

    def steps(self) -> list[int]:
        # Orbax writes under a longer name, and renames the folder when it is complete.
        return sorted(int(path.name) for path in self.folder.glob("*") if path.name.isdigit())

    def save(self, step: int, tree: Any) -> None:
        names, leaves = _named_leaves(tree)
        arrays = dict(zip(names, map(np.asarray, leaves), strict=True))
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise TrainingError(f"training diverged by step {step}: some weights are not finite")
        _checkpointer().save(self.folder / str(step), arrays, force=True)
        for old in self.steps()[:-_KEPT]:
            shutil.rmtree(self.folder / str(old))

    def latest(self) -> tuple[int, dict[str, np.ndarray]] | None:
        """The newest checkpoint that can be read, as its step and its arrays."""
        steps = self.steps()
        for step in reversed(steps):
            try:
                return step, _checkpointer().restore(self.folder / str(step))
            except Exception as error:  # damage shows as any of several kinds
                _log.warning("checkpoint %s is damaged (%.80s)", self.folder / str(step), error)
        if steps:
            raise InputError(
                f"no checkpoint in {self.folder} can be read; delete it to start again"
            )
        return None


def fill(like: Any, arrays: dict[str, np.ndarray], prefix: str = "") -> Any:
    """A checkpoint's arrays, or those whose names start with `prefix`, in the structure of `like`."""
    names, _ = _named_leaves(like)
    return jax.tree.unflatten(jax.tree.structure(like), [arrays[prefix + name] for name in names])


def _named_leaves(tree: Any) -> tuple[list[str], list[Any]]:
    pairs = jax.tree.leaves_with_path(tree)
    names = [jax.tree_util.keystr(path, simple=True, separator="-") for path, _ in pairs]
    return names, [leaf for _, leaf in pairs]


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp

    return ocp.PyTreeCheckpointer()
