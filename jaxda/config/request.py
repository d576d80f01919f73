"""What a user has asked for, by any way in, and how it becomes a complete, valid config."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from jaxda import migrate
from jaxda.config import defaults
from jaxda.config.methods import Recipe, build_method, describe_method, plus_tables
from jaxda.config.schema import Config, DataConfig, ModelConfig, check_keys, validate
from jaxda.config.settings import (
    Settings,
    anchor,
    flatten,
    load_settings,
    merge,
    parse_overrides,
    read_toml,
)
from jaxda.data.tables.options import ROLES
from jaxda.errors import InputError, reading, unknown
from jaxda.methods import Method
from jaxda.models.network import MODELS
from jaxda.models.pretrained import BACKBONES, published
from jaxda.problem.profile import Profile
from jaxda.runtime import buckets, plugins

_OF_BOTH_PHASES = "class_weight", "label_smoothing", "precision", "checkpoint_every"


@dataclasses.dataclass(frozen=True)
class Request:
    """Settings, before any default is filled in.

    Attributes:
        chooses: the keys that are unset are chosen from the data. `auto` always has that.
        method, module: objects that stand in for the `[method]` table and for `model.name`.
        file: the config that the settings came from, for messages.
        kept: values that an earlier attempt at this run took as defaults. They outrank today's.
    """

    given: Settings
    chooses: bool = False
    method: Recipe | None = None
    module: Any = None
    file: Path | None = None
    kept: Settings = dataclasses.field(default_factory=dict)

    @classmethod
    def from_file(cls, path: Path, overrides: Iterable[str] = ()) -> Self:
        """A config file, with `KEY=VALUE` overrides."""
        return cls(load_settings(path, overrides), file=path)

    @classmethod
    def to_adapt(
        cls, sources: Sequence[str], target: str, label: str | None, overrides: Iterable[str]
    ) -> Self:
        """What `jaxda adapt`'s arguments stand for."""
        data: Settings = {"source": list(sources), "target": target}
        if label:
            data["label"] = label
        given = merge({"data": data, "method": {"name": "auto"}}, parse_overrides(overrides))
        return cls(anchor(given, Path()), chooses=True)

    @property
    def needs_profile(self) -> bool:
        return self.chooses or method_name(self.given) == "auto"

    @property
    def settings(self) -> Settings:
        """What is given, laid over what is kept."""
        settings = merge(self.kept, self.given)
        if kept := self.kept.get("method", {}).get("plus"):
            # What is given says which extras there are, and in which order.
            extras = plus_tables(self.given.get("method", {}).get("plus") or {})
            plus = {name: merge(kept.get(name, {}), table) for name, table in extras.items()}
            settings["method"] = settings["method"] | {"plus": plus}
        return settings

    def data(self) -> DataConfig:
        with self._naming_file():
            return data_section(self.settings, self.method)

    def resolve(self, source: Profile | None = None) -> Config:
        with self._naming_file():
            return resolve(self.settings, self.method, source)

    @contextlib.contextmanager
    def _naming_file(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if self.file is None:
                raise
            raise InputError(f"{self.file}: {error}") from error


def data_section(settings: Settings, method: Recipe | None = None) -> DataConfig:
    """What to read, and how. It finds most mistakes too, before a large file is waited for."""
    return validate(DataConfig, _fill(settings, method)["data"], "data.")


def resolve(
    settings: Settings, method: Recipe | None = None, source: Profile | None = None
) -> Config:
    """Fills in the defaults and checks every key.

    Args:
        method: an object that stands in for the `[method]` table.
        source: if given, defaults are chosen to suit it.
    """
    if source:
        settings = merge(defaults.for_data(source, settings), settings)
    return validate(Config, _fill(settings, method), "")


def with_published(config: Config) -> Config:
    """Fills in the weights' revision and preprocessing, where the user has not. It may download."""
    if config.model.name not in BACKBONES or config.model.start:
        return config
    return config.model_copy(update={"model": as_published(config.model)})


def as_published(model: ModelConfig) -> ModelConfig:
    given = model.model_dump(by_alias=True, exclude_none=True)
    settings = published(model.name, model.weights, revision=model.revision) | given
    return validate(ModelConfig, settings, "model.")


def method_name(settings: Settings) -> str:
    table = settings.get("method")
    if not isinstance(table, dict):
        return defaults.METHOD
    return str(table.get("name", defaults.METHOD))


def _fill(settings: Settings, method: Recipe | None) -> Settings:
    check_keys(settings)
    names_source = "source" in settings.get("data", {})
    if start := settings.get("model", {}).get("from"):
        settings = _inherit(settings, buckets.local_run(str(start)))
    model_name = str(settings.get("model", {}).get("name", defaults.MODEL))
    if model_name not in MODELS and not plugins.is_import_path(model_name):
        raise unknown("model", model_name, MODELS)

    full = merge(defaults.for_run(model_name, method_name(settings), settings), settings)
    method = method or build_method(full["method"])
    table = describe_method(method, full["method"].get("plus"))
    full["method"] = {"name": method_name(settings), **table}

    if "data" not in settings:
        raise InputError("data.source and data.target are required")
    if start and isinstance(method, Method) and not method.uses_source and not names_source:
        del full["data"]["source"]
    elif not full["data"].get("source"):
        raise InputError("data.source is required")

    given_pretrain = full.pop("pretrain", {})
    if isinstance(method, Method) and not start and (pretrain := _pretraining(full, method)):
        full["pretrain"] = merge(pretrain, given_pretrain)
    return full


def _pretraining(settings: Settings, method: Method) -> Settings | None:
    """The defaults of `[pretrain]`, if a source model or a head is to be trained first."""
    model = validate(ModelConfig, settings["model"], "model.")
    if method.needs_source_model:
        given = {"model": settings["model"]}
    elif model.name in BACKBONES and model.finetune and model.head_first:
        given = {}  # the backbone is still frozen
    else:
        return None
    shared = {key: value for key, value in settings["train"].items() if key in _OF_BOTH_PHASES}
    return defaults.for_run(model.name, "source_only", given)["train"] | shared


def _inherit(settings: Settings, run: Path) -> Settings:
    """A run that starts from another has that one's model, preprocessing and source."""
    if not (run / "model").is_dir():
        raise InputError(f"model.from must name a finished run, and {run} holds no model")
    with reading(run / "config.toml", "a run's config"):
        earlier = migrate.config(read_toml(run / "config.toml"))
    fixed = {"model": earlier["model"], "data": {"preprocess": earlier["data"]["preprocess"]}}
    fixed["model"].pop("from", None)
    given = dict(flatten(settings))
    for key, value in flatten(fixed):
        if key in given and given[key] not in (value, *(value if isinstance(value, list) else ())):
            raise InputError(f"{key} is {given[key]!r}, but the model in {run} has {value!r}")
    name = earlier["model"]["name"]
    if plugins.is_import_path(name) and "model.name" not in given:
        raise InputError(f"the model in {run} is code of your own; to import it, set model.name")
    of_target = (*ROLES[1:], "prevalence")
    data = {key: value for key, value in earlier["data"].items() if key not in of_target}
    return merge({"seed": earlier["seed"], "data": data, "model": fixed["model"]}, settings)
