"""Whether a run is the one that a folder holds, and that the other processes are running."""

import contextlib
import dataclasses
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxda import migrate
from jaxda.config.methods import decides, method_class
from jaxda.config.request import Request, method_name
from jaxda.config.schema import Config
from jaxda.config.settings import ENTRY_KEYS, Settings, flatten, from_dotted, read_toml
from jaxda.errors import InputError, check_format, reading
from jaxda.runtime import hosts, plugins
from jaxda.store.files import read_json
from jaxda.store.folder import RunFolder

FORMAT = 3
Fingerprint = dict[str, str]  # a hash of each data set or file of code, by its role
#: Stands among a run's data for the labels of `refine`, so that no training resumes there.
REFINED = "refined"

# The data is compared by content, so it may move. The others leave the trained model as it is.
_HARMLESS = (
    *ENTRY_KEYS,
    "train.log_every",
    "train.checkpoint_every",
    "pretrain.log_every",
    "pretrain.checkpoint_every",
    "tensorboard",
    "data.label_budget",
    "data.prevalence",  # `auto` applies it to its candidates once they are trained
)
_MAY_CHANGE = (*_HARMLESS, "train.steps")
_NEVER_KEPT = (*_HARMLESS, "method.name", "method.costs", "model.from")
#: They too may change, for a method that `decides` by them.
_DECIDING = ("method.metric", "method.costs", "method.threshold")


@contextlib.contextmanager
def claim(
    folder: RunFolder, request: Request, config: Config, fingerprint: Fingerprint
) -> Iterator[None]:
    """Locks the folder, checks that any run in it is this one, and records the config."""
    _check_same_job(config, fingerprint)
    settings = config.to_toml()
    given = _dotted(request.given)
    record = {
        "format": FORMAT,
        "data": fingerprint,
        "code": _own_code(config),
        "defaults": [key for key in _dotted(settings) if key not in given],
    }
    with folder.claim(tensorboard=config.tensorboard):
        if folder.has_progress():
            may_grow = config.method["name"] != "auto"
            hosts.on_first(lambda: check_same_run(folder.path, config, fingerprint, may_grow))
        folder.write_json("run.json", record)
        folder.write_toml("config.toml", settings)
        with folder.watch(folder.stop):
            yield


@hosts.first_only
def kept_defaults(run: Path, request: Request) -> Settings:
    """The defaults that the folder's run took, so that better ones never stop it from resuming."""
    name = method_name(request.given)
    if method_name(read_toml(run / "config.toml")) != name:
        return {}
    stored, defaulted = _stored_settings(run, name)
    kept = {
        key: value
        for key, value in stored.items()
        if key in defaulted and not key.startswith(_NEVER_KEPT)
    }
    # Code is imported only because the user names it.
    if plugins.is_import_path(kept.get("model.name", "")):
        del kept["model.name"]
    return from_dotted(kept)


def check_readable(run: Path) -> None:
    """Refuses a folder that a later release wrote."""
    _record(run)


def stored_fingerprint(run: Path, of: str = "data") -> Fingerprint:
    record = _record(run)
    with reading(run / "run.json", "a run's record"):
        return record[of]


def check_same_run(run: Path, config: Config, fingerprint: Fingerprint, may_grow: bool) -> None:
    """`may_grow` allows more steps than the folder's run was given."""
    if "labels" in stored_fingerprint(run):
        raise InputError(f"{run} holds a refined model; choose another --workdir")
    changed_data = _differing(stored_fingerprint(run), fingerprint)
    old, _ = _stored_settings(run, config.method["name"])
    new = _dotted(config.to_toml())
    for settings in old, new:  # a module's file is compared by content, so it may move
        settings["model.name"] = Path(settings["model.name"]).name
    may_change = _MAY_CHANGE + (_DECIDING if decides(config.method["name"]) else ())
    changes = [
        f"{key} was {old.get(key, 'unset')} and is now {new.get(key, 'unset')}"
        for key in _differing(old, new)
        if not key.startswith(may_change) or (key == "train.steps" and not may_grow)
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


def _check_same_job(config: Config, fingerprint: Fingerprint) -> None:
    """Processes with different settings or data would hang, or train something else."""
    own = {key: value for key, value in flatten(config.to_toml()) if key not in ENTRY_KEYS}
    own |= {f"the {role} data": sha for role, sha in fingerprint.items()}
    if differing := _differing(hosts.on_first(lambda: own), own):
        raise InputError(f"{differing[0]} is not the same here as in process 0")


def _record(run: Path) -> dict[str, Any]:
    stored = read_json(path := run / "run.json")
    with reading(path, "a run's record"):
        check_format(path, stored["format"], FORMAT)
    return stored


def _stored_settings(run: Path, method: str) -> tuple[Settings, set[str]]:
    """The run's config, dotted, and the keys that it left to their defaults.

    Args:
        method: the name that the user gives now. No other is imported.
    """
    record = _record(run)  # a later format is refused as such, and not for its keys
    path = run / "config.toml"
    written = read_toml(path)
    own_keys = []
    if method_name(written) == method:
        own_keys = [field.name for field in dataclasses.fields(method_class(method))]
    with reading(path, "a run's config"):
        config = Config.model_validate(migrate.config(written, own_keys=own_keys))
        defaulted = migrate.defaulted_keys(record, written, own_keys=own_keys)
    return _dotted(config.to_toml()), defaulted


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
