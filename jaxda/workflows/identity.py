"""Whether a run is the one that a folder holds, and that the other processes are running."""

import hashlib
from pathlib import Path
from typing import Any

from jaxda.config.schema import ENTRY_KEYS, Config
from jaxda.config.settings import Settings, flatten, read_toml
from jaxda.errors import InputError, check_format, reading
from jaxda.runtime import hosts, plugins
from jaxda.store.files import read_json

FORMAT = 1
Fingerprint = dict[str, str]  # a hash of each data set or file of code, by its role

# The data is compared by content, so it may move. The others leave the trained model as it is.
_MAY_CHANGE = (
    *ENTRY_KEYS,
    *(f"{p}.{what}_every" for p in ("train", "pretrain") for what in ("log", "checkpoint")),
    "train.steps",
    "tensorboard",
)


def record(config: Config, fingerprint: Fingerprint) -> dict[str, Any]:
    """The content of `run.json`."""
    return {"format": FORMAT, "data": fingerprint, "code": _own_code(config)}


def stored_fingerprint(run: Path, of: str = "data") -> Fingerprint:
    stored = read_json(path := run / "run.json")
    with reading(path, "a run's record"):
        check_format(path, stored["format"], FORMAT)
        return stored[of]


def check_same_run(run: Path, config: Config, fingerprint: Fingerprint, may_grow: bool) -> None:
    """`may_grow` allows more steps than the folder's run was given."""
    changed_data = _differing(stored_fingerprint(run), fingerprint)
    old, new = _dotted(read_toml(run / "config.toml")), _dotted(config.to_toml())
    changes = [
        f"{key} was {old.get(key, 'unset')} and is now {new.get(key, 'unset')}"
        for key in _differing(old, new)
        if key not in _MAY_CHANGE or (key == "train.steps" and not may_grow)
    ]
    if may_grow and new["train.steps"] < old["train.steps"]:
        changes.append(f"train.steps may grow from {old['train.steps']}, but not shrink")
    changes += [f"the {role} data has changed" for role in changed_data]
    edited = _differing(stored_fingerprint(run, "code"), _own_code(config))
    changes += [f"the {part}'s code has changed" for part in edited]
    if changes:
        raise InputError(
            f"{run} holds another run ({'; '.join(changes[:4])}); "
            "choose another --workdir, or delete it"
        )


def check_same_job(config: Config, fingerprint: Fingerprint) -> None:
    """Processes with different settings or data would hang, or train something else."""
    own = {key: value for key, value in flatten(config.to_toml()) if key not in ENTRY_KEYS}
    own |= {f"the {role} data": sha for role, sha in fingerprint.items()}
    if differing := _differing(hosts.on_first(lambda: own), own):
        raise InputError(f"{differing[0]} is not the same here as in process 0")


def _own_code(config: Config) -> Fingerprint:
    """A hash of each file that the config imports, so that an edit never meets stale results."""
    hashes = {}
    for part, name in {"model": config.model.name, "method": config.method["name"]}.items():
        if file := plugins.file_of(name):
            with reading(file, "a Python file"):
                hashes[part] = hashlib.sha256(
                    b"\n".join(file.read_bytes().splitlines())
                ).hexdigest()
    return hashes


def _dotted(settings: Settings) -> Settings:
    return {key: value for key, value in flatten(settings) if value != {}}


def _differing(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
    return [key for key in one | other if one.get(key) != other.get(key)]
