"""From what the user wrote to a complete, valid config."""

from pathlib import Path

from jaxda.config import defaults
from jaxda.config.method_table import Recipe, build_method, describe_method
from jaxda.config.schema import Config, DataConfig, ModelConfig
from jaxda.config.settings import Settings, flatten, merge, read_toml
from jaxda.config.validation import check_keys, validate
from jaxda.data.tables.options import ROLES
from jaxda.errors import InputError, unknown
from jaxda.methods import Method
from jaxda.models.network import MODELS
from jaxda.models.pretrained import BACKBONES, published
from jaxda.problem.profile import Profile
from jaxda.runtime import buckets, plugins

_OF_BOTH_PHASES = "class_weight", "precision", "checkpoint_every"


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
    return str(table.get("name", defaults.METHOD)) if isinstance(table, dict) else defaults.METHOD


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
    table = describe_method(method, full["method"].get("plus", ()))
    full["method"] = {"name": method_name(settings), **table}
    if "data" not in settings:
        raise InputError("data.source and data.target are required")
    if start and isinstance(method, Method) and not method.uses_source and not names_source:
        del full["data"]["source"]
    elif not full["data"].get("source"):
        raise InputError("data.source is required")
    head_first = full["model"].get("finetune") and full["model"].get("head_first")
    if isinstance(method, Method) and (method.needs_source_model or head_first) and not start:
        # The source model's classes are weighted as the adaptation's are.
        shared = {key: value for key, value in full["train"].items() if key in _OF_BOTH_PHASES}
        tuned = {"model": full["model"]} if method.needs_source_model else {}
        pretrain = defaults.for_run(model_name, "source_only", tuned)["train"] | shared
        full["pretrain"] = merge(pretrain, full.get("pretrain", {}))
    else:
        full.pop("pretrain", None)
    return full


def _inherit(settings: Settings, run: Path) -> Settings:
    """A run that starts from another has that one's model, preprocessing and source."""
    if not (run / "model").is_dir():
        raise InputError(f"model.from must name a finished run, and {run} holds no model")
    earlier = read_toml(run / "config.toml")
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
