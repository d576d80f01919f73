"""Keeps a command's `--output` off the files of any run, and off its own run's data."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from jaxda.config.settings import ENTRY_KEYS, anchor, flatten, read_toml
from jaxda.errors import InputError
from jaxda.runtime import buckets

#: The paths of jaxda's own files, by the file that marks their folder as a run, model or sweep.
_OWN = {
    "run.json": re.compile(
        r"(run|results|figures|asked)\.json|config\.toml|metrics\.jsonl|report\.html"
        r"|(predictions|unfamiliar|to_label|labels)\.csv"
        r"|(candidates|checkpoints|pictures|tensorboard)/.+"
    ),
    "model.json": re.compile(r"model\.json|[^/]+\.safetensors"),
    "sweep.json": re.compile(r"sweep\.\w+"),
}
_READ_KEYS = (*ENTRY_KEYS, "model.weights", "model.text_encoder")


def refuse_overwriting(output: str, *, run: str | None = None) -> None:
    """Raises if `output` is a file of some run, or one that `run` was made from."""
    place = output if buckets.is_address(output) else Path(output).resolve().as_posix()
    if (folder := _owner(place)) and buckets.exists(place):
        raise InputError(
            f"--output would overwrite {output}, which belongs to {folder}; choose another name"
        )
    for key, entry in _entries(run) if run else ():
        if _is_within(place, entry):
            raise InputError(
                f"--output would overwrite the input {output}, the run's {key}; choose another name"
            )


def _owner(place: str) -> str | None:
    """The folder that has a file of its own at this path or address."""
    folder = place
    while posixpath.basename(folder) and not folder.endswith(":"):
        folder = posixpath.dirname(folder)
        name = place.removeprefix(folder).lstrip("/").lower()
        for mark, own in _OWN.items():
            if own.fullmatch(name) and buckets.exists(f"{folder}/{mark}"):
                return folder
    return None


def _entries(run: str) -> Iterator[tuple[str, str]]:
    """What the run has read, by its key. `run` may be a model's folder within it."""
    given = buckets.local_run(run).resolve()
    for folder in (given, *given.parents[:3]):
        if not ((folder / "run.json").is_file() and (folder / "config.toml").is_file()):
            continue
        for key, value in flatten(anchor(read_toml(folder / "config.toml"), folder)):
            if key in _READ_KEYS:
                yield from ((key, x) for x in ([value] if isinstance(value, str) else value))
        return


def _is_within(place: str, entry: str) -> bool:
    """Whether a file is there, and is the entry or a part of it. An entry may end in `#keys`."""
    names = entry, entry.rpartition("#")[0] or entry
    if buckets.is_address(place):
        is_inside = any(f"{place}/".startswith(name.rstrip("/") + "/") for name in names)
        return is_inside and buckets.exists(place)
    file = Path(place)
    paths = [Path(name) for name in names if Path(name).exists()]
    return file.is_file() and any(x.samefile(y) for x in paths for y in (file, *file.parents))
