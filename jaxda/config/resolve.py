"""From what the user wrote to a complete, valid config."""

from collections.abc import Iterable
from pathlib import Path

from jaxda.config import defaults
from jaxda.config.method_table import build_method, describe_method
from jaxda.config.schema import ROLES, AutoConfig, Config
from jaxda.config.settings import Settings, flatten, load_settings, merge, read_toml
from jaxda.config.validation import check_keys, validate, validate_fields
from jaxda.errors import InputError, unknown
from jaxda.methods import Method
from jaxda.methods.subspace import Subspace
from jaxda.models.network import MODELS
from jaxda.runtime import plugins


def load_config(path: Path, overrides: Iterable[str] = ()) -> Config:
    """A config file, with `KEY=VALUE` overrides."""
    settings = load_settings(path, overrides)
    try:
        return resolve(settings)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def resolve(settings: Settings, method: Method | Subspace | None = None) -> Config:
    """Fills in the defaults and checks every key. A `method` object stands in for `[method]`."""
    check_keys(settings)
    names_source = "source" in settings.get("data", {})
    if start := settings.get("model", {}).get("from"):
        settings = _inherit(settings, Path(str(start)))
    model_name = str(settings.get("model", {}).get("name", "mlp"))
    method_name = str(settings.get("method", {}).get("name", "wdgrl"))
    if model_name not in MODELS and not plugins.is_import_path(model_name):
        raise unknown("model", model_name, MODELS)

    full = merge(defaults.for_run(model_name, method_name), settings)
    if method_name == "auto":
        full["method"] = validate_fields(AutoConfig, full["method"], "method.").model_dump()
    else:
        method = method or build_method(full["method"])
        full["method"] = {
            "name": method_name,
            **describe_method(method, full["method"].get("plus", ())),
        }
    if start and isinstance(method, Method) and not method.uses_source and not names_source:
        del full["data"]["source"]
    elif "data" not in settings:
        raise InputError("data.source and data.target are required")
    elif not full["data"].get("source"):
        raise InputError("data.source is required")
    if isinstance(method, Method) and method.needs_source_model and not start:
        # The source model's classes are weighted as the adaptation's are.
        shared = {
            k: v for k, v in full["train"].items() if k in ("class_weight", "checkpoint_every")
        }
        pretrain = defaults.for_source_model(model_name) | shared
        full["pretrain"] = merge(pretrain, full.get("pretrain", {}))
    else:
        full.pop("pretrain", None)
    return validate(Config, full, "")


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
    data = {key: value for key, value in earlier["data"].items() if key not in ROLES[1:]}
    return merge({"seed": earlier["seed"], "data": data, "model": fixed["model"]}, settings)
